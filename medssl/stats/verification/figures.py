"""Shares and the AUC, as functions of how much disease each case holds, with their influence functions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.stats.verification.cohort import Subcohort
from medssl.stats.verification.intervals import Covariances, Influence, Measure, unknown_shifts


@dataclass(frozen=True)
class DiseaseRate:
    """The share of the marked cases that are diseased."""

    part: Subcohort
    marked: NDArray

    @cached_property
    def n_cases(self) -> int:
        """Return the number of marked cases."""
        return int(np.count_nonzero(self.marked))

    @cached_property
    def n_verified(self) -> int:
        """Return the number of marked cases that are verified."""
        return int(np.count_nonzero(self.marked & self.part.verified))

    @cached_property
    def n_diseased(self) -> int:
        """Return the number of marked cases that were verified to be diseased."""
        return int(np.count_nonzero(self.marked & self.part.diseased))

    def total(self, disease: NDArray) -> float:
        """Return the number of marked cases that are diseased, kept to what the verified cases leave possible."""
        most = self.n_diseased + self.n_cases - self.n_verified
        return float(min(max(disease @ self._indicator, self.n_diseased), most))

    def of(self, disease: NDArray) -> float:
        """Return the share, or zero if no case is marked."""
        return self.total(disease) / max(self.n_cases, 1)

    @cached_property
    def estimate(self) -> float:
        """Return the share as the cohort has it."""
        return self.of(self.part.disease)

    @cached_property
    def influence(self) -> Influence:
        """Return how each case moves the share."""
        slope = self._indicator / max(self.n_cases, 1)
        return Influence(-self.estimate * slope, slope)

    def quantiles(self, covariances: Covariances, number: int) -> NDArray:
        """Return the lower limit, the median and the upper limit. `number` is this share's place in `covariances`."""
        modelled = float(self.part.expected @ self.influence.slope)
        return covariances.quantiles(number, self.estimate, modelled, self.n_cases)

    def measure(self, quantiles: NDArray) -> Measure:
        """Return the share with its interval, which allows for the extrapolated cases."""
        return Measure.of_share(
            self.estimate, *quantiles[::2] + unknown_shifts(self.of, self._indicator - 0.5, self.part)
        )

    @cached_property
    def _indicator(self) -> NDArray:
        return self.marked.astype(float)


@dataclass(frozen=True)
class CorrectCalls:
    """The share of the diseased cases that are called positive, or of the healthy ones that are called negative."""

    part: Subcohort
    positive: NDArray
    of_diseased: bool

    @cached_property
    def sides(self) -> tuple[DiseaseRate, DiseaseRate]:
        """Return the disease among the cases whose call would be right, and among the rest."""
        right = self.positive if self.of_diseased else ~self.positive
        return DiseaseRate(self.part, right), DiseaseRate(self.part, ~right)

    def counts(self, disease: NDArray) -> list[float]:
        """Return the numbers of right and of wrong calls."""
        return [side.total(disease) if self.of_diseased else side.n_cases - side.total(disease) for side in self.sides]

    def of(self, disease: NDArray) -> float:
        """Return the sensitivity or the specificity."""
        right, wrong = self.counts(disease)
        return right / (right + wrong)

    @cached_property
    def influence(self) -> Influence:
        """Return how each case moves the share."""
        right, wrong = self.counts(self.part.disease)
        if_of_kind = (self.sides[0].marked - right / (right + wrong)) / (right + wrong)
        return Influence(0 * if_of_kind, if_of_kind) if self.of_diseased else Influence(if_of_kind, -if_of_kind)


@dataclass(frozen=True)
class AreaUnderCurve:
    """The chance that a diseased case scores above a healthy one, where a tie counts as half.

    Attributes:
        ranks: The number of each case's score among the distinct scores.
    """

    part: Subcohort
    ranks: NDArray

    def by_score(self, disease: NDArray) -> tuple[NDArray, NDArray]:
        """Return the numbers of diseased and of healthy cases at each score."""
        cases = np.bincount(self.ranks, disease)
        return cases, self._sizes - cases

    def of(self, disease: NDArray) -> float:
        """Return the area."""
        cases, controls = self.by_score(disease)
        n_pairs = max(cases.sum() * controls.sum(), 1e-9)
        return float(np.clip(cases @ (controls.cumsum() - controls / 2) / n_pairs, 0, 1))

    @cached_property
    def estimate(self) -> float:
        """Return the area as the cohort has it."""
        return self.of(self.part.disease)

    @cached_property
    def influence(self) -> Influence:
        """Return how each case moves the area. With every case verified, this gives DeLong's variance."""
        cases, controls = self.by_score(self.part.disease)
        n_diseased = max(cases.sum(), 1)
        n_healthy = max(controls.sum(), 1)
        if_diseased = ((controls.cumsum() - controls / 2) / n_healthy - self.estimate) / n_diseased
        if_healthy = (1 - (cases.cumsum() - cases / 2) / n_diseased - self.estimate) / n_healthy
        return Influence(if_healthy[self.ranks], (if_diseased - if_healthy)[self.ranks])

    def measure(self, covariances: Covariances, number: int) -> Measure:
        """Return the area with its interval. `number` is its place in `covariances`."""
        n_pairs = self.part.n_diseased * self.part.n_healthy
        quantiles = covariances.quantiles(number, self.estimate, self.of(self.part.expected), n_pairs)
        shifts = unknown_shifts(self.of, self.influence.slope, self.part)
        return Measure.of_share(self.estimate, *quantiles[::2] + shifts)

    @cached_property
    def _sizes(self) -> NDArray:
        return np.bincount(self.ranks)
