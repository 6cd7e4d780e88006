"""All the cases of a study, with the unverified outcomes filled in (Alonzo and Pepe, Applied Statistics 2005)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import Pool
from medssl.stats.verification.regression import MAX_FITTED, at_most, fit_logistic, relevant
from medssl.stats.verification.variables import IndexTest, Regressors, Variable
from medssl.stats.verification.weighting import stand_in_weights, unlike_any_verified, verification_log_odds


@dataclass(frozen=True)
class OutcomeModel:
    """The chance of disease among verified cases, and what is needed to follow its error into a figure.

    Attributes:
        risk: Every case's chance of disease if it is verified, shape (n_cases,).
        rows: The verified cases that it was fitted to.
        gains: How each of their outcomes moves the coefficients, shape (n_terms, len(rows)).
        prior_gains: How the prior's errors move the coefficients, shape (n_terms, n_terms).
        inflation: The factor that restores each case's residual, which the fit has shrunk, shape (n_cases,).
    """

    matrix: NDArray
    risk: NDArray
    rows: NDArray
    gains: NDArray
    prior_gains: NDArray
    inflation: NDArray

    @classmethod
    def of(cls, regressors: Regressors, verified: NDArray, diseased: NDArray) -> "OutcomeModel":
        """Fit the model to the verified cases."""
        rows = at_most(verified, MAX_FITTED)
        matrix = regressors.matrix[:, rows]
        fit = fit_logistic(matrix, diseased[rows], regressors.precisions)
        risk = scipy.special.expit(fit.coefficients @ regressors.matrix)
        gains = fit.covariance @ matrix
        inflation = np.ones(len(risk))
        inflation[rows] = (1 - (gains * matrix).sum(axis=0) * risk[rows] * (1 - risk[rows])).clip(0.1) ** -0.5
        prior_gains = fit.covariance * np.sqrt(regressors.precisions)
        # Single precision halves the time of every interval, and only intervals use the matrix from here on.
        return cls(regressors.matrix.astype(np.float32), risk, rows, gains, prior_gains, inflation)


@dataclass(frozen=True)
class Cohort:
    """The cases, and the two working models. A figure is right if either model is.

    Attributes:
        used: The names of the scores and covariates in the models.
        weights: How many unverified cases each verified case stands for.
        extrapolated: Marks the cases that are like no verified case.
    """

    used: tuple[str, ...]
    pool: Pool = field(repr=False)
    model: OutcomeModel = field(repr=False)
    weights: NDArray = field(repr=False)
    extrapolated: NDArray = field(repr=False)

    @classmethod
    def of(
        cls,
        y: ArrayLike,
        groups: ArrayLike | None,
        scores: Mapping[str, IndexTest],
        covariates: Mapping[str, NDArray] | None = None,
        *,
        select: bool = False,
        always: Collection[str] = (),
    ) -> "Cohort":
        """Fit the working models, taking verification to depend on the scores and the covariates alone.

        Args:
            y: 1 where a case is diseased, 0 where it is healthy, and -1 where it is unverified.
            groups: Each case's patient.
            covariates: Numbers or text, each of shape (n_cases,). Any value may be missing.
            select: Leave out the scores and covariates that bear on neither verification nor the outcome.
            always: The names that `select` keeps in any case. A small study has too little power to find that
                they matter, and without them its corrected figures would be the naive ones.
        """
        pool = Pool.of(y, groups, 2)
        for kind, count in zip(("healthy", "diseased"), pool.counts, strict=True):
            if not count:
                raise MedsslError(f"No verified case is {kind}. Accuracy needs verified cases of both kinds.")
        verified = pool.labelled
        diseased = pool.labels == 1
        named = [(name, Variable.of_score(score)) for name, score in scores.items()]
        named += [(name, Variable.of(np.asarray(values))) for name, values in (covariates or {}).items()]
        named = [(name, variable) for name, variable in named if variable.n_values > 1]
        if select:
            found = relevant([variable for _, variable in named], verified, diseased)
            named = [(name, each) for number, (name, each) in enumerate(named) if number in found or name in always]
        used = tuple(name for name, _ in named)
        variables = [variable for _, variable in named]
        regressors = Regressors.of(variables, np.arange(pool.n_cases), interacting=True)
        model = OutcomeModel.of(regressors, verified, diseased)
        if verified.all():
            return cls(used, pool, model, np.zeros(pool.n_cases), ~verified)
        log_odds = verification_log_odds(regressors, verified)
        extrapolated = unlike_any_verified(log_odds, variables, verified)
        return cls(used, pool, model, stand_in_weights(log_odds, variables, verified, extrapolated), extrapolated)

    def part(self, marked: NDArray, *, naive: bool = False) -> "Subcohort":
        """Return the marked cases. With `naive`, return the verified ones, each standing only for itself."""
        rows = np.flatnonzero(marked & self.pool.labelled if naive else marked)
        return Subcohort(
            self,
            rows,
            verified=self.pool.labelled[rows],
            diseased=self.pool.labels[rows] == 1,
            risk=self.model.risk[rows],
            weights=np.zeros(len(rows)) if naive else self.weights[rows],
            extrapolated=self.extrapolated[rows],
        )

    @cached_property
    def n_patients(self) -> int:
        """Return the number of patients."""
        return int(self.pool.patients.max()) + 1

    @cached_property
    def verified_rows(self) -> NDArray:
        """Return the rows of the verified cases."""
        return np.flatnonzero(self.pool.labelled)

    @cached_property
    def places(self) -> NDArray:
        """Return each verified case's place in `verified_rows`, shape (n_cases,)."""
        return np.asarray(self.pool.labelled.cumsum() - 1)


@dataclass(frozen=True)
class Subcohort:
    """The cases that a figure is about. Every array has an entry for each of `rows`.

    Attributes:
        odds_ratio: Of disease, verified against unverified, among cases that look alike.
    """

    cohort: Cohort
    rows: NDArray
    verified: NDArray
    diseased: NDArray
    risk: NDArray
    weights: NDArray
    extrapolated: NDArray
    odds_ratio: float = 1.0

    def at(self, odds_ratio: float) -> "Subcohort":
        """Return these cases as they are at another odds ratio (Kosinski and Barnhart, Biometrics 2003)."""
        return replace(self, odds_ratio=odds_ratio)

    @cached_property
    def hidden_risk(self) -> NDArray:
        """Return each case's chance of disease if it is unverified."""
        return np.asarray(self.risk / self._tilt)

    @cached_property
    def expected(self) -> NDArray:
        """Return each case's chance of disease, given whether it was verified."""
        return np.where(self.verified, self.risk, self.hidden_risk)

    @cached_property
    def residuals(self) -> NDArray:
        """Return each verified outcome less its expectation, and zero for the other cases."""
        return np.asarray(self.verified * (self.diseased - self.risk))

    @cached_property
    def lending(self) -> NDArray:
        """Return how much disease each verified outcome adds to the unverified cases."""
        return np.asarray(self.weights * self.odds_ratio / self._tilt**2)

    @cached_property
    def disease(self) -> NDArray:
        """Return how much disease each case adds to a total. Sums are unbiased, but one case may lie outside 0 to 1."""
        return np.asarray(np.where(self.verified, self.diseased, self.hidden_risk) + self.lending * self.residuals)

    def model_gradients(self, slopes: Sequence[NDArray]) -> NDArray:
        """Return the figures' derivatives by the outcome model's coefficients, shape (n_figures, n_terms).

        Args:
            slopes: Each figure's derivative by each case's `disease`.
        """
        matrix = self.cohort.model.matrix
        # The weights cancel this where they are right. A part whose mean is zero is left out.
        reliance = (~self.verified - self.weights) * self.hidden_risk * (1 - self.hidden_risk)
        if not reliance.any():
            return np.zeros((len(slopes), len(matrix)))
        pulls = np.zeros((len(slopes), matrix.shape[1]), np.float32)
        rows = slice(None) if len(self.rows) == matrix.shape[1] else self.rows
        for pull, slope in zip(pulls, slopes, strict=True):
            pull[rows] = slope * reliance
        return np.asarray(pulls @ matrix.T)

    def outcome_weights(self, slope: NDArray, gradient: NDArray) -> tuple[NDArray, NDArray]:
        """Return the weight in a figure of each of the cohort's verified outcomes: its own, and what it lends."""
        cohort = self.cohort
        places = cohort.places[self.rows[self.verified_rows]]
        own = np.zeros(len(cohort.verified_rows))
        lent = np.zeros(len(cohort.verified_rows))
        own[places] = slope[self.verified_rows]
        lent[places] = slope[self.verified_rows] * self.lending[self.verified_rows]
        lent[cohort.places[cohort.model.rows]] += gradient @ cohort.model.gains
        return own, lent

    @cached_property
    def verified_rows(self) -> NDArray:
        """Return the places in `rows` of the verified cases."""
        return np.flatnonzero(self.verified)

    @cached_property
    def n_diseased(self) -> int:
        """Return the number of cases that were verified to be diseased."""
        return int(self.diseased.sum())

    @cached_property
    def n_healthy(self) -> int:
        """Return the number of cases that were verified to be healthy."""
        return int(self.verified.sum()) - self.n_diseased

    @cached_property
    def _tilt(self) -> NDArray:
        return self.risk + self.odds_ratio * (1 - self.risk)
