"""A joint model of a case's class and of its being labelled, in which both the class and the looks may matter.

Among labelled cases, p(·|x, r = 1) = softmax(a z + b + C u), for logits z and covariates u. The log-odds of a
label are α + β h(x) + γ_y. Unlabelled cases then follow the same softmax less γ, and so

    logit P(r = 1 | x) = α + β h(x) − log Σ_k p(k|x, r = 1) exp(−γ_k).

The labels fix the first model, and who was labelled fixes the second. With β = 0 this is self-masked selection,
and with γ = 0 the labels are missing at random. Normal priors keep every parameter finite, so with little
evidence the correction fades and does not break off.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.special import expit, log_expit, log_softmax

from medssl.stats.pool import Pool
from medssl.stats.selection.covariates import Covariates, normal_scores

# The priors' standard deviations are in log-odds, for each standard deviation of a score or a covariate.
SLOPE_MEAN = 2.0
SLOPE_SD = 1.5
COVARIATE_SD = 0.5
FLAT_SD = 10.0
# Of the unlabelled classes' log-odds. With no evidence, the estimate lies in the middle of what is possible.
HIDDEN_MIX_SD = 2.0
# The fit takes at most this many unlabelled cases.
MAX_UNLABELLED = 5000
# Where a smooth step in the chance of a label may lie, as normal scores.
STEP_KNOTS = (-0.7, 0.0, 0.7)
MAX_ITERATIONS = 60
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Priors:
    """How strongly each thing may act on the log-odds of a label. Zero leaves it out of the model.

    Attributes:
        by_class: The standard deviation of a difference in γ.
        by_covariates, by_score: Of a linear effect. A quadratic one has 0.4 times as much.
        by_steps: Of a smooth step at each of STEP_KNOTS, in whatever has a linear effect.
    """

    by_class: float = 0.0
    by_covariates: float = 0.0
    by_score: float = 0.0
    by_steps: float = 0.0


@dataclass(frozen=True)
class Predictors:
    """What the model knows of every case of a pool.

    Attributes:
        logits: Centred and scaled so that, with two classes, their difference has a standard deviation of one.
        covariates: Normal scores, which may predict the class.
        selectors: Those of them that may act on labelling.
    """

    logits: NDArray
    covariates: NDArray
    selectors: NDArray

    @classmethod
    def of(cls, logits: NDArray, covariates: Covariates) -> "Predictors":
        """Standardise the logits, shape (n_cases, K), and let every covariate act on labelling."""
        centred = logits - logits.mean(axis=1, keepdims=True)
        centred = centred - centred.mean(axis=0)
        spread = np.sqrt(2 * (centred**2).sum(axis=1).mean() / (logits.shape[1] - 1))
        return cls(centred / max(spread, 1e-9), covariates.scores, covariates.scores)

    @cached_property
    def ranked_logits(self) -> NDArray:
        """Return the normal scores of the logits, without the column that two classes repeat."""
        return normal_scores(self.logits[:, self.logits.shape[1] == 2 :])

    def selection_terms(self, priors: Priors, rows: NDArray) -> tuple[NDArray, NDArray]:
        """Return h(x) of the rows, with its intercept, and the prior standard deviation of each coefficient."""
        terms = [(np.ones((len(rows), 1)), FLAT_SD)]
        for scores, sd in ((self.selectors, priors.by_covariates), (self.ranked_logits, priors.by_score)):
            if sd:
                values = scores[rows]
                terms += [(values, sd), (values**2, 0.4 * sd)]
                terms += [(np.tanh(3 * (values - knot)), priors.by_steps) for knot in STEP_KNOTS if priors.by_steps]
        sds = np.concatenate([np.full(values.shape[1], sd) for values, sd in terms])
        return np.hstack([values for values, _ in terms]), sds


@dataclass(frozen=True)
class Cases:
    """Some rows of a pool, as the two models see them.

    The parameters are one vector: the slope a; for each class, its b and its row of C; α and β; and γ.

    Attributes:
        linear: A column of ones, and the covariates.
        selection: h(x), with its intercept.
    """

    logits: NDArray
    linear: NDArray
    selection: NDArray

    @classmethod
    def of(cls, predictors: Predictors, priors: Priors, rows: NDArray) -> "Cases":
        """Return those rows, with the terms of selection that the priors allow."""
        linear = np.column_stack([np.ones(len(rows)), predictors.covariates[rows]])
        return cls(predictors.logits[rows], linear, predictors.selection_terms(priors, rows)[0])

    @property
    def n_classes(self) -> int:
        """Return K, the number of classes."""
        return int(self.logits.shape[1])

    @property
    def n_class_parameters(self) -> int:
        """Return how many of the parameters belong to the model of the class."""
        return 1 + self.n_classes * int(self.linear.shape[1])

    def predict(self, parameters: NDArray) -> "Prediction":
        """Return both models' predictions for these rows."""
        coefficients = parameters[1 : self.n_class_parameters].reshape(self.n_classes, -1)
        if_labelled = log_softmax(parameters[0] * self.logits + self.linear @ coefficients.T, axis=1)
        tilted = if_labelled - parameters[-self.n_classes :]
        if_unlabelled = log_softmax(tilted, axis=1)
        normaliser = tilted[:, 0] - if_unlabelled[:, 0]
        by_looks = self.selection @ parameters[self.n_class_parameters : -self.n_classes]
        return Prediction(if_labelled, np.exp(if_unlabelled), by_looks - normaliser)

    def class_gradient(self, by_logit: NDArray) -> NDArray:
        """Turn a gradient in each row's class logits into one in the class model's parameters."""
        by_coefficient = (by_logit[:, :, None] * self.linear[:, None]).reshape(len(by_logit), -1)
        return np.column_stack([(by_logit * self.logits).sum(axis=1), by_coefficient])

    def count_gradient(self, probabilities: NDArray, weights: NDArray) -> NDArray:
        """Return the gradient of Σ weights × probabilities in the class model's parameters, shape (K, n)."""
        rows = []
        for k, unit in enumerate(np.eye(self.n_classes)):
            by_logit = probabilities[:, [k]] * (unit - probabilities)
            by_slope = weights @ (by_logit * self.logits).sum(axis=1)
            rows.append(np.r_[by_slope, ((by_logit.T * weights) @ self.linear).ravel()])
        return np.array(rows)

    def class_information(self, probabilities: NDArray) -> NDArray:
        """Return the Fisher information that these rows' labels hold about the class model's parameters."""
        information = np.zeros((self.n_class_parameters,) * 2)
        for k, unit in enumerate(np.eye(self.n_classes)):
            scores = self.class_gradient(unit - probabilities)
            information += (scores.T * probabilities[:, k]) @ scores
        return information


@dataclass(frozen=True)
class Prediction:
    """The model's log p(·|x, r = 1), p(·|x, r = 0) and log-odds of a label, for each row."""

    log_if_labelled: NDArray
    if_unlabelled: NDArray
    label_log_odds: NDArray

    @cached_property
    def if_labelled(self) -> NDArray:
        """Return p(·|x, r = 1), shape (n_rows, K)."""
        return np.exp(self.log_if_labelled)


@dataclass(frozen=True)
class SelectionFit:
    """The mode of the posterior, and the normal approximation around it.

    Attributes:
        rows: The cases that were fitted, the labelled ones first.
        scores: The gradient of each one's log-likelihood, shape (len(rows), n_parameters).
    """

    predictors: Predictors
    priors: Priors
    parameters: NDArray
    covariance: NDArray
    prior_precision: NDArray
    rows: NDArray
    scores: NDArray

    def cases(self, rows: NDArray) -> Cases:
        """Return those rows of the pool, as the fitted model sees them."""
        return Cases.of(self.predictors, self.priors, rows)


def fit_selection(
    predictors: Predictors, pool: Pool, weights: NDArray, priors: Priors, rng: np.random.Generator
) -> SelectionFit:
    """Fit the model to the labelled cases and to some unlabelled ones, by Fisher scoring.

    Like any logistic model it holds for a sample of the unlabelled cases too, but for α.

    Args:
        weights: For each case of the pool, positive on the unlabelled cases to compare the labelled ones with.
    """
    labelled = np.flatnonzero(pool.labelled)
    others = rng.permutation(np.flatnonzero(weights))[:MAX_UNLABELLED]
    rows = np.r_[labelled, others]
    # Unequal weights count for as many cases as they are worth, by Kish's formula.
    worth = weights[others] * weights[others].sum() / (weights[others] @ weights[others])
    likelihood = _Likelihood(
        Cases.of(predictors, priors, rows), Cases.of(predictors, priors, labelled), pool.one_hot[labelled], worth
    )
    mean, precision = _prior(likelihood.cases, predictors.selection_terms(priors, rows[:0])[1], priors)

    def log_posterior(parameters: NDArray) -> tuple[float, Prediction]:
        prediction = likelihood.cases.predict(parameters)
        return likelihood.log(prediction) - (parameters - mean) @ precision @ (parameters - mean) / 2, prediction

    parameters = mean.copy()
    parameters[likelihood.cases.n_class_parameters] = np.log(len(labelled) / worth.sum())
    value, prediction = log_posterior(parameters)
    for _ in range(MAX_ITERATIONS):
        scores, information = likelihood.scores_and_information(prediction)
        gradient = scores.sum(axis=0) - precision @ (parameters - mean)
        step = scipy.linalg.solve(information + precision, gradient, assume_a="pos")
        if gradient @ step < TOLERANCE:
            break
        while (tried := log_posterior(parameters + step))[0] < value and gradient @ step > TOLERANCE / 100:
            step /= 2
        parameters = parameters + step
        value, prediction = tried
    return SelectionFit(predictors, priors, parameters, np.linalg.inv(information + precision), precision, rows, scores)


@dataclass(frozen=True)
class _Likelihood:
    """`cases` are the `labelled` ones, whose labels are `one_hot`, and then unlabelled ones with `weights`."""

    cases: Cases
    labelled: Cases
    one_hot: NDArray
    weights: NDArray

    def log(self, prediction: Prediction) -> float:
        n = len(self.one_hot)
        of_classes = (self.one_hot * prediction.log_if_labelled[:n]).sum()
        of_labelled = log_expit(prediction.label_log_odds[:n]).sum()
        return float(of_classes + of_labelled + self.weights @ log_expit(-prediction.label_log_odds[n:]))

    def scores_and_information(self, prediction: Prediction) -> tuple[NDArray, NDArray]:
        n = len(self.one_hot)
        own = slice(self.cases.n_class_parameters)
        weights = np.r_[np.ones(n), self.weights]
        chance = expit(prediction.label_log_odds)
        through_classes = self.cases.class_gradient(prediction.if_labelled - prediction.if_unlabelled)
        gradient = np.hstack([through_classes, self.cases.selection, prediction.if_unlabelled])
        scores = gradient * (weights * ((np.arange(len(weights)) < n) - chance))[:, None]
        scores[:n, own] += self.labelled.class_gradient(self.one_hot - prediction.if_labelled[:n])
        information = (gradient.T * (weights * chance * (1 - chance))) @ gradient
        information[own, own] += self.labelled.class_information(prediction.if_labelled[:n])
        return scores, information


def _prior(cases: Cases, selection_sds: NDArray, priors: Priors) -> tuple[NDArray, NDArray]:
    """Return the mean and the precision matrix of the parameters."""
    k = cases.n_classes
    width = cases.linear.shape[1]
    # Only differences between two classes matter, and a difference has twice the variance of each.
    by_class = np.r_[FLAT_SD, np.full(width - 1, COVARIATE_SD / np.sqrt(2))]
    gamma_sd = max(priors.by_class / np.sqrt(2), 1e-4)
    sds = np.r_[SLOPE_SD, np.tile(by_class, k), selection_sds, np.full(k, gamma_sd)]
    precision = np.diag(sds**-2.0)
    if priors.by_class:
        hidden_mix = np.zeros((k, len(sds)))
        hidden_mix[:, 1 : cases.n_class_parameters : width] = np.eye(k) - 1 / k
        hidden_mix[:, -k:] = 1 / k - np.eye(k)
        precision += 2 * hidden_mix.T @ hidden_mix / HIDDEN_MIX_SD**2
    return np.r_[SLOPE_MEAN, np.zeros(len(sds) - 1)], precision
