"""How many of some unlabelled cases each class has: if only looks mattered, if both did, and whichever did."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import tilted
from medssl.stats.design.samples import coin_variance
from medssl.stats.moments import N_DRAWS, HiddenCounts, Moments, feasible, normal_draws, t_factors
from medssl.stats.pool import Pool, design_effect, sum_by
from medssl.stats.selection.joint_model import Prediction, Predictors, Priors, fit_selection

CLASS_SD = 3.0
BY_LOOKS = Priors(by_covariates=0.5, by_score=1.0, by_steps=0.2)
# The score's own effect can hardly be told from the class's, so this model stays unsure however large the pool is.
BY_ANYTHING = Priors(by_class=CLASS_SD, by_covariates=0.5, by_score=0.1)
# Looks that nobody measured can pull against the class, and hide this much of its effect on the log-odds of a label.
MASKED_LOG_ODDS = 0.4
COVARIATE_SD = 0.3
# With this many labels of the rarest class, the point estimate allows the covariates half of COVARIATE_SD.
# A handful cannot tell looks from the class, and then the class alone is the better guess.
HALF_TRUST_LABELS = 20


@dataclass(frozen=True)
class ByLooks:
    """The doubly robust estimate for labels that are missing at random (Robins, Rotnitzky and Zhao, JASA 1994).

    Attributes:
        probabilities: Each case's p(·|x, r = 1), shape (n_cases, K).
        odds: How many of the unlabelled cases look like each case, for every labelled one that does.
    """

    hidden: HiddenCounts
    probabilities: NDArray
    odds: NDArray


def by_looks(
    predictors: Predictors, pool: Pool, weights: NDArray, rng: np.random.Generator, priors: Priors = BY_LOOKS
) -> ByLooks:
    """Add up the predictions for the unlabelled cases, and correct them by the errors on labelled look-alikes.

    It is right if either the predictions or the chances of a label are.

    Args:
        weights: How many times each unlabelled case is to be counted, shape (n_cases,).
    """
    fit = fit_selection(predictors, pool, weights, priors, rng)
    cases = fit.cases(np.arange(pool.n_cases))
    predicted = cases.predict(fit.parameters)
    p = predicted.if_labelled
    seen = pool.labelled
    n_labelled = int(seen.sum())
    odds = np.exp(-predicted.label_log_odds)
    # Only a sample of the unlabelled cases may have been fitted, and each may count several times.
    fitted = weights[fit.rows[n_labelled:]]
    odds *= weights.sum() * (fitted @ fitted) / fitted.sum() ** 2
    sampling_weights = seen * truncated(odds, seen)
    residuals = (pool.one_hot - p) * seen[:, None]
    estimate = feasible(weights @ p + sampling_weights @ residuals, weights.sum())

    own = slice(cases.n_class_parameters)
    through_fit = cases.count_gradient(p, weights - sampling_weights) @ fit.covariance[own, own]
    influence = sampling_weights[seen, None] * residuals[seen] + fit.scores[:n_labelled, own] @ through_fit.T
    by_patient = sum_by(pool.patients[seen], influence)
    # The residuals are those of a fitted model, and so too small by its effective number of parameters.
    n_parameters = cases.n_class_parameters - np.trace(fit.covariance[own, own] @ fit.prior_precision[own, own])
    n_free = n_labelled * (pool.n_classes - 1)
    covariance = by_patient.T @ by_patient * n_free / max(n_free - n_parameters, 1)
    covariance += through_fit @ fit.prior_precision[own, own] @ through_fit.T
    covariance += coin_variance(p, weights**2) * design_effect(residuals, pool.patients).mean()
    errors = normal_draws(covariance, rng) * t_factors(by_patient, rng)
    # Jeffreys's half a case of each class, which the labels missed.
    surprises = rng.gamma(0.5, size=errors.shape) * weights.sum() / n_labelled
    surprises -= surprises.sum(axis=1, keepdims=True) * estimate / weights.sum()
    hidden = HiddenCounts(estimate, feasible(estimate + errors + surprises, weights.sum()))
    return ByLooks(hidden, p, odds)


def by_both(predictors: Predictors, pool: Pool, weights: NDArray, rng: np.random.Generator) -> HiddenCounts:
    """Return the joint model's counts. Its draws are normal in their logarithms, and allow for MASKED_LOG_ODDS."""
    fit = fit_selection(predictors, pool, weights, BY_ANYTHING, rng)
    rows = np.flatnonzero(weights)
    cases = fit.cases(rows)
    p = cases.predict(fit.parameters).if_unlabelled
    estimate = weights[rows] @ p
    gradient = np.zeros((pool.n_classes, len(fit.parameters)))
    gradient[:, : cases.n_class_parameters] = cases.count_gradient(p, weights[rows])
    gradient[:, -pool.n_classes :] = -coin_variance(p, weights[rows])
    influence = gradient @ fit.covariance
    effect = design_effect(fit.scores @ influence.T, pool.patients[fit.rows]).mean()
    errors = normal_draws(effect * (influence @ gradient.T + coin_variance(p, weights[rows] ** 2)), rng)
    gamma = fit.parameters[-pool.n_classes :]
    masked = gradient[:, -pool.n_classes :] @ (gamma * min(MASKED_LOG_ODDS / (np.ptp(gamma) + 1e-9), 1))
    return HiddenCounts(estimate, weights.sum() * tilted(estimate, (masked + errors) / (estimate + 1e-9)))


def best_guess(predictors: Predictors, pool: Pool, weights: NDArray, rng: np.random.Generator) -> Prediction:
    """Return the joint model's prediction for every case of the pool. The point estimates come from this."""
    fewest = pool.counts.min()
    priors = Priors(by_class=CLASS_SD, by_covariates=COVARIATE_SD * fewest / (fewest + HALF_TRUST_LABELS))
    fit = fit_selection(predictors, pool, weights, priors, rng)
    return fit.cases(np.arange(pool.n_cases)).predict(fit.parameters)


@dataclass(frozen=True)
class Imputer:
    """Counts the classes among any of a pool's unlabelled cases, without assuming why they are unlabelled.

    Attributes:
        moments: None if the images do not tell the classes apart.
        extrapolated: Marks the cases that are like none of the labelled ones.
    """

    predictors: Predictors
    pool: Pool
    moments: Moments | None
    extrapolated: NDArray

    def count(self, weights: NDArray, rng: np.random.Generator) -> HiddenCounts:
        """Return the class counts, with each case taken `weights` times."""
        estimate = weights @ best_guess(self.predictors, self.pool, weights, rng).if_unlabelled
        return HiddenCounts(estimate, self.scenarios(weights, rng))

    def scenarios(self, weights: NDArray, rng: np.random.Generator, looks: ByLooks | None = None) -> NDArray:
        """Return the draws of each scenario. The extrapolated cases may be of any class.

        Args:
            looks: `by_looks` of these weights, if the caller has it.
        """
        supported = weights * ~self.extrapolated
        if not (self.moments and supported.any()):
            return any_class(weights.sum(), self.pool)
        looks = looks or by_looks(self.predictors, self.pool, weights, rng)
        by_class = self.moments.hidden(weights[~self.pool.labelled], rng)
        # Far apart, each end of this mixture's interval is one estimate's one-sided 95% limit, which is all that
        # a quantity lying between them needs (Imbens and Manski, Econometrica 2004).
        either = np.where(np.arange(N_DRAWS)[:, None] % 2, by_class.draws, looks.hidden.draws)
        both = by_both(self.predictors, self.pool, supported, rng)
        return np.concatenate([either[None], with_worst_cases(both.draws[None], weights @ self.extrapolated)])


def with_worst_cases(scenarios: NDArray, n_unknown: float) -> NDArray:
    """Add `n_unknown` cases to every scenario's draws, once for each class that they could all be.

    >>> with_worst_cases(np.array([[[1.0, 2.0]]]), 5).tolist()
    [[[6.0, 2.0]], [[1.0, 7.0]]]
    """
    if not n_unknown:
        return scenarios
    extremes = n_unknown * np.eye(scenarios.shape[-1])
    return (scenarios[:, None] + extremes[:, None]).reshape(-1, *scenarios.shape[1:])


def any_class(n_cases: float, pool: Pool) -> NDArray:
    """Return the scenarios for cases of which nothing is known: in each, they are all of one class."""
    return with_worst_cases(np.zeros((1, N_DRAWS, pool.n_classes)), n_cases)


def truncated(odds: NDArray, labelled: NDArray) -> NDArray:
    """Cap the weights, so that no one label decides a result (Ionides, JCGS 2008)."""
    return np.minimum(odds, odds[labelled].mean() * np.sqrt(labelled.sum()))
