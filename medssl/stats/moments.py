"""How many unlabelled cases each class has, from the moment equations Σ g(x)(r / φ_y − 1) = 0.

Under self-masked selection the unlabelled cases of a class look like its labelled ones. So the sum of g over
the unlabelled cases is Σ_k u_k m_k, where m_k is the mean of g over the labelled cases of class k and u_k is
the hidden count: a linear system that holds however badly g is calibrated.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.pool import Pool

N_DRAWS = 4000
# A few labels understate the spread of a skewed score, so the model's own figure counts as this many labels.
MODEL_SPREAD_WEIGHT = 10
# Jeffreys's prior: half a labelled case of each class that looks like one of the others.
UNSEEN_LOOKALIKES = 0.5


@dataclass(frozen=True)
class HiddenCounts:
    """Unlabelled cases per class: the solution, shape (K,), and draws of its error, shape (N_DRAWS, K)."""

    estimate: NDArray
    draws: NDArray


def solve_moments(g: NDArray, probabilities: NDArray, pool: Pool, rng: np.random.Generator) -> HiddenCounts:
    """Solve the system, then solve it again for each draw of the sampling error in its terms.

    Redrawing the class means, where a sandwich would linearise, is what makes a weak classifier give a wide
    interval: the means then nearly coincide and the solutions scatter over everything that is possible.

    Args:
        g: One function of the image per class, summing to one, shape (n_cases, K).
        probabilities: Calibrated class probabilities, shape (n_cases, K).
    """
    means = pool.one_hot.T @ g / pool.counts[:, None]
    total = g[~pool.labelled].sum(axis=0)
    hidden = feasible(np.linalg.lstsq(means.T, total)[0], pool)
    residuals = (g - pool.one_hot @ means) * pool.labelled[:, None]
    spreads = _spreads(g, residuals, probabilities, pool) * _design_effect(residuals, hidden, pool)

    def noise(covariance: NDArray) -> NDArray:
        return rng.multivariate_normal(np.zeros(pool.n_classes), covariance, N_DRAWS, method="eigh")

    drawn_means = np.empty((N_DRAWS, pool.n_classes, pool.n_classes))
    for k, count in enumerate(pool.counts):
        freedom = _degrees_of_freedom(residuals[pool.labels == k])
        error = noise(spreads[k] / count) * np.sqrt(freedom / rng.chisquare(freedom, (N_DRAWS, 1)))
        # Most cases of a class score near one end, and a few look like another class. A sample that misses
        # those few shows too little spread as well, so no symmetric error would reach the truth.
        prior = UNSEEN_LOOKALIKES / (pool.n_classes - 1)
        mixture = rng.dirichlet(np.where(np.arange(pool.n_classes) == k, count, prior), N_DRAWS)
        drawn_means[..., k] = mixture @ means + mixture[:, [k]] * error
    # Half a case keeps some doubt about a class that seems to have no unlabelled case left.
    drawn_totals = total + noise(np.tensordot(hidden + 0.5, spreads, 1))
    ridge = 1e-10 * np.eye(pool.n_classes)
    draws = np.linalg.solve(drawn_means + ridge, drawn_totals[..., None])[..., 0]
    return HiddenCounts(hidden, feasible(draws, pool))


def feasible(hidden: NDArray, pool: Pool) -> NDArray:
    """Make counts (last axis: classes) non-negative and add up to the number of unlabelled cases."""
    positive = np.maximum(hidden, 1e-9)
    return np.asarray(positive * pool.n_unlabelled / positive.sum(axis=-1, keepdims=True))


def _degrees_of_freedom(residuals: NDArray) -> float:
    """Satterthwaite's, for a spread that a few large residuals dominate."""
    squares = (residuals**2).sum(axis=1)
    return MODEL_SPREAD_WEIGHT + min(len(squares) - 1, 2 * squares.sum() ** 2 / (squares @ squares + 1e-300))


def _spreads(g: NDArray, residuals: NDArray, probabilities: NDArray, pool: Pool) -> NDArray:
    """Covariance of g within each class, shape (K, K, K)."""
    spreads = []
    for k, count in enumerate(pool.counts):
        own = residuals[pool.labels == k]
        modelled = np.cov(g.T, aweights=probabilities[:, k] + 1e-12, ddof=0)
        spreads.append((own.T @ own + MODEL_SPREAD_WEIGHT * modelled) / (count - 1 + MODEL_SPREAD_WEIGHT))
    return np.stack(spreads)


def _design_effect(residuals: NDArray, hidden: NDArray, pool: Pool) -> float:
    """How much the variance grows because one patient's cases look alike and get labelled together.

    This is the Horvitz-Thompson variance with and without its terms for pairs of one patient's cases. A
    pair's chance of being labelled is taken as φ_i φ_j times a factor fitted to the number of labelled pairs.
    """
    weights = pool.one_hot @ (1 + hidden / pool.counts)

    def over_pairs(values: NDArray) -> float:
        return float((pool.by_patient(values) ** 2).sum() - (values**2).sum())

    labelled_pairs = over_pairs(weights)
    alone = float((weights * (weights - 1)) @ (residuals**2).sum(axis=1))
    if labelled_pairs < 1 or alone <= 0:
        return 1.0
    togetherness = max(0.0, 1 - over_pairs(np.ones(pool.n_cases)) / labelled_pairs)
    return max(1.0, 1 + togetherness * over_pairs(weights[:, None] * residuals) / alone)
