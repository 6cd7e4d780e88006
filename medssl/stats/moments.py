"""How many unlabelled cases each class has, from the moment equations Σ g(x)(r / φ_y − 1) = 0.

Under self-masked selection the unlabelled cases of a class look like its labelled ones. So the sum of g over
the unlabelled cases is Σ_k u_k m_k, where m_k is the mean of g over the labelled cases of class k and u_k is
the hidden count: a linear system that holds however badly g is calibrated. This is the method of moments of
Sportisse et al. (ICML 2023).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.stats.pool import Pool, sum_by

N_DRAWS = 4000
# A few labels understate the spread of a skewed score, so the model's own figure counts as this many labels.
MODEL_SPREAD_WEIGHT = 10
# Jeffreys's prior: half a labelled case of each class that looks like one of the others.
UNSEEN_LOOKALIKES = 0.5


@dataclass(frozen=True)
class HiddenCounts:
    """How many of some unlabelled cases each class has.

    Attributes:
        estimate: Shape (K,).
        draws: Shape (N_DRAWS, K). Where several scenarios could explain the selection, it is
            (n_scenarios, N_DRAWS, K), and an interval must hold that of each.
    """

    estimate: NDArray
    draws: NDArray


@dataclass(frozen=True)
class Moments:
    """The system, with its class means drawn N_DRAWS times.

    Redrawing the class means, where a sandwich would linearise, is what makes a weak classifier give a wide
    interval: the means then nearly coincide and the solutions scatter over everything that is possible.

    Attributes:
        g: Of the unlabelled cases.
        inverses: Of the drawn matrices, shape (N_DRAWS, K, K).
        normals: The standardised error in the sum of g over all unlabelled cases, in which every subset takes part.
    """

    g: NDArray
    means: NDArray
    spreads: NDArray
    inverses: NDArray
    normals: NDArray

    @cached_property
    def all_hidden(self) -> HiddenCounts:
        """Return the counts of all the unlabelled cases."""
        return self._solve(np.ones(len(self.g)), self.normals)

    def hidden(self, weights: NDArray, rng: np.random.Generator) -> HiddenCounts:
        """Return the counts with each unlabelled case taken `weights` times. Draw i goes with any other call's."""
        if not weights.any():
            return HiddenCounts(np.zeros(len(self.means)), np.zeros_like(self.normals))
        shared = min(weights.sum() ** 2 / (len(weights) * weights @ weights), 1)
        own = rng.normal(size=self.normals.shape)
        return self._solve(weights, shared**0.5 * self.normals + (1 - shared) ** 0.5 * own)

    def _solve(self, weights: NDArray, normals: NDArray) -> HiddenCounts:
        total = weights @ self.g
        unit = weights @ weights / weights.sum()
        hidden = feasible(np.linalg.lstsq(self.means.T, total)[0], weights.sum())
        # Around a solution that is impossible, every draw would be cut to the same extreme and look certain.
        total = hidden @ self.means
        # Half a case keeps some doubt about a class that seems to have no unlabelled case left.
        variances, axes = np.linalg.eigh(np.tensordot(unit * (hidden + unit / 2), self.spreads, 1))
        totals = total + normals @ (axes * variances.clip(0) ** 0.5) @ axes.T
        return HiddenCounts(hidden, feasible((self.inverses @ totals[..., None])[..., 0], weights.sum()))


def set_up_moments(g: NDArray, probabilities: NDArray, pool: Pool, rng: np.random.Generator) -> Moments:
    """Return the moment equations of a pool, with the sampling error of their class means drawn.

    Args:
        g: One function of the image per class, summing to one, shape (n_cases, K).
        probabilities: Calibrated class probabilities, shape (n_cases, K).
    """
    means = pool.one_hot.T @ g / pool.counts[:, None]
    total = g[~pool.labelled].sum(axis=0)
    hidden = feasible(np.linalg.lstsq(means.T, total)[0], pool.n_unlabelled)
    residuals = (g - pool.one_hot @ means) * pool.labelled[:, None]
    spreads = _spreads(g, residuals, probabilities, pool) * _design_effect(residuals, hidden, pool)
    drawn_means = np.empty((N_DRAWS, pool.n_classes, pool.n_classes))
    for k, count in enumerate(pool.counts):
        error = normal_draws(spreads[k] / count, rng) * t_factors(residuals[pool.labels == k], rng)
        # Most cases of a class score near one end, and a few look like another class. A sample that misses
        # those few shows too little spread as well, so no symmetric error would reach the truth.
        prior = UNSEEN_LOOKALIKES / (pool.n_classes - 1)
        mixture = rng.dirichlet(np.where(np.arange(pool.n_classes) == k, count, prior), N_DRAWS)
        drawn_means[..., k] = mixture @ means + mixture[:, [k]] * error
    inverses = np.linalg.inv(drawn_means + 1e-10 * np.eye(pool.n_classes))
    return Moments(g[~pool.labelled], means, spreads, inverses, rng.normal(size=(N_DRAWS, pool.n_classes)))


def feasible(hidden: NDArray, total: float) -> NDArray:
    """Make counts (last axis: classes) non-negative and add up to `total`."""
    positive = np.maximum(hidden, 1e-9)
    return positive * total / positive.sum(axis=-1, keepdims=True)


def possible_counts(counts: NDArray, pool: Pool) -> NDArray:
    """Return the nearest class counts of the whole pool that its labels allow."""
    return pool.counts + feasible(counts - pool.counts, pool.n_unlabelled)


def normal_draws(covariance: NDArray, rng: np.random.Generator) -> NDArray:
    """Return normal errors of shape (N_DRAWS, K). The covariance of class counts is singular, which is allowed."""
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, N_DRAWS, method="eigh", check_valid="ignore")


def t_factors(residuals: NDArray, rng: np.random.Generator) -> NDArray:
    """Return the factors, shape (N_DRAWS, 1), that give normal errors the tails of Student's t.

    The degrees of freedom are Satterthwaite's, which fall where a few of the residuals, shape (n, K), dominate.
    """
    squares = (residuals**2).sum(axis=1)
    freedom = MODEL_SPREAD_WEIGHT + min(len(squares) - 1, 2 * squares.sum() ** 2 / (squares @ squares + 1e-300))
    return np.sqrt(freedom / rng.chisquare(freedom, (N_DRAWS, 1)))


def _spreads(g: NDArray, residuals: NDArray, probabilities: NDArray, pool: Pool) -> NDArray:
    """Return the covariance of g within each class, shape (K, K, K)."""
    spreads = []
    for k, count in enumerate(pool.counts):
        own = residuals[pool.labels == k]
        modelled = np.cov(g.T, aweights=probabilities[:, k] + 1e-12, ddof=0)
        spreads.append((own.T @ own + MODEL_SPREAD_WEIGHT * modelled) / (count - 1 + MODEL_SPREAD_WEIGHT))
    return np.stack(spreads)


def _design_effect(residuals: NDArray, hidden: NDArray, pool: Pool) -> float:
    """Return how much the variance grows because one patient's cases look alike and get labelled together.

    This is the Horvitz-Thompson variance with and without its terms for pairs of one patient's cases. A
    pair's chance of being labelled is taken as φ_i φ_j times a factor fitted to the number of labelled pairs.
    """
    weights = pool.one_hot @ (1 + hidden / pool.counts)

    def over_pairs(values: NDArray) -> float:
        return float((sum_by(pool.patients, values) ** 2).sum() - (values**2).sum())

    labelled_pairs = over_pairs(weights)
    alone = float((weights * (weights - 1)) @ (residuals**2).sum(axis=1))
    if labelled_pairs < 1 or alone <= 0:
        return 1.0
    togetherness = max(0.0, 1 - over_pairs(np.ones(pool.n_cases)) / labelled_pairs)
    return max(1.0, 1 + togetherness * over_pairs(weights[:, None] * residuals) / alone)
