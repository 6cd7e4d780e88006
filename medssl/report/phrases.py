"""How a figure, its interval and a class are written in a sentence.

A numbered class, such as a rating of 1 to 5, is given a word, since it would otherwise read as a count.
"""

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


def as_adjective(name: str) -> str:
    """Name a class so that it can follow "are" or a percentage.

    >>> as_adjective("malignant"), as_adjective("4A")
    ('malignant', 'rated 4A')
    """
    return f"rated {name}" if name[0].isdigit() else name


def as_noun(name: str) -> str:
    """Name a class so that it can follow "the prevalence of".

    >>> as_noun("malignant"), as_noun("4")
    ('malignant', 'rating 4')
    """
    return f"rating {name}" if name[0].isdigit() else name


def cases_of(name: str, noun: str = "cases") -> str:
    """Name the cases of a class.

    >>> cases_of("malignant"), cases_of("4"), cases_of("2", "ones")
    ('malignant cases', 'cases rated 4', 'ones rated 2')
    """
    return f"{noun} rated {name}" if name[0].isdigit() else f"{name} {noun}"


def capitalised(text: str) -> str:
    """Make the first letter a capital, and leave a name such as "GGO" as it is."""
    return text[:1].upper() + text[1:]
