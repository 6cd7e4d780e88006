"""One answer to "how common is each class, and how likely was it to be labelled?", with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.calibration import Calibration
from medssl.stats.design.propensity import Propensity
from medssl.stats.moments import HiddenCounts
from medssl.stats.pool import Pool, design_effect, moment_propensity


@dataclass(frozen=True)
class Estimate:
    """The prevalences and φ by one estimator. Each interval adds a last axis of (low, high).

    Attributes:
        prevalence: Of each real class, among this pool's real cases.
        pool_prevalence: Of each class among all cases, shape (K,). It differs only where there is an extra class.
        phi: Each class's chance of being labelled by a reader's choice, shape (K,).
        ratio_interval: For `phi[j] / phi[k]`, shape (K, K, 2).
        calibration: Turns the logits into probabilities that agree with `pool_prevalence`.
    """

    prevalence: NDArray
    prevalence_interval: NDArray
    pool_prevalence: NDArray
    pool_prevalence_interval: NDArray
    phi: NDArray
    phi_interval: NDArray
    ratio_interval: NDArray
    calibration: Calibration

    @property
    def ratio(self) -> NDArray:
        """Return φ_j / φ_k, shape (K, K)."""
        return self.phi[:, None] / self.phi

    @property
    def width(self) -> float:
        """Return the width of the widest prevalence's interval."""
        return float(np.ptp(self.prevalence_interval, axis=1).max())

    @property
    def equal_phi_p(self) -> float:
        """Return the p-value for equal φ, adjusted for the number of pairs of classes.

        It follows from the ratios' lower limits, taken as normal on the log scale.
        """
        k = len(self.prevalence)
        ratio, low = (np.log(each[:k, :k] + 1e-300) for each in (self.ratio, self.ratio_interval[..., 0]))
        z = scipy.stats.norm.ppf(0.975) * ratio / (ratio - low + 1e-6)
        return min(float(scipy.stats.norm.sf(z.max()) * k * (k - 1)), 1.0)

    def contradicts(self, other: "Estimate") -> bool:
        """Say whether some prevalence differs by more than the two intervals explain, if independent."""
        gap = other.prevalence - self.prevalence
        own, others = (np.abs(each.prevalence_interval - each.prevalence[:, None]).T for each in (self, other))
        explained = np.where(gap > 0, np.hypot(own[1], others[0]), np.hypot(own[0], others[1]))
        return bool((np.abs(gap) > explained + 1e-9).any())

    def spanning(self, *others: "Estimate") -> "Estimate":
        """Return this estimate, with its intervals widened to hold those of `others`."""
        names = ("prevalence_interval", "pool_prevalence_interval", "phi_interval", "ratio_interval")
        widened = {name: span([getattr(each, name) for each in (self, *others)]) for name in names}
        return replace(self, **widened)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Evidence:
    """What every estimator of one run has in common. `pool` has only the labels that readers chose to give."""

    logits: NDArray
    pool: Pool
    propensity: Propensity

    def estimate(self, hidden: HiddenCounts, calibration: Calibration, rng: np.random.Generator) -> Estimate:
        """Turn counts of the unlabelled cases into an estimate, whose intervals hold those of every scenario."""
        pool = self.pool
        prevalence = (pool.counts + hidden.estimate) / pool.n_cases
        calibration = calibration.shifted_to(prevalence, self.logits)
        phi = np.minimum(self.propensity.phi(hidden.estimate), 1)

        def summary(drawn: NDArray) -> Estimate:
            if pool.n_set_aside:
                least = moment_propensity(pool.counts, prevalence, n_cases=pool.n_cases).min()
                drawn = _less_unseen_junk(drawn, pool.n_set_aside, least, rng)
            phi_draws = np.minimum(self.propensity.draws(drawn, rng), 1)
            return Estimate(
                prevalence=pool.among_real(prevalence),
                prevalence_interval=interval(pool.among_real(pool.counts + drawn), pool.among_real(prevalence)),
                pool_prevalence=prevalence,
                pool_prevalence_interval=interval((pool.counts + drawn) / pool.n_cases, prevalence),
                phi=phi,
                phi_interval=interval(phi_draws, phi),
                ratio_interval=interval(phi_draws[:, :, None] / phi_draws[:, None], phi[:, None] / phi),
                calibration=calibration,
            )

        first, *others = map(summary, hidden.draws.reshape(-1, *hidden.draws.shape[-2:]))
        return first.spanning(*others)


def labelled_share_interval(pool: Pool, *, finite: bool = True) -> NDArray:
    """Return where the prevalences would lie if the labelled cases were a random sample, shape (K, 2).

    A Jeffreys interval, on counts scaled for clustering by patient and for how much of the pool is labelled.
    Unless `finite`, it is for the population that the pool was drawn from.
    """
    shares = pool.counts / pool.counts.sum()
    effect = design_effect((pool.one_hot - shares) * pool.labelled[:, None], pool.patients)
    scale = (pool.n_cases / max(pool.n_unlabelled, 1e-6) if finite else 1) / effect
    # `scipy.stats.beta` gives the same, but takes most of a second to import.
    shapes = pool.counts * scale + 0.5, (pool.counts.sum() - pool.counts) * scale + 0.5
    ends = scipy.special.betaincinv(*shapes, [[0.025], [0.975]])
    return np.column_stack([np.minimum(ends[0], shares), np.maximum(ends[1], shares)])


def interval(draws: NDArray, point: NDArray) -> NDArray:
    """Return the central 95% of `draws` along the first axis, stretched if need be to hold `point`."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    return np.stack([np.minimum(low, point), np.maximum(high, point)], axis=-1)


def span(intervals: Sequence[NDArray]) -> NDArray:
    """Return the narrowest intervals (last axis: low, high) that hold all of these.

    >>> span([np.array([1, 3]), np.array([2, 5])]).tolist()
    [1, 5]
    """
    ends = np.concatenate(intervals, axis=-1)
    return np.stack([ends.min(axis=-1), ends.max(axis=-1)], axis=-1)


def _less_unseen_junk(hidden_draws: NDArray, n_seen: int, phi: float, rng: np.random.Generator) -> NDArray:
    """Allow for unlabelled cases like the few set aside, which the model counts under some real class.

    They are taken to be labelled as seldom as the least labelled class, and all to resemble any one class.
    """
    n_draws, n_classes = hidden_draws.shape
    unseen = rng.gamma(n_seen + 0.5, size=(n_draws, 1)) * (1 - phi) / phi
    return np.maximum(hidden_draws - unseen * np.eye(n_classes)[rng.integers(n_classes, size=n_draws)], 0)
