"""`medssl.corrected_accuracy`, which checks a caller's data and returns plain numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import is_missing
from medssl.stats.verification.accuracy import Accuracy, Confusion, accuracy_of, assess
from medssl.stats.verification.cohort import Cohort
from medssl.stats.verification.variables import IndexTest

MAX_COVARIATES = 100
FIGURES = ("sensitivity", "specificity", "ppv", "npv", "auc", "prevalence")


@dataclass(frozen=True)
class AccuracyFigures:
    """A score's figures, each with its 95% interval of shape (2,). A figure that is undefined is NaN."""

    sensitivity: float
    sensitivity_interval: NDArray
    specificity: float
    specificity_interval: NDArray
    ppv: float
    ppv_interval: NDArray
    npv: float
    npv_interval: NDArray
    auc: float
    auc_interval: NDArray
    prevalence: float
    prevalence_interval: NDArray
    confusion: Confusion


@dataclass(frozen=True)
class CorrectedAccuracy(AccuracyFigures):
    """The figures of all the cases, verified or not.

    Attributes:
        naive: The figures of the verified cases alone.
        n_extrapolated: The number of cases that are like no verified case. The intervals hold whatever they are.
    """

    naive: AccuracyFigures
    n_cases: int
    n_verified: int
    n_extrapolated: int
    _cohort: Cohort = field(repr=False)
    _score: IndexTest = field(repr=False)

    def at_odds_ratio(self, odds_ratio: float) -> AccuracyFigures:
        """Return the figures if a verified case has this many times the odds of disease of a like unverified one."""
        if not (isinstance(odds_ratio, Real) and 1e-6 <= odds_ratio <= 1e6):
            raise MedsslError(f"odds_ratio must be a number from 1e-6 to 1e6, not {odds_ratio!r}.")
        part = self._cohort.part(self._score.present).at(float(odds_ratio))
        return AccuracyFigures(**_flattened(accuracy_of(part, self._score)))


def corrected_accuracy(
    scores: ArrayLike,
    y: ArrayLike,
    covariates: Any = None,
    groups: ArrayLike | None = None,
    *,
    threshold: float = 0.5,
) -> CorrectedAccuracy:
    """Estimate a score's accuracy on all the cases, when only some have a verified outcome.

    The figures take verification to depend on the score and the covariates alone.

    Args:
        scores: A number for each case, on any scale, that is higher where disease is more likely.
        y: 1 where a case is diseased, 0 where it is healthy, and -1 where it is unverified.
        covariates: Whatever else decided who was verified: one column, an array of shape (n_cases, n_covariates), a
            DataFrame or a dict of columns. A column holds numbers or text, and may have missing values.
        groups: Each case's patient.
        threshold: A case is positive if its score is at least this.

    >>> counts = [231, 32, 166, 27, 54, 140]
    >>> found = corrected_accuracy(np.repeat([1, 1, 1, 0, 0, 0], counts), np.repeat([1, 0, -1] * 2, counts))
    >>> round(found.sensitivity, 3), round(found.specificity, 3), round(found.naive.sensitivity, 3)
    (0.836, 0.738, 0.895)
    """
    values = _numbers(scores, "scores", "Give every case a finite score, or leave the case out.")
    outcomes = _numbers(y, "y", "Write -1 where a case is unverified.")
    if len(outcomes) != len(values):
        raise MedsslError(f"scores has {len(values)} cases, but y has {len(outcomes)}.")
    if len(wrong := np.flatnonzero(~np.isin(outcomes, (-1, 0, 1)))):
        raise MedsslError(
            f"Row {wrong[0]} of y is {outcomes[wrong[0]]:g}. It must be 1 (diseased), 0 (healthy) or -1 (unverified)."
        )
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise MedsslError(f"threshold must be a finite number, not {threshold!r}.")
    score = IndexTest(values, _as_precise_as(scores, float(threshold)))
    cohort = Cohort.of(outcomes, groups, {"scores": score}, _columns(covariates, len(values)))
    found = assess(cohort, score)
    return CorrectedAccuracy(
        **_flattened(found.corrected),
        naive=AccuracyFigures(**_flattened(found.naive)),
        n_cases=found.n_cases,
        n_verified=found.n_verified,
        n_extrapolated=found.n_extrapolated,
        _cohort=cohort,
        _score=score,
    )


def _flattened(accuracy: Accuracy) -> dict[str, Any]:
    fields: dict[str, Any] = {"confusion": accuracy.confusion}
    for name in FIGURES:
        measure = getattr(accuracy, name)
        fields[name] = measure.estimate if measure else np.nan
        fields[f"{name}_interval"] = np.array([measure.low, measure.high] if measure else [np.nan, np.nan])
    return fields


def _as_precise_as(scores: Any, threshold: float) -> float:
    """Round the threshold as single-precision scores were rounded, so that a score of 0.7 reaches 0.7."""
    return float(np.float32(threshold)) if str(getattr(scores, "dtype", "")).endswith("float32") else threshold


def _array(values: Any) -> NDArray:
    # A torch tensor may carry a gradient or lie on a GPU, and this package must not import torch to ask.
    if hasattr(values, "detach"):
        values = values.tolist()
    # Without `object`, one text in a list would turn its numbers into text too.
    return np.asarray(values, dtype=None if hasattr(values, "dtype") else object)


def _typed(column: NDArray) -> NDArray:
    """Return floats if every value is a number, a date or missing, and otherwise the column as it is."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    if column.dtype.kind in "mM":
        return np.where(np.isnat(column), np.nan, column.astype(np.int64))
    values = column.tolist()
    if all(isinstance(value, Real | np.bool_) or is_missing(value) for value in values):
        return np.array([value if isinstance(value, Real | np.bool_) else np.nan for value in values], dtype=float)
    return column


def _numbers(values: ArrayLike, name: str, remedy: str) -> NDArray:
    column = _array(values)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1 or not len(column):
        raise MedsslError(f"{name} has shape {column.shape}. It needs one number for each case.")
    numbers = _typed(column)
    if numbers.dtype.kind != "f":
        raise MedsslError(f"{name} must hold numbers, not text.")
    if len(wrong := np.flatnonzero(~np.isfinite(numbers))):
        raise MedsslError(f"Row {wrong[0]} of {name} is missing or infinite. {remedy}")
    return numbers


def _columns(covariates: Any, n_cases: int) -> dict[str, NDArray]:
    if covariates is None:
        return {}
    if isinstance(covariates, Mapping) or hasattr(covariates, "columns"):
        named = [(f"'{name}'", _array(column)) for name, column in covariates.items()]
    else:
        table = _array(covariates)
        if table.ndim not in (1, 2) or len(table) != n_cases:
            raise MedsslError(f"covariates has shape {table.shape}. It needs a row for each of the {n_cases} cases.")
        named = [(str(number), column) for number, column in enumerate(table.reshape(n_cases, -1).T)]
    if len(named) > MAX_COVARIATES:
        raise MedsslError(f"covariates has {len(named)} columns. Give at most {MAX_COVARIATES}.")
    for name, column in named:
        if column.shape != (n_cases,):
            raise MedsslError(
                f"Covariate {name} has shape {column.shape}. It needs a value for each of {n_cases} cases."
            )
    return {str(number): _typed(column) for number, (_, column) in enumerate(named)}
