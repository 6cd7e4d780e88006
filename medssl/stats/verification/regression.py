"""Penalised logistic regression, and the choice of the variables that bear on verification or on the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.verification.variables import Regressors, Variable

# A working model is fitted to at most this many cases. Its errors are then corrected on all of them.
MAX_FITTED = 12_000
MAX_ITERATIONS = 50
TOLERANCE = 1e-7
# A variable that misses this level in both models can bias a figure by much less than its standard error.
RELEVANT_P = 0.005


@dataclass(frozen=True)
class LogisticFit:
    """The coefficients of a logistic regression, and the inverse of its penalised information."""

    coefficients: NDArray
    covariance: NDArray


def fit_logistic(matrix: NDArray, y: NDArray, precisions: NDArray, offset: NDArray | float = 0.0) -> LogisticFit:
    """Fit by Newton's method, with a normal prior about zero on each coefficient.

    Args:
        matrix: Shape (n_terms, n_cases).
        y: Any real numbers whose expectation is the probability.

    >>> fit_logistic(np.ones((1, 4)), np.array([1, 1, 1, 0]), np.zeros(1)).coefficients.round(3).tolist()
    [1.099]
    """

    def cost(coefficients: NDArray, log_odds: NDArray) -> float:
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return float(softplus.sum() - y @ log_odds + precisions @ coefficients**2 / 2)

    coefficients = np.zeros(len(matrix))
    log_odds = np.zeros(len(y)) + offset
    present_cost = cost(coefficients, log_odds)
    for _ in range(MAX_ITERATIONS):
        p = scipy.special.expit(log_odds)
        scaled = matrix * np.sqrt(p * (1 - p))
        covariance = np.linalg.inv(scaled @ scaled.T + np.diag(precisions))
        gradient = matrix @ (y - p) - precisions * coefficients
        step = covariance @ gradient
        if gradient @ step < TOLERANCE:
            return LogisticFit(coefficients + step, covariance)
        change = step @ matrix
        for length in 0.5 ** np.arange(30):
            new_cost = cost(coefficients + length * step, log_odds + length * change)
            if new_cost <= present_cost:
                break
        coefficients = coefficients + length * step
        log_odds = log_odds + length * change
        present_cost = new_cost
    return LogisticFit(coefficients, covariance)


def at_most(marked: NDArray, limit: int) -> NDArray:
    """Return the marked rows, or a fixed random sample of them if there are more than `limit`."""
    rows = np.flatnonzero(marked)
    if len(rows) <= limit:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, limit, replace=False))


def of_both_kinds(marked: NDArray, among: NDArray) -> NDArray:
    """Return a case-control sample of the rows `among`. Only a logistic regression's intercept can tell."""
    return np.r_[at_most(marked & among, MAX_FITTED // 2), at_most(~marked & among, MAX_FITTED // 2)]


def relevant(variables: Sequence[Variable], verified: NDArray, diseased: NDArray) -> list[int]:
    """Return the numbers of the variables that predict verification or the outcome, given the others.

    Keeping those of either model, and not of one, is what leaves the intervals valid after the choice.
    """
    kept = _predictors_of(diseased, verified, variables)
    if not verified.all():
        kept |= _predictors_of(verified, np.ones_like(verified), variables)
    return sorted(kept)


def _predictors_of(marked: NDArray, among: NDArray, variables: Sequence[Variable]) -> set[int]:
    """Drop the least significant variable until all are significant. One fit serves, taken as normal."""
    rows = of_both_kinds(marked, among)
    regressors = Regressors.of(variables, rows, interacting=False)
    fit = fit_logistic(regressors.matrix, marked[rows], regressors.precisions)
    coefficients = fit.coefficients
    covariance = fit.covariance
    kept = set(range(len(variables)))
    while kept:
        p_values = {}
        for number in kept:
            own = regressors.owners == number
            p_values[number] = _wald_p(coefficients[own], covariance[np.ix_(own, own)], regressors.precisions[own])
        # Of two that say the same, the later goes, in both models and whatever the rounding errors.
        _, weakest = max((round(p, 6), number) for number, p in p_values.items())
        if p_values[weakest] < RELEVANT_P:
            break
        kept.remove(weakest)
        own = regressors.owners == weakest
        gain = np.linalg.solve(covariance[np.ix_(own, own)], covariance[own]).T
        coefficients = coefficients - gain @ coefficients[own]
        covariance = covariance - gain @ covariance[own]
    return kept


def _wald_p(coefficients: NDArray, covariance: NDArray, precisions: NDArray) -> float:
    """Test that penalised coefficients are zero, with Satterthwaite's degrees of freedom."""
    # How much of each direction the data decide, from 0 to 1. The statistic is a sum of χ² with these weights.
    shares = (1 - np.linalg.eigvalsh(covariance * np.sqrt(np.outer(precisions, precisions)))).clip(1e-9)
    scale = shares @ shares / shares.sum()
    statistic = coefficients @ np.linalg.solve(covariance, coefficients)
    return float(scipy.special.chdtrc(max(shares.sum() / scale, 1), max(statistic, 0) / max(scale, 0.01)))
