"""How good the predictions are on the whole pool, judged from the labelled cases weighted by 1/propensity."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.estimate import interval
from medssl.stats.pool import Pool, sum_by
from medssl.stats.selection_tests import patient_blocks, resample_counts

N_RESAMPLES = 300
N_BINS = 6


def scores(probabilities: NDArray, labels: NDArray, weights: NDArray) -> dict[str, NDArray]:
    """Quality figures of fully labelled cases, once for each row of `weights`, shape (n_rows, n_cases).

    AUC, sensitivity and PPV are each class against the rest, averaged over the classes. With two classes
    they are those of the second. A case counts as predicted to be of its most probable class.

    >>> p = np.array([[0.9, 0.1], [0.4, 0.6], [0.5, 0.5], [0.2, 0.8]])
    >>> scores(p, np.array([0, 0, 1, 1]), np.ones((1, 4)))["auc"].tolist()
    [0.75]
    """
    weights = weights / weights.sum(axis=1, keepdims=True)
    classes = np.arange(probabilities.shape[1])
    truth, called = labels[:, None] == classes, probabilities.argmax(axis=1)[:, None] == classes
    judged = classes[1:] if len(classes) == 2 else classes
    hits = weights @ (truth & called)
    return {
        "auc": np.mean([_auc(probabilities[:, k], truth[:, k], weights) for k in judged], axis=0),
        "log_loss": weights @ -np.log(probabilities[truth].clip(1e-15)),
        "brier": weights @ ((probabilities - truth)[:, judged] ** 2).sum(axis=1),
        "accuracy": hits.sum(axis=1),
        "sensitivity": (hits / (weights @ truth + 1e-300))[:, judged].mean(axis=1),
        "ppv": (hits / (weights @ called + 1e-300))[:, judged].mean(axis=1),
    }


def label_weights(pool: Pool, fraction: NDArray, shares: NDArray, round_chances: NDArray | float = 0.0) -> NDArray:
    """How many of the pool's cases each labelled one stands for, and zero for the others.

    That is 1 / (φ_y + (1 − φ_y) π), scaled so that each class adds up to its share.

    Args:
        fraction: Of each class that readers chose to label.
    """
    chosen = fraction[pool.labels]
    weights = pool.labelled / (chosen + (1 - chosen) * round_chances)
    return np.asarray(weights * (pool.n_cases * shares / (weights @ pool.one_hot))[pool.labels])


def effective_size(weights: NDArray) -> float:
    """Kish's: the size of a random sample that is as precise as this weighted one.

    >>> effective_size(np.array([3.0, 3.0, 0.0])), effective_size(np.array([1.0, 3.0]))
    (2.0, 1.6)
    """
    return float(weights.sum() ** 2 / (weights @ weights))


def pool_quality(probabilities: NDArray, pool: Pool, weights: NDArray, *, seed: int = 0) -> dict[str, NDArray]:
    """Each of `scores` as (estimate, low, high), from a bootstrap of patients that takes the shares as given."""
    rng = np.random.default_rng(seed)
    labels, member = pool.labels[pool.labelled], pool.one_hot[pool.labelled]
    blocks = patient_blocks(pool.patients[pool.labelled], rng)
    times = np.vstack([np.ones(len(labels)), resample_counts(blocks.max() + 1, N_RESAMPLES, rng)[:, blocks]])
    times = times[(times @ member).all(axis=1)] * weights[pool.labelled]
    shares = weights @ pool.one_hot
    figures = scores(probabilities[pool.labelled], labels, times * (shares / (times @ member))[:, labels])
    return {name: np.r_[values[0], interval(values, values[0])] for name, values in figures.items()}


@dataclass(frozen=True)
class ReliabilityBin:
    predicted: float
    observed: float
    low: float
    high: float
    n_labelled: int


def reliability(probability: NDArray, k: int, pool: Pool, weights: NDArray) -> list[ReliabilityBin]:
    """The pool's rate of class `k` against its predicted `probability`, in bins of equal width."""
    labels, predicted = pool.labels[pool.labelled], probability[pool.labelled]
    weights, positive = weights[pool.labelled], labels == k
    bins = np.minimum((predicted * N_BINS).astype(int), N_BINS - 1)
    points = []
    for inside in (bins == number for number in np.unique(bins)):
        # The interval is for the plain proportion of labels; the weights then multiply its odds.
        mean_weights = [
            weights[side & inside].mean() if (side & inside).any() else weights[side].mean()
            for side in (positive, ~positive)
        ]
        plain = scipy.stats.binomtest(int(positive[inside].sum()), int(inside.sum()))
        rates = np.array([plain.statistic, *plain.proportion_ci(method="wilson")])
        observed, low, high = (rates / (rates + (1 - rates) * mean_weights[1] / mean_weights[0])).tolist()
        centre = float(np.average(predicted[inside], weights=weights[inside]))
        points.append(ReliabilityBin(centre, observed, low, high, int(inside.sum())))
    return points


def _auc(score: NDArray, positive: NDArray, weights: NDArray) -> NDArray:
    """The weighted AUC for every row of `weights`, from one sort."""
    level = np.unique(score, return_inverse=True)[1]
    cases, controls = sum_by(level, (weights * positive).T), sum_by(level, (weights * ~positive).T)
    beaten = controls.cumsum(axis=0) - controls / 2
    return np.asarray((cases * beaten).sum(axis=0) / (cases.sum(axis=0) * controls.sum(axis=0)))
