"""Columns and embeddings as numbers on a common scale. No label has any part in this."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.tabular.inputs import SideInputs, Value, as_text, is_recorded, is_text
from medssl.stats.selection.covariates import Covariate

# A value that fewer cases share says little, and could point to one person.
MIN_CASES = 10
MAX_LEVELS = 20
MIN_SKEWNESS = 1.0
MAX_DEVIATION = 4.0
# An even split then has a standard deviation of 1, as a number has, and a rare level has less.
INDICATOR_SCALE = 2.0
MAX_COMPONENTS = 256
CASES_FOR_COMPONENTS = 10_000


@dataclass(frozen=True)
class ColumnCode:
    """How one column becomes numbers.

    Attributes:
        levels: The common values of a text column, each of which gets an indicator. Numbers have None.
        log_offset: What is added to a skewed number before its logarithm is taken. None takes no logarithm.
        has_gaps: Whether enough cases lack a value for that to get an indicator.
        means, scale: Of each encoded number, and of the first where the column is numeric.
    """

    name: str
    levels: Sequence[str] | None
    log_offset: float | None
    has_gaps: bool
    means: Sequence[float]
    scale: float

    @classmethod
    def of(cls, name: str, values: Sequence[Value]) -> "ColumnCode":
        """Return the code that suits a pool's values, or refuse a column from which nothing can be learnt."""
        recorded = [value for value in values if value is not None]
        has_gaps = len(values) - len(recorded) >= MIN_CASES
        if len(recorded) < MIN_CASES:
            raise MedsslError(
                f"The column '{name}' is recorded for {len(recorded)} cases. A feature needs at least {MIN_CASES}."
            )
        counts = Counter(str(as_text(value)) for value in recorded)
        if len(counts) == 1 and not has_gaps:
            raise MedsslError(f"The column '{name}' has the same value in every case, so it cannot be a feature.")
        gaps = [1 - len(recorded) / len(values)] * has_gaps
        if not is_text(recorded):
            log_offset = _log_offset(np.array(recorded, float))
            tamed = _tamed(np.array(recorded, float), log_offset)
            return cls(name, None, log_offset, has_gaps, [float(tamed.mean()), *gaps], float(tamed.std()) or 1.0)
        levels = [text for text, count in counts.most_common(MAX_LEVELS) if count >= MIN_CASES]
        if not levels:
            raise MedsslError(
                f"The column '{name}' holds text, and no value of it is shared by {MIN_CASES} cases, so it cannot be "
                "a feature. If it is meant to hold numbers, correct the cells that do not."
            )
        common = [counts[level] for level in levels]
        shares = [count / len(recorded) for count in (*common, len(recorded) - sum(common))]
        return cls(name, levels, None, has_gaps, [*shares, *gaps], 1.0)

    def encode(self, values: Sequence[Value]) -> NDArray:
        """Return shape (n_cases, len(means)). A missing value is the pool's average, which is zero."""
        if self.levels is None:
            tamed = _tamed(_numbers(values), self.log_offset)
            own = ((tamed - self.means[0]) / self.scale).clip(-MAX_DEVIATION, MAX_DEVIATION)[:, None]
        else:
            # The last indicator pools the rare values with those that the pool never had.
            places = {level: place for place, level in enumerate(self.levels)}
            indicators = np.eye(len(places) + 1)[[places.get(str(as_text(value)), -1) for value in values]]
            own = INDICATOR_SCALE * (indicators - self.means[: len(places) + 1])
        missing = self.missing(values)
        own[missing] = 0
        return np.column_stack([own, INDICATOR_SCALE * (missing - self.means[-1])]) if self.has_gaps else own

    def missing(self, values: Sequence[Value]) -> NDArray:
        """Mark the cells with no value. Text where a number belongs is none."""
        return np.isnan(_numbers(values)) if self.levels is None else ~is_recorded(values)

    def covariates(self, values: Sequence[Value]) -> list[Covariate]:
        """Return the column as covariates of selection, in its own units."""
        if self.levels is None:
            numbers = _numbers(values)
            found = [Covariate(self.name, np.nan_to_num(numbers, nan=np.nanmedian(numbers)), self.name)]
        else:
            texts = np.array([as_text(value) for value in values])
            # The commonest value is implied by the others.
            levels = self.levels[1:] or self.levels
            found = [Covariate(f"{self.name} {level}", 1.0 * (texts == level), self.name, True) for level in levels]
        gaps = Covariate(f"{self.name} not recorded", 1.0 * self.missing(values), self.name, True)
        return [each for each in found + [gaps] * self.has_gaps if np.ptp(each.values)]


@dataclass(frozen=True)
class ColumnEncoder:
    """Encodes all the columns, side by side."""

    codes: Sequence[ColumnCode]

    @classmethod
    def of(cls, inputs: SideInputs) -> "ColumnEncoder":
        """Return the encoder that suits a pool."""
        return cls([ColumnCode.of(name, values) for name, values in inputs.columns.items()])

    def encode(self, inputs: SideInputs) -> NDArray:
        """Return shape (n_cases, n_numbers)."""
        return np.hstack([code.encode(inputs.values(code.name)) for code in self.codes])

    def gaps(self, inputs: SideInputs) -> NDArray:
        """Mark each value that is missing although the pool nearly always had it, shape (n_cases, n_columns)."""
        return np.column_stack([code.missing(inputs.values(code.name)) & (not code.has_gaps) for code in self.codes])


@dataclass(frozen=True)
class EmbeddingEncoder:
    """Standardises each dimension, and keeps the principal components.

    Attributes:
        projection: Does both at once, shape (n_dimensions, n_components).
    """

    means: NDArray
    projection: NDArray

    @classmethod
    def of(cls, embeddings: NDArray) -> "EmbeddingEncoder":
        """Return the encoder that suits a pool, all of whose cases have an embedding."""
        sample = embeddings[:: -(-len(embeddings) // CASES_FOR_COMPONENTS)].astype(float)
        means = sample.mean(axis=0)
        sds = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), np.inf)
        if np.isinf(sds).all():
            raise MedsslError("Every case has the same embedding, so nothing can be learnt from them.")
        standard = (sample - means) / sds
        n = len(means)
        components = scipy.linalg.eigh(standard.T @ standard, subset_by_index=(max(n - MAX_COMPONENTS, 0), n - 1))[1]
        return cls(means, components / sds[:, None])

    def encode(self, inputs: SideInputs) -> NDArray:
        """Return shape (n_cases, n_components). A missing embedding is the pool's average, which is zero."""
        if inputs.embeddings is None:
            return np.zeros((inputs.n_cases, self.projection.shape[1]))
        if inputs.embeddings.shape[1] != len(self.means):
            raise MedsslError(
                f"The embeddings have {inputs.embeddings.shape[1]:,} dimensions, and the model was trained on "
                f"{len(self.means):,}. Make them in the same way as those were."
            )
        parts = np.array_split(inputs.embeddings, inputs.n_cases // CASES_FOR_COMPONENTS + 1)
        return np.concatenate([np.nan_to_num(part - self.means) @ self.projection for part in parts])

    def gaps(self, inputs: SideInputs) -> NDArray:
        """Mark the cases that have no embedding, shape (n_cases, 1)."""
        return np.ones((inputs.n_cases, 1), bool) if inputs.embeddings is None else np.isnan(inputs.embeddings[:, :1])


def _numbers(values: Sequence[Value]) -> NDArray:
    return np.array([None if isinstance(value, str) else value for value in values], float)


def _log_offset(numbers: NDArray) -> float | None:
    """Return the offset for a logarithm, if the numbers are never negative and it makes them less skewed.

    >>> _log_offset(np.array([1.0, 2, 3, 4, 5])), _log_offset(np.array([0.0, 1, 2, 4, 8, 100]))
    (None, 1.0)
    """
    if numbers.min() < 0 or len(np.unique(numbers)) <= 2:
        return None
    offset = 0.0 if numbers.min() > 0 else float(numbers[numbers > 0].min())
    skewness = scipy.stats.skew(numbers)
    return offset if skewness > max(MIN_SKEWNESS, abs(scipy.stats.skew(np.log(numbers + offset)))) else None


def _tamed(numbers: NDArray, log_offset: float | None) -> NDArray:
    return numbers if log_offset is None else np.log(np.maximum(numbers + log_offset, 1e-300))
