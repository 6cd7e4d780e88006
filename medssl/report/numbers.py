"""How an estimate and its interval are written."""

from medssl.report.schema import Interval

# An interval narrower than this is a count, and no estimate.
EXACT = 1e-6


def percent(found: Interval) -> str:
    """Write a fraction and its interval as percentages.

    >>> percent(Interval(estimate=0.321, low=0.27, high=0.378))
    '32% (27% to 38%)'
    >>> percent(Interval(estimate=0.021, low=0.004, high=0.05))
    '2.1% (0.4% to 5.0%)'
    >>> percent(Interval(estimate=0.3, low=0.3, high=0.3))
    '30.0%'
    """
    if found.high - found.low < EXACT:
        return f"{found.estimate:.1%}"
    style = percent_style(found)
    return f"{found.estimate:{style}} ({found.low:{style}} to {found.high:{style}})"


def percent_style(found: Interval) -> str:
    """Return a format with enough decimals to tell the ends of the interval apart."""
    width = found.high - found.low
    return ".2%" if width < 0.002 else ".1%" if found.low < 0.03 or width < 0.04 else ".0%"


def probability(p: float) -> str:
    """Write a predicted probability, which is never a certainty.

    >>> probability(0.998), probability(0.42), probability(0.0)
    ('over 99%', '42%', 'under 1%')
    """
    return "over 99%" if p > 0.99 else "under 1%" if p < 0.01 else f"{p:.0%}"


def p_value(p: float) -> str:
    """Write a p-value. Resampling cannot resolve one below 0.001."""
    return "p ≤ 0.001" if p <= 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def times(ratio: Interval) -> str:
    """Write a ratio and its interval."""
    return f"{factor(ratio.estimate)} ({factor(ratio.low)} to {factor(ratio.high)})"


def factor(ratio: float) -> str:
    """Write one end or the middle of a ratio, which is unbounded for a class that was hardly labelled."""
    return f"{ratio:.1f}" if ratio < 100 else "over 100"


def decimals(found: Interval) -> str:
    """Write a metric and its interval to three places."""
    return f"{found.estimate:.3f} ({found.low:.3f} to {found.high:.3f})"
