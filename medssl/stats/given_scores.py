"""The scores of somebody else's model, as logits that can be calibrated."""

from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class LogitMap:
    """How some scores became logits. It is kept, so that other cases' scores can be treated alike.

    Attributes:
        unit: The score that stands for certainty, or zero where the scores are on a log scale already.
        least: The smallest fraction of that which counts.
    """

    unit: float = 0.0
    least: float = 0.0
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, scores: NDArray) -> "LogitMap":
        """Return the map that suits these scores."""
        found = cls()
        if scores.min() >= 0:
            top = float(scores.max())
            unit = 1 if top <= 1 else max(top, 100)
            # Rounding makes zeros and ones, which are put just beyond the most extreme of the other scores.
            gaps = np.r_[scores.ravel() / unit, 1 - scores.ravel() / unit]
            found = cls(unit, np.clip(gaps[gaps > 0].min() / 2, 1e-15, 0.01))
        values = found._on_log_scale(scores)
        low, centre, high = np.quantile(values, [0.05, 0.5, 0.95])
        return replace(found, centre=centre, spread=(high - low) / 3.3 or values.std() or 1.0)

    def logits(self, scores: NDArray, n_classes: int) -> NDArray:
        """Return logits of shape (n_cases, n_classes)."""
        values = self._reined_in(self._on_log_scale(scores))
        real = log_softmax(np.column_stack([np.zeros(len(values)), values]) if scores.shape[1] == 1 else values, axis=1)
        # The scores say nothing of which cases are no nodule.
        return np.column_stack([real, np.zeros((len(real), n_classes - real.shape[1]))])

    def _on_log_scale(self, scores: NDArray) -> NDArray:
        if not self.unit:
            return scores
        fractions = scores / self.unit
        is_chance = self.unit <= 100 and scores.shape[1] == 1
        return logit(fractions.clip(self.least, 1 - self.least)) if is_chance else np.log(fractions.clip(self.least))

    def _reined_in(self, values: NDArray) -> NDArray:
        deviations = (values - self.centre) / self.spread
        excess = (np.abs(deviations) - MAX_DEVIATIONS).clip(0)
        deviations -= np.sign(deviations) * (excess - np.log1p(np.log1p(excess)))
        # Scores with negative values may have any unit, and a softmax would round large ones to a tie.
        return (self.centre + deviations * self.spread) / max(self.spread / MAX_DEVIATIONS, 1)


def as_logits(scores: NDArray, pool: Pool) -> NDArray:
    """Return logits of shape (n_cases, K), from a score for each real class or one for the second of two.

    Scores from 0 to 1 are read as probabilities, those up to 100 as percentages, and other positive ones by their
    logarithms. The calibration fits a slope and offsets, so their units do not matter.

    >>> logits = as_logits(np.array([[20.0], [50.0], [80.0]]), Pool.of([0, -1, 1], None, 2))
    >>> np.exp(logits).round(2).tolist()
    [[0.8, 0.2], [0.5, 0.5], [0.2, 0.8]]
    """
    return LogitMap.of(scores).logits(scores, pool.n_classes)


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
