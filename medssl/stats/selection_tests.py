"""Two tests of how cases came to be labelled, both calibrated by resampling patients."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from medssl.stats.calibration import LikelihoodFit
from medssl.stats.pool import Pool, sum_by

N_MULTIPLIER_DRAWS = 19_999
N_RESAMPLES = 999
# Patients are resampled in at most this many random blocks, so that the cost does not grow with the pool.
MAX_BLOCKS = 300


def informative_p(
    logits: NDArray, pool: Pool, unbiased: LikelihoodFit, free: LikelihoodFit, rng: np.random.Generator
) -> float:
    """The likelihood-ratio test of one φ for all real classes against one for each.

    Its χ² reference holds only for independent cases. Here each patient's efficient score is resampled with
    a normal multiplier, which is the same as drawing their sum from the scores' covariance.
    """
    probabilities = unbiased.calibration.probabilities(logits)
    # The directions that the null model already fits: the overall rate, and the extra class's own.
    fitted = np.column_stack([np.ones(pool.n_cases), probabilities[:, pool.n_real_classes :]])
    tested = probabilities[:, 1 : pool.n_real_classes]
    centred = tested - fitted @ np.linalg.lstsq(fitted, tested)[0]
    rate = probabilities @ unbiased.phi
    scores = pool.by_patient(centred * (pool.labelled - rate)[:, None])
    information = (centred.T * rate * (1 - rate)) @ centred
    totals = rng.multivariate_normal(np.zeros(len(information)), scores.T @ scores, N_MULTIPLIER_DRAWS)
    resampled = ((totals @ np.linalg.pinv(information, hermitian=True)) * totals).sum(axis=1)
    return _tail(resampled, 2 * (free.log_likelihood - unbiased.log_likelihood))


def self_masked_p(g: NDArray, features: NDArray, pool: Pool, rng: np.random.Generator) -> float:
    """Hansen's over-identification test: do the weights 1/φ that balance g also balance `features`?

    Args:
        g: The functions that fix φ, one per class, shape (n_cases, K).
        features: Further descriptions of each case, shape (n_cases, n_features). Only their ranks count.
    """
    ranks = stats.rankdata(features, axis=0) / pool.n_cases
    ranks = ranks[:, np.ptp(ranks, axis=0) > 0]
    if not ranks.size:
        return float("nan")
    functions = np.hstack([g, ranks])
    blocks = patient_blocks(pool.patients, rng)
    # Per block: the functions' sums over its labelled cases of each class, and over all its cases.
    labelled = np.stack([sum_by(blocks, functions * member[:, None]) for member in pool.one_hot.T], axis=2)
    everyone = sum_by(blocks, functions)
    times = np.vstack([np.ones(len(everyone)), resample_counts(len(everyone), N_RESAMPLES, rng)])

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
    """Each case's block, numbered from zero. A patient's cases share one."""
    numbers = np.unique(patients, return_inverse=True)[1]
    return np.asarray(rng.permutation(numbers.max() + 1)[numbers] % MAX_BLOCKS)


def resample_counts(n_blocks: int, n_resamples: int, rng: np.random.Generator) -> NDArray:
    """How often each block appears in each bootstrap resample, shape (n_resamples, n_blocks)."""
    return rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), n_resamples).astype(float)


def _tail(resampled: NDArray, observed: float) -> float:
    return float((1 + (resampled >= observed).sum()) / (1 + len(resampled)))
