"""Regions of a pool that hold almost no labels. No weight can speak for them, so their predictions are extrapolated."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.pool import Pool
from medssl.stats.selection.appearance import appearance, noise
from medssl.stats.selection.covariates import Covariate, Covariates
from medssl.stats.selection.joint_model import Predictors

# A region is labelled at no more than this fraction of the pool's rate.
MAX_RATE_RATIO = 1 / 9
# The log-likelihood ratios that it needs, against the pool's rate and against that of the least labelled class.
# A region with no label at all reaches each where that many labels were expected.
MIN_EVIDENCE = 18.0
MIN_EVIDENCE_BEYOND_CLASS = 3.5
MAX_REGIONS = 3
PLAINER = 1.25
# An unread import is a region if some measure of its images lies this many standard deviations from the others'.
MIN_SHIFT = 0.75
MIN_SHIFT_T = 4.0
# A new case is judged by this many of the run's cases that look most like it.
N_NEIGHBOURS = 9
# It is also extrapolated if it lies beyond the range of the others by this fraction of that range.
RANGE_MARGIN = 0.1
# Most pools have a few very noisy scans, which must not vouch for a whole new scanner.
NOISE_QUANTILE = 0.99


@dataclass(frozen=True)
class Region:
    """Some cases that have almost no labels. `description` completes the words "cases with"."""

    description: str
    members: NDArray


def find_regions(
    pool: Pool, predictors: Predictors, covariates: Covariates, odds: NDArray, lowest_chance: float
) -> list[Region]:
    """Return the regions, which do not overlap.

    Each is the end of some covariate's range, the cases least likely to be labelled, or an unread import.

    Args:
        odds: Each case's fitted odds against a label.
        lowest_chance: The labelled fraction of the least labelled class. If only the class mattered, no kind of
            case would be labelled less often.
    """
    regions = _unlike_imports(pool, predictors, covariates)
    orders = [-odds, *covariates.scores.T, *-covariates.scores.T]
    # The fitted odds always take in a few more cases by luck, and a named scanner is the plainer account.
    preferences = np.array([1, *[PLAINER if each.is_indicator else 1 for each in covariates.members] * 2])
    for _ in range(MAX_REGIONS):
        rest = ~marked(regions, pool.n_cases)
        tails = [_emptiest_tail(order[rest], pool.labelled[rest], lowest_chance) for order in orders]
        best = int((preferences * [evidence for evidence, _ in tails]).argmax())
        evidence, end = tails[best]
        if evidence < MIN_EVIDENCE:
            break
        members = rest & (orders[best] <= end)
        regions.append(Region(_describe(members, rest, covariates), members))
    return regions


def marked(regions: list[Region], n_cases: int) -> NDArray:
    """Mark the cases that lie in any of the regions."""
    return np.any([np.zeros(n_cases, bool), *(each.members for each in regions)], axis=0)


@dataclass(frozen=True)
class Support:
    """How a run's cases looked, by which a new case is judged.

    Attributes:
        measures: Their `appearance` and, last, their `noise`, shape (n_cases, n_measures).
        extrapolated: Marks those that lay in a region.
        sizes_mm: Their nodules' diameters, where the run measured them.
    """

    measures: NDArray
    extrapolated: NDArray
    hounsfield: bool
    sizes_mm: NDArray | None = None

    @classmethod
    def of(
        cls, images: NDArray, looks: Mapping[str, NDArray], sizes_mm: NDArray | None, extrapolated: NDArray
    ) -> "Support":
        """Record how the images look, given their `appearance` and, if they are CT, their nodules' sizes.

        The rows are sorted, so that none can be traced to its case.
        """
        measures = np.column_stack([*looks.values(), noise(images)])
        order = np.lexsort(measures.T)
        if sizes_mm is None:
            return cls(measures[order], extrapolated[order], hounsfield=False)
        return cls(measures[order], extrapolated[order], hounsfield=True, sizes_mm=sizes_mm[order])

    def lacks(self, images: NDArray, sizes_mm: NDArray | None) -> NDArray:
        """Mark the images that look like the run's extrapolated cases, or like none of its cases."""
        looks = np.column_stack([*appearance(images, hounsfield=self.hounsfield).values(), noise(images)])
        new = self._with_sizes(looks, sizes_mm)
        low, high = self._range
        outside = ((new < low) | (new > high)).any(axis=1)
        if not self.extrapolated.any():
            return np.asarray(outside)
        neighbours = self._tree.query(new / self._scale, N_NEIGHBOURS)[1]
        return outside | (self.extrapolated[neighbours].mean(axis=1) > 0.5)

    def _with_sizes(self, measures: NDArray, sizes_mm: NDArray | None) -> NDArray:
        return measures if self.sizes_mm is None else np.column_stack([np.asarray(sizes_mm), measures])

    @cached_property
    def _known(self) -> NDArray:
        return self._with_sizes(self.measures, self.sizes_mm)

    @cached_property
    def _range(self) -> tuple[NDArray, NDArray]:
        low = self._known.min(axis=0)
        high = self._known.max(axis=0)
        high[-1] = np.quantile(self.measures[:, -1], NOISE_QUANTILE)
        margin = RANGE_MARGIN * (high - low) + 1e-6
        return low - margin, high + margin

    @cached_property
    def _scale(self) -> NDArray:
        return self._known.std(axis=0) + 1e-9

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self._known / self._scale)


def _emptiest_tail(values: NDArray, labelled: NDArray, lowest_chance: float) -> tuple[float, float]:
    """Return the strongest evidence that the cases up to some value lack labels, and that value.

    This is Kulldorff's Poisson scan statistic, over the lower tails of `values`.
    """
    order = np.argsort(values)
    ends = np.flatnonzero(np.diff(values[order]) > 0)
    observed = np.cumsum(labelled[order])[ends]
    expected, at_least = np.outer([labelled.mean(), lowest_chance], ends + 1)
    is_beyond_class = (observed < at_least) & (scipy.special.kl_div(observed, at_least) >= MIN_EVIDENCE_BEYOND_CLASS)
    evidence = scipy.special.kl_div(observed, expected) * (is_beyond_class & (observed <= MAX_RATE_RATIO * expected))
    return (float(evidence.max()), float(values[order[ends[evidence.argmax()]]])) if len(ends) else (0.0, 0.0)


def _unlike_imports(pool: Pool, predictors: Predictors, covariates: Covariates) -> list[Region]:
    """Return the hardly read imports whose images differ from the others' by more than their case mix explains."""
    measured = covariates.measured()
    if covariates.imports is None or not measured.members:
        return []
    numbers, imports, sizes = np.unique(covariates.imports, return_inverse=True, return_counts=True)
    unread = np.bincount(imports, pool.labelled) <= MAX_RATE_RATIO * sizes * pool.labelled.mean()
    if not unread.any():
        return []
    read = ~unread[imports]
    mix = np.column_stack([np.ones(pool.n_cases), predictors.ranked_logits, predictors.ranked_logits**2])
    residuals = measured.scores - mix @ np.linalg.lstsq(mix[read], measured.scores[read])[0]
    residuals /= residuals[read].std(axis=0) + 1e-9
    regions = []
    for place in np.flatnonzero(unread):
        members = imports == place
        shift = np.abs(residuals[members].mean(axis=0)).max()
        n_patients = len(np.unique(pool.patients[members]))
        if shift > max(MIN_SHIFT, MIN_SHIFT_T / np.sqrt(n_patients)):
            regions.append(Region(f"images from import {numbers[place]}, which look unlike the others", members))
    return regions


def _describe(members: NDArray, among: NDArray, covariates: Covariates) -> str:
    """Name the covariate that best tells the region from the other cases."""
    scores = covariates.scores[among] - covariates.scores[among].mean(axis=0)
    correlations = members[among] @ scores / (np.linalg.norm(scores, axis=0) + 1e-9)
    if not len(correlations):
        return "scores that labelled cases hardly ever have"
    j = int(np.abs(correlations).argmax())
    return _side_of(covariates.members[j], members, is_high=correlations[j] > 0)


def _side_of(covariate: Covariate, members: NDArray, *, is_high: bool) -> str:
    if covariate.is_indicator:
        return covariate.name if is_high else f"other than {covariate.name}"
    end = np.quantile(covariate.values[members], 0.1 if is_high else 0.9)
    return f"{covariate.name} mostly {'from' if is_high else 'up to'} {end:.3g}"
