"""The scores of somebody else's model, as logits that can be calibrated."""

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import log_softmax, logit

from medssl.stats.calibration import fit_shared_phi
from medssl.stats.pool import Pool

# A score further out than this many standard deviations keeps its rank, but cannot bend the calibration.
MAX_DEVIATIONS = 4.0
# A model's scores on its own training cases tell the classes apart about this well, or better.
NEAR_PERFECT_AUC = 0.97
PERFECT_AUC = 0.995
# The labelled cases' scores are unusually sure if this many times as large a share of the others is unsure.
UNSURE_SHARE = 0.05
TIMES_AS_UNSURE = 3


def as_logits(scores: NDArray, pool: Pool) -> NDArray:
    """Return logits of shape (n_cases, K), from a score for each real class or one for the second of two.

    Scores from 0 to 1 are read as probabilities, those up to 100 as percentages, and other positive ones by their
    logarithms. The calibration fits a slope and offsets, so their units do not matter.

    >>> logits = as_logits(np.array([[20.0], [50.0], [80.0]]), Pool.of([0, -1, 1], None, 2))
    >>> np.exp(logits).round(2).tolist()
    [[0.8, 0.2], [0.5, 0.5], [0.2, 0.8]]
    """
    values = _reined_in(_on_log_scale(scores))
    logits = log_softmax(np.column_stack([np.zeros(len(values)), values]) if scores.shape[1] == 1 else values, axis=1)
    # The scores say nothing of which cases are no nodule.
    return np.column_stack([logits, np.zeros((len(logits), pool.n_classes - logits.shape[1]))])


def labelled_auc(score: NDArray, is_of_class: NDArray) -> tuple[float, float]:
    """Return a score's AUC for one class, and the p-value for its being lower than a half."""
    test = scipy.stats.mannwhitneyu(score[is_of_class], score[~is_of_class], alternative="less")
    return float(test.statistic / (is_of_class.sum() * (~is_of_class).sum())), float(test.pvalue)


def look_in_sample(logits: NDArray, pool: Pool) -> bool:
    """Say whether the scores are near-perfect on the labelled cases, and far less sure of the others."""
    logits = logits[pool.maybe_real, : pool.n_real_classes]
    pool = pool.real()
    seen = pool.labelled
    aucs = [labelled_auc(logits[seen, k], pool.labels[seen] == k)[0] for k in range(pool.n_classes)]
    if min(aucs) < NEAR_PERFECT_AUC or not pool.n_unlabelled:
        return min(aucs) >= PERFECT_AUC
    calibration = fit_shared_phi(logits, pool).calibration
    ranked = np.sort(calibration.slope * logits + calibration.offsets, axis=1)
    margins = ranked[:, -1] - ranked[:, -2]
    is_unsure = margins < np.quantile(margins[seen], UNSURE_SHARE)
    table = [[(side & is_unsure).sum(), (side & ~is_unsure).sum()] for side in (~seen, seen)]
    is_clear = scipy.stats.fisher_exact(table, alternative="greater").pvalue < 0.01
    return bool(is_clear and is_unsure[~seen].mean() > TIMES_AS_UNSURE * UNSURE_SHARE)


def _on_log_scale(scores: NDArray) -> NDArray:
    if scores.min() < 0:
        return scores
    top = scores.max()
    fractions = scores / (1 if top <= 1 else max(top, 100))
    is_chance = top <= 100 and scores.shape[1] == 1
    # Rounding makes zeros and ones, which are put just beyond the most extreme of the other scores.
    gaps = np.r_[fractions.ravel(), 1 - fractions.ravel()]
    least = np.clip(gaps[gaps > 0].min() / 2, 1e-15, 0.01)
    return logit(fractions.clip(least, 1 - least)) if is_chance else np.log(fractions.clip(least))


def _reined_in(values: NDArray) -> NDArray:
    low, centre, high = np.quantile(values, [0.05, 0.5, 0.95])
    spread = (high - low) / 3.3 or values.std() or 1.0
    deviations = (values - centre) / spread
    excess = (np.abs(deviations) - MAX_DEVIATIONS).clip(0)
    deviations -= np.sign(deviations) * (excess - np.log1p(np.log1p(excess)))
    # Scores with negative values may have any unit, and a softmax would round large ones to a tie.
    return (centre + deviations * spread) / max(spread / MAX_DEVIATIONS, 1)
