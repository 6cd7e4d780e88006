"""The two small models that are fitted to the labelled cases: a ridge regression, and a weighting of opinions."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import log_softmax

# The prior's standard deviations of a logit, of which cross-validation chooses one.
LOGIT_SDS = (0.1, 0.3, 1.0, 2.0, 4.0)
# It keeps an intercept finite where a part of the labels lacks a class.
INTERCEPT_SD = 5.0
WEIGHT_SD = 0.2
# Noise gains this much over knowing nothing about once in a hundred times.
MIN_LOG_LIKELIHOOD = 3.0


@dataclass(frozen=True)
class FoldRegressions:
    """A multinomial ridge regression for each fold, fitted and tuned on the other folds alone.

    Attributes:
        coefficients: Shape (n_folds, n_numbers, n_classes). The intercepts are left out.
        inner: For each fold, the other folds' logits, from regressions that saw neither fold. Shape
            (n_folds, n_labelled, n_classes).
    """

    coefficients: NDArray
    inner: NDArray

    @classmethod
    def fit(cls, x: NDArray, one_hot: NDArray, folds: NDArray, n_folds: int) -> "FoldRegressions":
        """Fit to the labelled cases, whose numbers `x` have shape (n_labelled, n_numbers)."""
        sds = np.array(LOGIT_SDS) / np.sqrt(max(x.var(axis=0).sum(), 1))
        inner = np.zeros((n_folds, len(sds), *one_hot.shape))
        losses = np.zeros((n_folds, len(sds)))
        for pair in combinations(range(n_folds), 2):
            rest = ~np.isin(folds, pair)
            fitted = None
            for place, sd in enumerate(sds):
                fitted = ridge(x[rest], one_hot[rest], sd, fitted)
                for outer, scored in (pair, pair[::-1]):
                    rows = folds == scored
                    logits = inner[outer, place, rows] = x[rows] @ fitted[1:]
                    losses[outer, place] -= (one_hot[rows] * log_softmax(logits + fitted[0], axis=1)).sum()
        best = losses.argmin(axis=1)
        final = [ridge(x[folds != fold], one_hot[folds != fold], sds[best[fold]])[1:] for fold in range(n_folds)]
        return cls(np.stack(final), inner[np.arange(n_folds), best])


def ridge(x: NDArray, one_hot: NDArray, sd: float, start: NDArray | None = None) -> NDArray:
    """Return the intercepts and then the coefficients, shape (1 + n_numbers, n_classes), under a normal prior.

    >>> ridge(np.array([[-1.0], [1.0]]), np.eye(2), sd=1.0)[1].round(2).tolist()
    [-0.52, 0.52]
    """
    design = np.column_stack([np.ones(len(x)), x])
    precisions = np.r_[INTERCEPT_SD, np.full(x.shape[1], sd)][:, None] ** -2.0
    # In these units the cost curves about equally in every direction, which the search needs.
    units = (precisions + (design**2).sum(axis=0)[:, None] / 4) ** -0.5
    shape = (design.shape[1], one_hot.shape[1])

    def cost(flat: NDArray) -> tuple[float, NDArray]:
        coefficients = flat.reshape(shape) * units
        log_p = log_softmax(design @ coefficients, axis=1)
        gradient = design.T @ (np.exp(log_p) - one_hot) + precisions * coefficients
        return (precisions * coefficients**2).sum() / 2 - (one_hot * log_p).sum(), (gradient * units).ravel()

    first = np.zeros(shape) if start is None else start / units
    best = scipy.optimize.minimize(cost, first.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return np.asarray(best.x.reshape(shape) * units)


def weigh(opinions: NDArray, one_hot: NDArray) -> tuple[NDArray, NDArray]:
    """Return a weight for each opinion, none of them negative, and an intercept for each class.

    Each opinion is first calibrated alone, and is silenced unless it clearly knows something. A few labels cannot
    say which of two good opinions is the better, so the prior then favours about their mean.

    Args:
        opinions: Out-of-fold logits, shape (n_opinions, n_labelled, n_classes). The first is the image's, which is
            never silenced.
    """
    centres = opinions.mean(axis=1, keepdims=True)
    centred = opinions - centres
    centred -= centred.mean(axis=2, keepdims=True)
    spreads = np.maximum(centred.std(axis=(1, 2)), 1e-9)
    standard = centred / spreads[:, None, None]
    alone = [_mix(each[None], one_hot, 0.0, INTERCEPT_SD) for each in standard]
    gains = _mix(standard[:0], one_hot, 0.0, INTERCEPT_SD).cost - np.array([each.cost for each in alone])
    evidence = np.sqrt(np.maximum(gains - MIN_LOG_LIKELIHOOD, 0))
    evidence[0] += 1e-6
    slopes = np.array([each.weights[0] + 1e-6 for each in alone]) * (evidence > 0)
    mixed = _mix(standard * slopes[:, None, None], one_hot, evidence / evidence.sum(), WEIGHT_SD)
    weights = mixed.weights * slopes / spreads
    return weights, mixed.intercepts - weights @ centres[:, 0]


@dataclass(frozen=True)
class _Mixture:
    weights: NDArray
    intercepts: NDArray
    cost: float


def _mix(opinions: NDArray, one_hot: NDArray, mean: NDArray | float, sd: float) -> _Mixture:
    n_opinions, _, n_classes = opinions.shape
    means = np.r_[np.zeros(n_opinions) + mean, np.zeros(n_classes)]
    precisions = np.r_[np.full(n_opinions, sd), np.full(n_classes, INTERCEPT_SD)] ** -2.0

    def cost(parameters: NDArray) -> tuple[float, NDArray]:
        log_p = log_softmax(np.tensordot(parameters[:n_opinions], opinions, 1) + parameters[n_opinions:], axis=1)
        errors = np.exp(log_p) - one_hot
        gradient = np.r_[np.tensordot(opinions, errors), errors.sum(axis=0)] + precisions * (parameters - means)
        return precisions @ (parameters - means) ** 2 / 2 - (one_hot * log_p).sum(), gradient

    bounds = [(0, None)] * n_opinions + [(None, None)] * n_classes
    best = scipy.optimize.minimize(cost, means, jac=True, method="L-BFGS-B", bounds=bounds)
    return _Mixture(best.x[:n_opinions], best.x[n_opinions:], best.fun)
