"""Two tests of how cases came to be labelled, both calibrated by resampling patients."""

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.design.propensity import Offers
from medssl.stats.pool import MIN_LABELS_PER_CLASS, Pool, sum_by

N_MULTIPLIER_DRAWS = 19_999
N_RESAMPLES = 999
# Patients are resampled in at most this many random blocks, so that the cost does not grow with the pool.
MAX_BLOCKS = 300


def informative_p(
    probabilities: NDArray, offers: Offers, pool: Pool, rng: np.random.Generator, likelihood_ratio: float | None = None
) -> float:
    """Test that within each stratum, every real class has the same chance of a label.

    A χ² reference holds only for independent cases. Here each patient's efficient score is resampled with a
    normal multiplier, which is the same as drawing their sum from the scores' covariance.

    Args:
        probabilities: Of every case, calibrated under that hypothesis.
        likelihood_ratio: The statistic, where there is a single stratum. Otherwise it is the score statistic.
    """
    free = offers.free
    if not len(free.cases):
        return 1.0
    columns = np.column_stack([free.taken, probabilities[free.cases, 1:]])
    # What the hypothesis already allows for: each stratum's rate, and the extra class's own.
    columns, extra = np.split(columns - free.stratum_means(columns), [pool.n_real_classes], axis=1)
    surprise, tested = np.split(columns - extra @ np.linalg.lstsq(extra, columns)[0], [1], axis=1)
    rate = np.clip(free.taken - surprise[:, 0], 0, 1)
    scores = sum_by(pool.patients[free.cases], tested * surprise)
    precision = np.linalg.pinv((tested.T * rate * (1 - rate)) @ tested, hermitian=True)
    totals = rng.multivariate_normal(np.zeros(len(precision)), scores.T @ scores, N_MULTIPLIER_DRAWS)
    resampled = ((totals @ precision) * totals).sum(axis=1)
    if likelihood_ratio is not None:
        return _tail(resampled, likelihood_ratio)
    # A handful of skips can understate their own spread, so independent cases set a floor.
    observed = scores.sum(axis=0) @ precision @ scores.sum(axis=0)
    return max(_tail(resampled, observed), float(scipy.stats.chi2.sf(observed, len(precision))))


def self_masked_p(g: NDArray, features: NDArray, offers: Offers, pool: Pool, rng: np.random.Generator) -> float:
    """Test whether the weights 1/φ that balance g also balance `features` (Hansen's over-identification test).

    Args:
        g: The functions that fix φ, one per class, shape (n_cases, K).
        features: Further descriptions of each case, shape (n_cases, n_features). Only their ranks count.
    """
    free = offers.free
    g = g[free.cases]
    pool = pool.take(free.cases)
    if min(pool.counts.min(), pool.n_unlabelled) < MIN_LABELS_PER_CLASS:
        return float("nan")
    ranks = scipy.stats.rankdata(features[free.cases], axis=0) / pool.n_cases
    ranks = ranks[:, np.ptp(ranks, axis=0) > 0]
    if not ranks.size:
        return float("nan")
    functions = np.hstack([g, ranks])
    blocks = patient_blocks(pool.patients, rng)
    # Per block: the functions' sums over its labelled cases of each class, and over all its cases, each
    # weighted by its stratum's rate.
    labelled = np.stack([sum_by(blocks, functions * member[:, None]) for member in pool.one_hot.T], axis=2)
    everyone = sum_by(blocks, functions * free.rates[:, None])
    times = resample_counts(len(everyone), N_RESAMPLES, rng)

    k = pool.n_classes
    sums = np.tensordot(times, labelled, 1)
    inverse = np.linalg.pinv(sums[:, :k])
    weights = inverse @ (times @ everyone[:, :k])[..., None]
    imbalance = np.tensordot(weights[..., 0], labelled, (1, 2)) - everyone
    # What is left of the features' imbalance once the error in the weights is allowed for.
    left = imbalance[..., k:] - imbalance[..., :k] @ (sums[:, k:] @ inverse).mT
    gap = (times[:, None] @ left)[:, 0]
    left -= gap[:, None] / len(everyone)
    precision = np.linalg.pinv((left * times[..., None]).mT @ left, rcond=1e-9, hermitian=True)
    # A resample is judged against the observed gap, which is its truth.
    gap[1:] -= gap[0]
    statistics = np.einsum("bi,bij,bj->b", gap, precision, gap)
    return _tail(statistics[1:], statistics[0])


def patient_blocks(patients: NDArray, rng: np.random.Generator) -> NDArray:
    """Return each case's block, numbered from zero. A patient's cases share one."""
    numbers = np.unique(patients, return_inverse=True)[1]
    return rng.permutation(numbers.max() + 1)[numbers] % MAX_BLOCKS


def resample_counts(n_blocks: int, n_resamples: int, rng: np.random.Generator) -> NDArray:
    """Return how often each block appears in the sample itself, and then in each bootstrap resample.

    The shape is (1 + n_resamples, n_blocks).
    """
    return np.vstack([np.ones(n_blocks), rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), n_resamples)])


def _tail(resampled: NDArray, observed: float) -> float:
    return float((1 + (resampled >= observed).sum()) / (1 + len(resampled)))
