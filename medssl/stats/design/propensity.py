"""What readers were free to choose, and each class's chance of a label once the rest is allowed for.

The queue shows cases at random, but it has had longer to reach an old import than a new one. So cases fall
into strata within which every case had the same opportunity, and only differences within a stratum are choices.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.stats.moments import N_DRAWS, Moments
from medssl.stats.pool import Pool, design_effect, sum_by

# Strata whose labelling rates lie this close together are resampled as one.
RATE_STEP = 0.125


@dataclass(frozen=True)
class Offers:
    """Opportunities to label, each of shape (n_offers,): the case, its stratum, and whether it was labelled."""

    cases: NDArray
    strata: NDArray
    taken: NDArray

    @cached_property
    def rates(self) -> NDArray:
        """Return the fraction of each offer's stratum that was labelled."""
        return self.stratum_means(self.taken[:, None].astype(float))[:, 0]

    @cached_property
    def free(self) -> "Offers":
        """Return the strata in which some cases were labelled and some were not. No other can show a preference."""
        rows = (self.rates > 0) & (self.rates < 1)
        return Offers(self.cases[rows], self.strata[rows], self.taken[rows])

    def stratum_means(self, values: NDArray) -> NDArray:
        """Replace each row of `values`, shape (n_offers, n), by the mean of its stratum."""
        if not values.size:
            return values
        numbers = np.unique(self.strata, return_inverse=True)[1]
        return (sum_by(numbers, values) / np.bincount(numbers)[:, None])[numbers]


@dataclass(frozen=True)
class Propensity:
    """φ as a function of the hidden counts, by indirect standardisation.

    φ_k is the overall rate, times the labels of class k over the number expected if each of its cases had been
    labelled at its stratum's rate. With one stratum that is the moment formula. Arrays end in the class.

    Attributes:
        certain: Labels from strata in which every case was labelled.
        taken, expected: The other labels and the sum of their strata's rates, shape (n_bins, K).
        passed: The sum of the rates over the offers that were passed over, where the class is known anyway.
        per_hidden, error: What each unlabelled case adds to that sum, and draws of the error in saying so.
        unit: The typical rate of an offer that was passed over.
        effect: How much clustering by patient inflates each class's variance.
    """

    rate: float
    certain: NDArray
    taken: NDArray
    expected: NDArray
    passed: NDArray
    per_hidden: NDArray
    error: NDArray
    unit: float
    effect: NDArray

    @classmethod
    def of(
        cls, offers: Offers, pool: Pool, membership: NDArray, moments: Moments | None, rng: np.random.Generator
    ) -> "Propensity":
        """Add up the offers.

        `membership`, shape (n_cases, K), is each case's label, one-hot, or its probabilities given that it has none.
        """
        free = offers.free
        rates = free.rates
        known = pool.one_hot[free.cases]
        bins = np.unique(rates // RATE_STEP, return_inverse=True)[1]
        taken = (bins[:, None] == np.arange(bins.max(initial=-1) + 1)).T * free.taken
        missed = rates * ~free.taken
        weights = np.bincount(free.cases, missed, pool.n_cases)[~pool.labelled]
        per_hidden = np.full(pool.n_classes, weights.sum() / max(pool.n_unlabelled, 1))
        error = np.zeros((N_DRAWS, pool.n_classes))
        if moments and np.ptp(weights) > 0:
            weighted = moments.hidden(weights, rng)
            plain = moments.all_hidden
            per_hidden = np.minimum((weighted.estimate + per_hidden / 2) / (plain.estimate + 0.5), weights.max())
            error = weighted.draws - per_hidden * plain.draws
        members = membership[free.cases]
        excess = (free.taken @ members) / (rates @ members + 1e-12)
        effect = design_effect(members * (free.taken[:, None] - rates[:, None] * excess), pool.patients[free.cases])
        return cls(
            rate=float(offers.taken.mean()),
            certain=pool.one_hot[offers.cases[offers.rates == 1]].sum(axis=0),
            taken=taken @ known,
            expected=(taken * rates) @ known,
            passed=missed @ known,
            per_hidden=per_hidden,
            error=error,
            unit=float(missed @ missed / missed.sum()) if missed.any() else 0.0,
            effect=effect,
        )

    @property
    def n_labels(self) -> NDArray:
        """Return the number of labels of each class."""
        return self.certain + self.taken.sum(axis=0)

    def n_expected(self, hidden: NDArray) -> NDArray:
        """Return how many labels each class would have if readers had no preference."""
        return self.certain + self.expected.sum(axis=0) + self.passed + self.per_hidden * hidden

    def phi(self, hidden: NDArray) -> NDArray:
        """Return φ, given the unlabelled cases of each class, shape (K,)."""
        return self.rate * (self.n_labels + 1e-12) / (self.n_expected(hidden) + 1e-12)

    def draws(self, hidden_draws: NDArray, rng: np.random.Generator) -> NDArray:
        """Return a draw of φ for each draw of the unlabelled counts, shape (N_DRAWS, K).

        Even with every class known, φ is a chance that these cases only sample. With one stratum the draws are from
        Jeffreys's Beta, on counts deflated for patients whose cases are labelled together.
        """
        if not self.unit:
            return np.full(hidden_draws.shape, self.rate)
        n_bins = len(self.taken)
        taken = self.effect * rng.gamma(self.taken / self.effect + 0.5 / n_bins, size=(N_DRAWS, *self.taken.shape))
        rates = self.expected.sum(axis=1) / self.taken.sum(axis=1)
        missed = self.passed + np.maximum(self.per_hidden * hidden_draws + self.error, 0)
        missed = self.unit * self.effect * rng.gamma(missed / self.unit / self.effect + 0.5)
        return self.rate * (self.certain + taken.sum(axis=1)) / (self.certain + rates @ taken + missed)
