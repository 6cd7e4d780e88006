"""One answer to "how common is each class, and how likely was it to be labelled?", with 95% intervals."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from medssl.stats.calibration import Calibration, if_unlabelled
from medssl.stats.pool import Pool, moment_propensity


@dataclass(frozen=True)
class Estimate:
    """Intervals add a last axis of (low, high) to the shape of what they are for.

    Attributes:
        prevalence: Each real class's share of this pool's real cases.
        shares: Each class's share of all cases, shape (K,). It differs only where there is an extra class.
        phi: Each class's chance of being labelled, shape (K,).
        ratio_interval: For `phi[j] / phi[k]`, shape (K, K, 2).
        calibration: Turns the logits into probabilities that agree with `shares`.
    """

    prevalence: NDArray
    prevalence_interval: NDArray
    shares: NDArray
    shares_interval: NDArray
    phi: NDArray
    phi_interval: NDArray
    ratio_interval: NDArray
    calibration: Calibration

    @property
    def ratio(self) -> NDArray:
        return np.asarray(self.phi[:, None] / self.phi)

    def spanning(self, *others: "Estimate") -> "Estimate":
        """This estimate, with its intervals widened to hold those of `others`."""
        widened = {}
        for name in ("prevalence_interval", "shares_interval", "phi_interval", "ratio_interval"):
            ends = np.concatenate([getattr(each, name) for each in (self, *others)], axis=-1)
            widened[name] = np.stack([ends.min(axis=-1), ends.max(axis=-1)], axis=-1)
        return replace(self, **widened)  # type: ignore[arg-type]


def from_draws(
    shares: NDArray,
    hidden_draws: NDArray,
    calibration: Calibration,
    *,
    logits: NDArray,
    pool: Pool,
    rng: np.random.Generator,
) -> Estimate:
    """Summarise draws of the unlabelled counts, shape (n_draws, K), around the point estimate `shares`."""
    calibration = calibration.shifted_to(shares, logits)
    phi = moment_propensity(pool.counts, shares, n_cases=pool.n_cases)
    if pool.n_set_aside:
        hidden_draws = _less_unseen_junk(hidden_draws, pool.n_set_aside, phi.min(), rng)
    # Even with every class known, φ is a chance that these cases only sample: a Jeffreys interval, on
    # counts deflated for patients whose cases are labelled together.
    effect = _labelling_design_effect(calibration.probabilities(logits), phi, pool)
    phi_draws = rng.beta(pool.counts / effect + 0.5, hidden_draws / effect + 0.5)
    return Estimate(
        prevalence=pool.among_real(shares),
        prevalence_interval=interval(pool.among_real(pool.counts + hidden_draws), pool.among_real(shares)),
        shares=shares,
        shares_interval=interval((pool.counts + hidden_draws) / pool.n_cases, shares),
        phi=phi,
        phi_interval=interval(phi_draws, phi),
        ratio_interval=interval(phi_draws[:, :, None] / phi_draws[:, None], phi[:, None] / phi),
        calibration=calibration,
    )


def labelled_share_interval(pool: Pool) -> NDArray:
    """Where the pool's shares would lie if the labelled cases were a random sample of it, shape (K, 2).

    A Jeffreys interval, on counts scaled for clustering by patient and for how much of the pool is labelled.
    """
    shares = pool.counts / pool.counts.sum()
    effect = _design_effect((pool.one_hot - shares) * pool.labelled[:, None], pool)
    scale = pool.n_cases / max(pool.n_unlabelled, 1e-6) / effect
    ends = stats.beta.interval(0.95, pool.counts * scale + 0.5, (pool.counts.sum() - pool.counts) * scale + 0.5)
    return np.column_stack(ends)


def interval(draws: NDArray, point: NDArray) -> NDArray:
    """The central 95% of `draws` along the first axis, stretched if need be to hold `point`."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    return np.stack([np.minimum(low, point), np.maximum(high, point)], axis=-1)


def _less_unseen_junk(hidden_draws: NDArray, n_seen: int, phi: float, rng: np.random.Generator) -> NDArray:
    """Allow for unlabelled cases like the few set aside, which the model counts under some real class.

    They are taken to be labelled as seldom as the least labelled class, and all to resemble any one class.
    """
    n_draws, n_classes = hidden_draws.shape
    unseen = rng.gamma(n_seen + 0.5, size=(n_draws, 1)) * (1 - phi) / phi
    return np.maximum(hidden_draws - unseen * np.eye(n_classes)[rng.integers(n_classes, size=n_draws)], 0)


def _labelling_design_effect(probabilities: NDArray, phi: NDArray, pool: Pool) -> NDArray:
    membership = np.where(pool.labelled[:, None], pool.one_hot, if_unlabelled(probabilities, phi))
    return _design_effect(pool.one_hot - phi * membership, pool)


def _design_effect(scores: NDArray, pool: Pool) -> NDArray:
    """For each column, the variance of its sum with and without clustering by patient, as a ratio."""
    ratio = (pool.by_patient(scores) ** 2).sum(axis=0) / ((scores**2).sum(axis=0) + 1e-12)
    return np.asarray(np.maximum(ratio, 1.0))
