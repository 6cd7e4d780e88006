"""How good the predictions are on the whole pool, and not only on the cases that happened to get a label."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.completion import Completion
from medssl.stats.estimate import interval
from medssl.stats.pool import Pool, sum_by
from medssl.stats.selection.sensitivity import Curve

N_RESAMPLES = 300
RESAMPLES_AT_A_TIME = 50
# An interval is resampled from the patients of at most about this many labelled cases, and as many unlabelled.
MAX_RESAMPLED = 2000
MAX_OFFSET = 4.0
N_BINS = 6
ROC_POINTS = 200

Figures = dict[str, NDArray]


def scores(probabilities: NDArray, masses: NDArray) -> Figures:
    """Return the quality figures, once for each version of the truth.

    AUC, sensitivity, specificity and PPV are each class against the rest, averaged over the classes. With two
    classes they are those of the second. A case counts as predicted to be of its most probable class.

    Args:
        masses: How much of each class every case is, shape (n_versions, n_cases, K). A known label is one-hot.

    >>> p = np.array([[0.9, 0.1], [0.4, 0.6], [0.5, 0.5], [0.2, 0.8]])
    >>> scores(p, np.eye(2)[None, [0, 0, 1, 1]])["auc"].tolist()
    [0.75]
    """
    masses = masses / masses.sum(axis=(1, 2), keepdims=True)
    sizes = masses.sum(axis=2)
    n_classes = probabilities.shape[1]
    called = np.eye(n_classes, dtype=bool)[probabilities.argmax(axis=1)]
    judged = range(1 if n_classes == 2 else 0, n_classes)
    by_class = [rates(called[:, k], masses[..., k], sizes) for k in judged]
    squared_errors = ((probabilities[:, None] - np.eye(n_classes))[..., judged] ** 2).sum(axis=2)
    figures = {
        "auc": np.mean([_auc(probabilities[:, k], masses[..., k], sizes) for k in judged], axis=0),
        "log_loss": np.tensordot(masses, -np.log(probabilities.clip(1e-15))).clip(0),
        "brier": np.tensordot(masses, squared_errors).clip(0),
        "accuracy": np.tensordot(masses, called).clip(0, 1),
    }
    # A class that is never predicted has no predictive value, which counts as zero.
    for name in ("sensitivity", "specificity", "ppv"):
        figures[name] = np.nan_to_num([each[name] for each in by_class]).mean(axis=0)
    return figures


def rates(called: NDArray, positive: NDArray, sizes: NDArray) -> Figures:
    """Return the sensitivity, specificity and predictive values of a call. NaN where one is undefined.

    Args:
        positive, sizes: How much of each case is of the class, and how much of it there is, shape (n_versions, n).
    """
    negative = sizes - positive
    found, missed = ((positive @ side).clip(0) for side in (called, ~called))
    false_alarms, passed = ((negative @ side).clip(0) for side in (called, ~called))
    with np.errstate(invalid="ignore"):
        return {
            "sensitivity": found / (found + missed),
            "specificity": passed / (passed + false_alarms),
            "ppv": found / (found + false_alarms),
            "npv": passed / (passed + missed),
        }


@dataclass(frozen=True)
class Evaluation:
    """A judge of the real classes' probabilities against a completed pool.

    Attributes:
        prevalence_interval: Shape (n_real_classes, 2). Every figure's interval carries this doubt too.
    """

    completion: Completion
    prevalence_interval: NDArray

    def quality(self, probabilities: NDArray) -> Figures:
        """Return each of `scores` as (estimate, low, high)."""
        return self._resampled(lambda rows, masses: scores(probabilities[rows], masses), probabilities.argmax(axis=1))

    def at_threshold(self, k: int, called: NDArray) -> Figures:
        """Return each of `rates` as (estimate, low, high), for calling the marked cases class `k`."""
        return self._resampled(lambda rows, masses: rates(called[rows], masses[..., k], masses.sum(axis=2)), called)

    def roc(self, k: int, probability: NDArray) -> NDArray:
        """Return (false positive rate, sensitivity, threshold) at up to ROC_POINTS thresholds, shape (n, 3)."""
        # Imported here, because it is slow to load and most pages draw no such curve.
        from sklearn.metrics import roc_curve

        masses = self._real(self.completion.masses(np.zeros(self.completion.pool.n_classes)))
        # Each case enters twice, as a positive and as a negative, weighted by how much of each it is.
        weights = np.r_[masses[:, k], masses.sum(axis=1) - masses[:, k]]
        truth = np.repeat([True, False], len(masses))
        *axes, thresholds = roc_curve(truth, np.tile(probability, 2), sample_weight=weights, drop_intermediate=False)
        # The corrections can be negative, and a curve cannot turn back.
        points = np.column_stack([*np.maximum.accumulate(axes, axis=1), thresholds]).clip(0, 1)
        return points[np.unique(np.r_[0, np.linspace(1, len(points) - 1, ROC_POINTS).astype(int)])]

    def _real(self, masses: NDArray) -> NDArray:
        return masses[..., : self.completion.pool.n_real_classes]

    def _resampled(self, figures_of: Callable[[NDArray, NDArray], Figures], calls: NDArray) -> Figures:
        """Run a Bayesian bootstrap of patients, in which the prevalence also varies over its interval."""
        pool = self.completion.pool
        rng = np.random.default_rng(0)
        as_fitted = np.zeros((1, pool.n_classes))
        point = figures_of(np.arange(pool.n_cases), self._real(self.completion.masses(as_fitted)))
        rows, sizes = _thinned(pool, rng)
        part = self.completion.take(rows)
        centre = figures_of(rows, self._real(part.masses(as_fitted)) * sizes[:, None])
        drawn = [figures_of(rows, masses) for masses in self._draws(part, sizes, calls[rows], rng)]
        found = {}
        for name, (estimate,) in point.items():
            values = np.concatenate([each[name] for each in drawn]) + estimate - centre[name]
            values = values[np.isfinite(values)].clip(0, np.inf if name in ("log_loss", "brier") else 1)
            found[name] = np.r_[estimate, interval(values, estimate) if len(values) else (np.nan, np.nan)]
        return found

    def _draws(self, part: Completion, sizes: NDArray, calls: NDArray, rng: np.random.Generator) -> Iterator[NDArray]:
        pool = part.pool
        patients = np.unique(pool.patients, return_inverse=True)[1]
        one_case = self._real(sizes * part.weights @ pool.one_hot / np.maximum(pool.counts, 1))
        doubting = np.arange(0, RESAMPLES_AT_A_TIME, 2)
        for offsets in np.split(self._offsets(rng), N_RESAMPLES // RESAMPLES_AT_A_TIME):
            times = rng.exponential(size=(len(offsets), patients.max() + 1))[:, patients] * sizes
            masses = self._real(part.masses(offsets)) * times[..., None]
            # Jeffreys's half a case in each cell of the confusion table, or a sample without one miss would claim
            # certainty. It lowers every figure, so it joins only the half of the draws that set the lower limit.
            for call in np.unique(calls):
                unseen = rng.gamma(0.5 / (len(one_case) - 1), size=(len(doubting), len(one_case))) * one_case
                masses[doubting, rng.choice(np.flatnonzero(calls == call), len(doubting))] += unseen
            yield masses

    def _offsets(self, rng: np.random.Generator) -> NDArray:
        """Draw offsets that each move one class's prevalence, so that 95% stay within its interval."""
        pool = self.completion.pool
        offsets = np.zeros((N_RESAMPLES, pool.n_classes))
        for k, ends in enumerate(self.prevalence_interval if pool.n_unlabelled else ()):
            # At the bounds of what is possible the curve is flat, and the offsets would be infinite.
            curve = Curve.of(k, self.completion.imputed, pool)
            down, up = -curve.log_odds_ratio_for(ends).clip(-MAX_OFFSET, MAX_OFFSET)
            errors = rng.normal(size=N_RESAMPLES)[k :: pool.n_real_classes] / scipy.special.ndtri(0.975)
            offsets[k :: pool.n_real_classes, k] = np.abs(errors) * np.where(errors < 0, down, up)
        return offsets


def effective_size(weights: NDArray) -> float:
    """Return Kish's effective size: that of a random sample as precise as this weighted one.

    >>> effective_size(np.array([3.0, 3.0, 0.0])), effective_size(np.array([1.0, 3.0]))
    (2.0, 1.6)
    """
    return float(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True)
class ReliabilityBin:
    """One point of a calibration plot: the mean prediction, and the observed rate with its interval."""

    predicted: float
    observed: float
    low: float
    high: float
    n_labelled: int


def reliability(probability: NDArray, k: int, pool: Pool, weights: NDArray) -> list[ReliabilityBin]:
    """Return the pool's rate of class `k` against its predicted `probability`, in bins of equal width."""
    predicted = probability[pool.labelled]
    weights = weights[pool.labelled]
    positive = pool.labels[pool.labelled] == k
    bins = np.minimum((predicted * N_BINS).astype(int), N_BINS - 1)
    points = []
    for inside in (bins == number for number in np.unique(bins)):
        # The interval is for the plain proportion of labels; the weights then multiply its odds.
        sides = (side & inside if (side & inside).any() else side for side in (positive, ~positive))
        mean_weights = [weights[side].mean() for side in sides]
        plain = scipy.stats.binomtest(int(positive[inside].sum()), int(inside.sum()))
        rates = np.array([plain.statistic, *plain.proportion_ci(method="wilson")])
        observed, low, high = (rates / (rates + (1 - rates) * mean_weights[1] / mean_weights[0])).tolist()
        centre = float(np.average(predicted[inside], weights=weights[inside]))
        points.append(ReliabilityBin(centre, observed, low, high, int(inside.sum())))
    return points


def _thinned(pool: Pool, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Return the rows to resample, and their sampling weights. Only the commonest labels lose any."""
    groups = pool.labels + 1
    most = np.r_[MAX_RESAMPLED, np.full(pool.n_classes, MAX_RESAMPLED / pool.n_classes)]
    chances = np.minimum(most / np.maximum(np.bincount(groups, minlength=len(most)), 1), 1)[groups]
    rows = np.flatnonzero(rng.random(pool.patients.max() + 1)[pool.patients] < chances)
    return rows, 1 / chances[rows]


def _auc(score: NDArray, positive: NDArray, sizes: NDArray) -> NDArray:
    """Return the AUC for every version of the masses, from one sort."""
    level = np.unique(score, return_inverse=True)[1]
    cases = sum_by(level, positive.T)
    controls = sum_by(level, (sizes - positive).T)
    beaten = controls.cumsum(axis=0) - controls / 2
    return ((cases * beaten).sum(axis=0) / (cases.sum(axis=0) * controls.sum(axis=0))).clip(0, 1)
