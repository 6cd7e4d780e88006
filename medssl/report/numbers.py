"""How an estimate and its interval are written."""

from medssl.report.schema import Interval

# An interval narrower than this is a count, and no estimate.
EXACT = 1e-6


def percent(figure: Interval) -> str:
    """
    >>> percent(Figure(estimate=0.321, low=0.27, high=0.378)), percent(Figure(estimate=0.021, low=0.004, high=0.05))
    ('32% (27% to 38%)', '2.1% (0.4% to 5.0%)')
    >>> percent(Figure(estimate=0.3, low=0.3, high=0.3))
    '30.0%'
    """
    if figure.high - figure.low < EXACT:
        return f"{figure.estimate:.1%}"
    style = percent_style(figure)
    return f"{figure.estimate:{style}} ({figure.low:{style}} to {figure.high:{style}})"


def percent_style(figure: Interval) -> str:
    """Return a format with enough decimals to tell the ends of the interval apart."""
    width = figure.high - figure.low
    return ".2%" if width < 0.002 else ".1%" if figure.low < 0.03 or width < 0.04 else ".0%"


def probability(p: float) -> str:
    """Write a predicted probability, which is never a certainty.

    >>> probability(0.998), probability(0.42), probability(0.0)
    ('over 99%', '42%', 'under 1%')
    """
    return "over 99%" if p > 0.99 else "under 1%" if p < 0.01 else f"{p:.0%}"


def p_value(p: float) -> str:
    return "p ≤ 0.001" if p <= 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def times(ratio: Interval) -> str:
    return f"{factor(ratio.estimate)} ({factor(ratio.low)} to {factor(ratio.high)})"


def factor(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 100 else "over 100"


def decimals(figure: Interval) -> str:
    return f"{figure.estimate:.3f} ({figure.low:.3f} to {figure.high:.3f})"
