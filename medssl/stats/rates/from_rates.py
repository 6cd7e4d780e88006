"""The estimate from population rates, alone or together with the data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.estimate import Estimate
from medssl.stats.mechanism import Mechanism
from medssl.stats.moments import N_DRAWS, HiddenCounts, possible_counts
from medssl.stats.pool import Pool
from medssl.stats.rates.population import Rates

N_RATE_DRAWS = 40_000
MIN_EFFECTIVE_DRAWS = 200


@dataclass(frozen=True)
class AssumedRates:
    """Turns assumed rates into estimates. Rates describe real cases, so `data` says how many are not real."""

    mechanism: Mechanism
    pool: Pool
    data: Estimate
    rng: np.random.Generator

    def estimate(self, rates: Rates) -> Estimate:
        """Return the estimate from the rates alone."""
        return self._of(rates.middle * self._n_real, rates.draw_counts(round(self._n_real), N_DRAWS, self.rng))

    def combined(self, rates: Rates) -> Estimate | None:
        """Return the estimate from a range of rates as the prior, and the data's interval as the likelihood.

        Each source enters once. None if they agree on too little of the range to say anything.
        """
        counts = rates.draw_counts(round(self._n_real), N_RATE_DRAWS, self.rng, evenly=True)
        gaps = counts / counts.sum(axis=1, keepdims=True) - self.data.prevalence
        below, above = np.abs(self.data.prevalence_interval - self.data.prevalence[:, None]).T + 1e-6
        errors = 1.96 * gaps / np.where(gaps < 0, below, above)
        # The prevalences add up to one, so K of them have K − 1 degrees of freedom.
        weights = np.exp(-(errors**2).sum(axis=1) * (1 - 1 / gaps.shape[1]) / 2)
        if weights.sum() ** 2 <= MIN_EFFECTIVE_DRAWS * (weights @ weights):
            return None
        counts = self.rng.choice(counts, N_DRAWS, p=weights / weights.sum())
        return self._of(counts.mean(axis=0), counts)

    @property
    def _extra(self) -> NDArray:
        return self.data.pool_prevalence[self.pool.n_real_classes :] * self.pool.n_cases

    @property
    def _n_real(self) -> float:
        return float(self.pool.n_cases - self._extra.sum())

    def _of(self, point: NDArray, draws: NDArray) -> Estimate:
        real = np.vstack([point, draws])
        counts = possible_counts(np.hstack([real, np.tile(self._extra, (len(real), 1))]), self.pool)
        hidden = counts - self.mechanism.evidence.pool.counts
        return self.mechanism.evidence.estimate(HiddenCounts(hidden[0], hidden[1:]), self.data.calibration, self.rng)
