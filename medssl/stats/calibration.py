"""Calibration of out-of-fold logits by the observed likelihood (Sportisse et al., ICML 2023)."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax, logit, softmax

from medssl.stats.pool import Pool

# A wide normal prior on the slope of standardised logits keeps it finite when the labels separate perfectly.
SLOPE_PRIOR_SD = 8.0
MAX_LOG_ODDS = 12.0


@dataclass(frozen=True)
class Calibration:
    """The map p(·|x) = softmax(slope · logits + offsets)."""

    slope: float
    offsets: NDArray

    def probabilities(self, logits: NDArray) -> NDArray:
        """Return the calibrated probabilities of logits of shape (n_cases, K)."""
        return softmax(self.slope * logits.astype(float) + self.offsets, axis=1)

    @classmethod
    def fitted_to(cls, memberships: NDArray, logits: NDArray) -> "Calibration":
        """Return the calibration that best predicts each case's label, or its probabilities where it has none.

        >>> logits = np.array([[0.0, 1.0], [2.0, 0.0], [0.0, 0.0]])
        >>> round(Calibration.fitted_to(softmax(0.5 * logits, axis=1), logits).slope, 2)
        0.5
        """
        standard, centre, scale = _standardised(logits)
        scores = _by_class(standard)
        targets = _by_class(memberships)

        def cost(parameters: NDArray) -> tuple[float, NDArray]:
            slope = parameters[0]
            log_p = log_softmax(slope * scores + parameters[1:, None], axis=0)
            errors = np.exp(log_p) - targets
            value = (slope / SLOPE_PRIOR_SD) ** 2 / 2 - (targets * log_p).sum()
            gradient = np.r_[slope / SLOPE_PRIOR_SD**2 + (errors * scores).sum(), errors.sum(axis=1)]
            return value / len(logits), gradient / len(logits)

        bounds = [(0, None), *[(None, None)] * len(scores)]
        start = np.r_[1, np.zeros(len(scores))]
        best = scipy.optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        fitted = cls(float(best[0] / scale), best[1:] - best[0] / scale * centre)
        return fitted.shifted_to(memberships.mean(axis=0), logits)

    def shifted_to(self, prevalence: NDArray, logits: NDArray) -> "Calibration":
        """Keep the slope and move the offsets until the mean prediction over `logits` is `prevalence`.

        >>> logits = np.array([[0.0, 1.0], [2.0, 0.0]])
        >>> shifted = Calibration(1.0, np.zeros(2)).shifted_to(np.array([0.9, 0.1]), logits)
        >>> shifted.probabilities(logits).mean(axis=0).round(4).tolist()
        [0.9, 0.1]
        """
        scores = _by_class(self.slope * logits)

        # Convex, and its gradient is the gap between the mean prediction and the prevalence.
        def potential(offsets: NDArray) -> tuple[float, NDArray]:
            log_p = log_softmax(scores + offsets[:, None], axis=0)
            normaliser = scores[0] + offsets[0] - log_p[0]
            return normaliser.mean() - prevalence @ offsets, np.exp(log_p).mean(axis=1) - prevalence

        best = scipy.optimize.minimize(potential, self.offsets, jac=True, method="BFGS", options={"gtol": 1e-7})
        return Calibration(self.slope, best.x)


@dataclass(frozen=True)
class LikelihoodFit:
    """A maximum of the observed likelihood. `phi` has shape (K,)."""

    calibration: Calibration
    phi: NDArray
    log_likelihood: float
    converged: bool


def fit_shared_phi(logits: NDArray, pool: Pool) -> LikelihoodFit:
    """Fit with one chance of a label for every class, which calibrates on the labelled cases alone."""
    rate = np.full(pool.n_classes, pool.labelled.mean())
    start = Calibration(0.0, np.log(pool.counts))
    return _maximise(logits, pool, start, rate, ties=None)


def fit_free_phi(logits: NDArray, pool: Pool, shared: LikelihoodFit) -> LikelihoodFit:
    """Fit the slope, the offsets and one φ per class. It starts from `shared`, so is never less likely."""
    return _maximise(logits, pool, shared.calibration, shared.phi, ties=np.arange(pool.n_classes))


def fit_unbiased(logits: NDArray, pool: Pool, shared: LikelihoodFit) -> LikelihoodFit:
    """Fit with one φ for the real classes. Readers may flag junk more or less often without being biased."""
    if not pool.has_extra_class:
        return shared
    ties = np.arange(pool.n_classes) // pool.n_real_classes
    return _maximise(logits, pool, shared.calibration, shared.phi, ties=ties)


def if_unlabelled(probabilities: NDArray, phi: NDArray) -> NDArray:
    """Return p(·|x, r = 0) ∝ p(·|x)(1 − φ), the probabilities of cases that are known to be unlabelled.

    >>> if_unlabelled(np.array([[0.5, 0.5]]), np.array([0.1, 0.7])).round(2).tolist()
    [[0.75, 0.25]]
    """
    weighted = probabilities * (1 - phi) + 1e-12
    return weighted / weighted.sum(axis=1, keepdims=True)


def tilted(probabilities: NDArray, offsets: NDArray) -> NDArray:
    """Multiply the odds of the classes (last axis) by exp(offsets).

    >>> tilted(np.array([0.5, 0.5]), np.log([1, 3])).round(2).tolist()
    [0.25, 0.75]
    """
    return softmax(np.log(probabilities + 1e-300) + offsets, axis=-1)


def _standardised(logits: NDArray) -> tuple[NDArray, NDArray, float]:
    """Return the logits centred and scaled, with the centre, shape (K,), and the scale that were used."""
    centred = logits - logits.mean(axis=1, keepdims=True)
    centre = centred.mean(axis=0)
    scale = max(float((centred - centre).std()), 1e-9)
    return (centred - centre) / scale, centre, scale


def _by_class(values: NDArray) -> NDArray:
    """Return shape (n_classes, n_cases): NumPy reduces over a short first axis many times faster than a last."""
    return np.ascontiguousarray(values.T, dtype=float)


def _maximise(logits: NDArray, pool: Pool, start: Calibration, phi: NDArray, *, ties: NDArray | None) -> LikelihoodFit:
    """Maximise Σ_labelled log p(y|x) φ_y + Σ_unlabelled log Σ_k p(k|x)(1 − φ_k).

    Args:
        ties: Classes with the same number here share one φ. With None, `phi` stays as it is given.
    """
    standard, centre, scale = _standardised(logits)
    seen = _by_class(standard[pool.labelled])
    unseen = _by_class(standard[~pool.labelled])
    truth = _by_class(pool.one_hot[pool.labelled])
    n_labelled = pool.counts.sum()
    k = pool.n_classes
    tied = np.eye(k)[np.zeros(k, int) if ties is None else ties]

    # Parameters: the slope, the offsets among labelled cases (b + log φ), and the log-odds of φ. In these
    # terms the labels fix the first two whatever φ is, which keeps the search well conditioned.
    def cost(parameters: NDArray) -> tuple[float, NDArray]:
        slope = parameters[0]
        offsets = parameters[1 : k + 1]
        log_odds = tied @ parameters[k + 1 :]
        log_phi = log_expit(log_odds)
        phi = expit(log_odds)
        shift = (offsets - log_phi)[:, None]
        log_p = log_softmax(slope * seen + shift, axis=0)
        p_unseen = softmax(slope * unseen + shift, axis=0)
        missed = (1 - phi) @ p_unseen
        posterior = p_unseen * (1 - phi)[:, None] / missed
        value = (truth * log_p).sum() + pool.counts @ log_phi + np.log(missed).sum()
        error_seen = truth - np.exp(log_p)
        error_unseen = posterior - p_unseen
        d_slope = (error_seen * seen).sum() + (error_unseen * unseen).sum() - slope / SLOPE_PRIOR_SD**2
        d_offsets = error_seen.sum(axis=1) + error_unseen.sum(axis=1)
        d_odds = (pool.counts - d_offsets) * (1 - phi) - posterior.sum(axis=1) * phi
        value -= (slope / SLOPE_PRIOR_SD) ** 2 / 2
        return -value / n_labelled, -np.r_[d_slope, d_offsets, d_odds @ tied] / n_labelled

    log_odds = logit(phi).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    odds_bounds = [(value, value) if ties is None else (-MAX_LOG_ODDS, MAX_LOG_ODDS) for value in log_odds]
    best = scipy.optimize.minimize(
        cost,
        np.r_[start.slope * scale, start.offsets + start.slope * centre + log_expit(log_odds), log_odds],
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None), *[(None, None)] * k, *odds_bounds],
        options={"ftol": 1e-12, "gtol": 1e-6, "maxiter": 1000, "maxcor": 30},
    )
    slope = best.x[0] / scale
    offsets = best.x[1 : k + 1]
    log_odds = tied @ best.x[k + 1 :]
    calibration = Calibration(float(slope), offsets - log_expit(log_odds) - slope * centre)
    return LikelihoodFit(calibration, expit(log_odds), float(-best.fun * n_labelled), converged=bool(best.success))
