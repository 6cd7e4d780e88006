"""How an estimate and its interval are written."""

from medssl.workflows.report import Figure


def percent(figure: Figure) -> str:
    """
    >>> percent(Figure(estimate=0.321, low=0.27, high=0.378)), percent(Figure(estimate=0.021, low=0.004, high=0.05))
    ('32% (27% to 38%)', '2.1% (0.4% to 5.0%)')
    """
    style = ".1%" if figure.low < 0.03 or figure.high - figure.low < 0.04 else ".0%"
    return f"{figure.estimate:{style}} ({figure.low:{style}} to {figure.high:{style}})"


def p_value(p: float) -> str:
    return "p ≤ 0.001" if p <= 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def times(ratio: Figure) -> str:
    return f"{factor(ratio.estimate)} ({factor(ratio.low)} to {factor(ratio.high)})"


def factor(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 100 else "over 100"


def decimals(figure: Figure) -> str:
    return f"{figure.estimate:.3f} ({figure.low:.3f} to {figure.high:.3f})"
