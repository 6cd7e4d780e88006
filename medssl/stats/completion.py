"""A pool with its missing labels filled in: what each unlabelled case may be, and each label's sampling weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import Calibration, tilted
from medssl.stats.moments import N_DRAWS, HiddenCounts
from medssl.stats.pool import Pool
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.imputation import ByLooks, best_guess, by_looks, truncated
from medssl.stats.selection.joint_model import Predictors
from medssl.stats.selection.regions import Region, find_regions, marked


@dataclass(frozen=True)
class Completion:
    """A pool with its missing labels imputed. Each array has a row for every case.

    Attributes:
        imputed: p(·|x, r = 0), shape (n_cases, K).
        weights: One over a labelled case's own chance of a label, and zero for the others.
    """

    pool: Pool
    imputed: NDArray
    weights: NDArray

    @property
    def memberships(self) -> NDArray:
        """Return each case's label, one-hot, or its probabilities where it has none."""
        return self.pool.filled_with(self.imputed)

    def masses(self, offsets: NDArray) -> NDArray:
        """Return how much of each class every case adds to the pool, shape (..., n_cases, K).

        An unlabelled case adds its probabilities. A labelled one adds its label, and its error for each case that
        it represents. Sums of these are right if either the weights or the probabilities are (Alonzo and Pepe,
        Applied Statistics 2005).

        Args:
            offsets: Shape (..., K). They are added to the unlabelled cases' log-odds.
        """
        pool = self.pool
        factors = np.exp(offsets)[..., None, :]
        totals = (self.imputed * factors).sum(axis=-1, keepdims=True)
        imputed = self.imputed * factors / totals
        extra_weights = (self.weights - 1)[:, None] * (pool.one_hot * factors).sum(axis=-1, keepdims=True) / totals
        return np.where(pool.labelled[:, None], pool.one_hot + extra_weights * (pool.one_hot - imputed), imputed)

    def take(self, rows: NDArray) -> "Completion":
        """Return the completion of those rows alone."""
        return Completion(self.pool.take(rows), self.imputed[rows], self.weights[rows])


@dataclass(frozen=True)
class PoolFit:
    """The models of all of a pool's unlabelled cases.

    Attributes:
        if_labelled, if_unlabelled: The best guess at each case's probabilities, shape (n_cases, K).
    """

    pool: Pool
    predictors: Predictors
    looks: ByLooks
    if_labelled: NDArray
    if_unlabelled: NDArray
    regions: list[Region]

    @classmethod
    def of(cls, logits: NDArray, pool: Pool, covariates: Covariates, rng: np.random.Generator) -> "PoolFit":
        """Fit the models to logits of shape (n_cases, K), and find the regions without labels."""
        predictors = Predictors.of(logits, covariates)
        if not pool.n_unlabelled:
            nothing = HiddenCounts(np.zeros(pool.n_classes), np.zeros((N_DRAWS, pool.n_classes)))
            even = np.full(logits.shape, 1 / pool.n_classes)
            return cls(pool, predictors, ByLooks(nothing, even, np.zeros(pool.n_cases)), even, even, [])
        unlabelled = 1.0 * ~pool.labelled
        looks = by_looks(predictors, pool, unlabelled, rng)
        guess = best_guess(predictors, pool, unlabelled, rng)
        lowest_chance = (pool.counts / (pool.counts + unlabelled @ guess.if_unlabelled)).min()
        regions = find_regions(pool, predictors, covariates, looks.odds, lowest_chance)
        return cls(pool, predictors, looks, guess.if_labelled, guess.if_unlabelled, regions)

    @cached_property
    def hidden(self) -> NDArray:
        """Return the best guess at how many unlabelled cases each class has."""
        return ~self.pool.labelled @ self.if_unlabelled

    @cached_property
    def memberships(self) -> NDArray:
        """Return each case's label, one-hot, or the best guess at its probabilities."""
        return self.pool.filled_with(self.if_unlabelled)

    @cached_property
    def extrapolated(self) -> NDArray:
        """Mark the cases that lie in a region without labels."""
        return marked(self.regions, self.pool.n_cases)

    def completed_to(self, prevalence: NDArray) -> Completion:
        """Return the completion in which the classes have these prevalences, shape (K,)."""
        pool = self.pool
        if not pool.n_unlabelled:
            return Completion(pool, self.if_unlabelled, np.ones(pool.n_cases))
        imputed = tilted(self.if_unlabelled, hidden_offsets(prevalence, self.if_unlabelled, pool))
        by_class = (pool.one_hot * imputed / (self.if_labelled + 1e-12)).sum(axis=1)
        return Completion(pool, imputed, pool.labelled * (1 + truncated(self.looks.odds * by_class, pool.labelled)))


def hidden_offsets(prevalence: NDArray, probabilities: NDArray, pool: Pool) -> NDArray:
    """Return the offsets at which the unlabelled cases' probabilities, with the labels, add up to `prevalence`."""
    hidden = np.maximum(prevalence * pool.n_cases - pool.counts, 1e-6)
    log_probabilities = np.log(probabilities[~pool.labelled] + 1e-300)
    return Calibration(1.0, np.zeros(pool.n_classes)).shifted_to(hidden / hidden.sum(), log_probabilities).offsets
