"""A pool with its missing labels filled in: what each unlabelled case may be, and how many each label stands for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import offsets_for, tilted
from medssl.stats.moments import N_DRAWS, HiddenCounts
from medssl.stats.pool import Pool
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.imputation import ByLooks, best_guess, by_looks, truncated
from medssl.stats.selection.joint_model import Predictors
from medssl.stats.selection.regions import Region, find_regions, marked


@dataclass(frozen=True)
class Completion:
    """Each array has a row for every case of `pool`.

    Attributes:
        imputed: p(·|x, r = 0), shape (n_cases, K).
        weights: One over a labelled case's own chance of a label, and zero for the others.
    """

    pool: Pool
    imputed: NDArray
    weights: NDArray

    @property
    def memberships(self) -> NDArray:
        """Each case's label, one-hot, or its probabilities where it has none."""
        return self.pool.filled_with(self.imputed)

    def masses(self, offsets: NDArray) -> NDArray:
        """Return how much of each class every case adds to the pool, shape (..., n_cases, K).

        An unlabelled case adds its probabilities. A labelled one adds its label, and its error for each case that
        it stands for. Sums of these are right if either the weights or the probabilities are (Alonzo and Pepe,
        Applied Statistics 2005).

        Args:
            offsets: Shape (..., K). They are added to the unlabelled cases' log-odds.
        """
        pool = self.pool
        factors = np.exp(offsets)[..., None, :]
        totals = (self.imputed * factors).sum(axis=-1, keepdims=True)
        imputed = self.imputed * factors / totals
        stands_for = (self.weights - 1)[:, None] * (pool.one_hot * factors).sum(axis=-1, keepdims=True) / totals
        return np.where(pool.labelled[:, None], pool.one_hot + stands_for * (pool.one_hot - imputed), imputed)

    def take(self, rows: NDArray) -> "Completion":
        pool = replace(self.pool, labels=self.pool.labels[rows], patients=self.pool.patients[rows])
        return Completion(pool, self.imputed[rows], self.weights[rows])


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
        """The best guess at how many unlabelled cases each class has."""
        return np.asarray(~self.pool.labelled @ self.if_unlabelled)

    @cached_property
    def memberships(self) -> NDArray:
        return self.pool.filled_with(self.if_unlabelled)

    @cached_property
    def extrapolated(self) -> NDArray:
        return marked(self.regions, self.pool.n_cases)

    def completed_to(self, shares: NDArray) -> Completion:
        """Return the completion in which each class has the given share of the pool."""
        pool = self.pool
        if not pool.n_unlabelled:
            return Completion(pool, self.if_unlabelled, np.ones(pool.n_cases))
        imputed = tilted(self.if_unlabelled, hidden_offsets(shares, self.if_unlabelled, pool))
        by_class = (pool.one_hot * imputed / (self.if_labelled + 1e-12)).sum(axis=1)
        return Completion(pool, imputed, pool.labelled * (1 + truncated(self.looks.odds * by_class, pool.labelled)))


def hidden_offsets(shares: NDArray, probabilities: NDArray, pool: Pool) -> NDArray:
    """Return the offsets at which the unlabelled cases' probabilities, with the labels, add up to `shares`."""
    hidden = np.maximum(shares * pool.n_cases - pool.counts, 1e-6)
    return offsets_for(hidden / hidden.sum(), probabilities[~pool.labelled])
