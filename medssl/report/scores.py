"""Where a run's scores came from, in words."""

from collections.abc import Sequence

from medssl.errors import MedsslError
from medssl.report.schema import Report


def columns_as_given(columns: Sequence[str]) -> str:
    """Name the columns of a researcher's own scores.

    >>> columns_as_given(["brock"]), columns_as_given(["p_benign", "p_malignant"])
    ('the column brock', 'the columns p_benign, p_malignant')
    """
    return f"the column{'s' * (len(columns) > 1)} {', '.join(columns)}"


def source_sentence(report: Report) -> str:
    """Say who scored the cases."""
    return scores_sentence(report) or "Each case is scored by networks that never saw its patient."


def scores_sentence(report: Report) -> str:
    """Say which columns the run took its scores from. It is empty if it trained networks."""
    if not report.score_columns:
        return ""
    return (
        f"The scores are those of {columns_as_given(report.score_columns)}, and no network was trained. They are "
        "taken to be out of fold, which medssl cannot confirm."
    )


def in_sample_caution(report: Report) -> str:
    """Warn of scores that seem to come from a model's own training cases. It is empty if they do not."""
    if not report.scores_look_in_sample:
        return ""
    return (
        f"The scores are near-perfect on the {report.words.labelled} cases, and no others show that they are as good "
        "elsewhere. If your model was trained on those cases, these figures are wrong. Give out-of-fold scores."
    )


def no_network_sentence(report: Report) -> str:
    """Say why a run on a researcher's own scores can neither score nor explain an image."""
    return f"Run {report.run} took its scores from {columns_as_given(report.score_columns)}, so it has no network."


def require_network(report: Report) -> None:
    """Refuse a run on a researcher's own scores, for work that needs a network."""
    if report.score_columns:
        raise MedsslError(
            f"{no_network_sentence(report)} Train a run without scores, or publish one that has a network."
        )
