"""Columns that would give the label away. A clear case is refused, and a doubtful one is named in the report."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.tabular.encoding import MAX_LEVELS, ColumnCode
from medssl.learning.tabular.inputs import SideInputs, Value, as_text, is_recorded, is_text
from medssl.stats.pool import UNLABELLED, Pool, follows_labelling

ANSWERS = ("label", "outcome", "diagnosis")
CLEAR_P = 0.001
# The differences between the labelled and the unlabelled cases, in the fraction that has a value.
REFUSED_GAP = 0.5
NAMED_GAP = 0.1
# The part of the errors of always guessing the commonest class that a column's values must remove, to be the label.
SAME_AS_LABEL = 0.95
SUSPICIOUS_AUC = 0.98


def check_columns(inputs: SideInputs, pool: Pool) -> list[str]:
    """Refuse any column that cannot be a feature, and return a caution for each that is doubtful."""
    cautions = []
    for name, values in inputs.columns.items():
        if name in ANSWERS:
            raise MedsslError(f"The column '{name}' is named as an answer, so it cannot be a feature.")
        cautions.append(_check_presence(name, is_recorded(values), pool.labelled))
        refuse_if_answer(name, values, np.where(pool.maybe_real, pool.labels, UNLABELLED), "class")
        encoded = ColumnCode.of(name, values).encode(values)
        if any(_separates(numbers, pool) for numbers in encoded.T):
            cautions.append(
                f"The column '{name}' alone tells a class from the rest almost perfectly. If it was recorded once "
                "the answer was known, or from a model that learnt these cases, the figures are too good."
            )
    return list(filter(None, cautions))


def refuse_if_answer(name: str, values: Sequence[Value], answers: NDArray, noun: str) -> None:
    """Refuse a column of few values that repeat the answers, as "cancer: yes" or "stage: not recorded" would.

    Args:
        answers: A class number, or -1, for each case.
    """
    texts = np.array([str(as_text(value)) for value in values])[answers >= 0]
    if not len(texts):
        return
    table = scipy.stats.contingency.crosstab(texts, answers[answers >= 0]).count
    if min(table.shape) < 2 or (len(table) > MAX_LEVELS and not is_text(values)):
        return
    # A value that one case has predicts nothing, however pure it is.
    n_right = table.max(axis=1)[table.sum(axis=1) > 1].sum()
    n_guessed = table.sum(axis=0).max()
    is_repeat = n_right - n_guessed >= SAME_AS_LABEL * (len(texts) - n_guessed)
    if is_repeat and scipy.stats.chi2_contingency(table, correction=False).pvalue < CLEAR_P:
        raise MedsslError(
            f"The column '{name}' gives the {noun} of {n_right:,} of the {len(texts):,} cases that have one. "
            f"It looks like the {noun} under another name, so it cannot be a feature."
        )


def check_embeddings(logits: NDArray, pool: Pool) -> list[str]:
    """Return a caution if the embeddings' out-of-fold logits are too good to be taken on trust."""
    if not any(_separates(numbers, pool) for numbers in logits.T):
        return []
    return [
        "The embeddings alone tell a class from the rest almost perfectly. If the model that made them learnt "
        "these cases, the figures are too good."
    ]


def _check_presence(name: str, recorded: NDArray, labelled: NDArray) -> str | None:
    if labelled.all() or recorded.all() or not recorded.any():
        return None
    with_label, without = recorded[labelled].mean(), recorded[~labelled].mean()
    if scipy.stats.fisher_exact(scipy.stats.contingency.crosstab(recorded, labelled).count).pvalue >= CLEAR_P:
        return None
    fractions = f"{with_label:.0%} of the cases of known class, and {without:.0%} of the rest"
    found = f"The column '{name}' is recorded for {fractions}."
    if abs(with_label - without) >= REFUSED_GAP or follows_labelling(recorded, labelled):
        raise MedsslError(
            f"{found} What a model learnt from it would not hold for the rest, so it cannot be a feature. "
            "Fill it in for every case, or leave it out."
        )
    is_doubtful = abs(with_label - without) >= NAMED_GAP
    return f"{found} What the model learnt from it may not hold for the rest." if is_doubtful else None


def _separates(numbers: NDArray, pool: Pool) -> bool:
    """Say whether the numbers rank some class above or below all the others, by more than chance would."""
    for k in range(pool.n_real_classes):
        own, others = numbers[pool.labels == k], numbers[pool.labelled & (pool.labels != k)]
        test = scipy.stats.mannwhitneyu(own, others, method="asymptotic")
        auc = test.statistic / (len(own) * len(others))
        if max(auc, 1 - auc) >= SUSPICIOUS_AUC and test.pvalue < CLEAR_P:
            return True
    return False
