"""The 95% interval of any figure of a cohort, from its influence function. Nothing here is random."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.verification.cohort import Subcohort

TAIL = 0.025
NORMAL_QUANTILE = 1.959964


@dataclass(frozen=True)
class Measure:
    """A figure and its 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of_share(cls, estimate: float, low: float, high: float) -> "Measure":
        """Return the measure of a figure that lies from 0 to 1, with an interval that holds the estimate."""
        estimate = min(max(float(estimate), 0.0), 1.0)
        return cls(estimate, max(min(float(low), estimate), 0.0), min(max(float(high), estimate), 1.0))


@dataclass(frozen=True)
class Influence:
    """How each case moves a figure: by `base + slope * d`, where d is 1 if it is diseased and 0 if not."""

    base: NDArray
    slope: NDArray

    def __sub__(self, other: "Influence") -> "Influence":
        return Influence(self.base - other.base, self.slope - other.slope)


@dataclass(frozen=True)
class Covariances:
    """Two estimates of the covariance of some figures, each of shape (n_figures, n_figures).

    Attributes:
        by_patient: The sandwich. It allows for a patient's several cases, but sees no risk where no event occurred.
        by_model: What the outcome model expects of independent cases. It does see that risk.
    """

    by_patient: NDArray
    by_model: NDArray

    @classmethod
    def of(cls, influences: Sequence[Influence], part: Subcohort) -> "Covariances":
        """Return the covariances of figures of these cases, with the error of the outcome model."""
        cohort = part.cohort
        seen = cohort.verified_rows
        risk = cohort.model.risk[seen]
        residuals = cohort.pool.labels[seen] - risk
        noise = np.sqrt(risk * (1 - risk))
        inflation = cohort.model.inflation[seen]
        patients = cohort.pool.patients[part.rows]
        seen_patients = cohort.pool.patients[seen]

        totals = np.empty((len(influences), cohort.n_patients))
        sampling = np.empty((len(influences), len(part.rows)))
        outcomes = np.empty((len(influences), len(seen)))
        gradients = part.model_gradients([each.slope for each in influences])
        for number, (influence, gradient) in enumerate(zip(influences, gradients, strict=True)):
            sampling[number] = influence.base + influence.slope * part.expected
            sampling[number] -= sampling[number].mean()
            own, lent = part.outcome_weights(influence.slope, gradient)
            outcomes[number] = (own + lent) * noise
            totals[number] = np.bincount(patients, sampling[number], cohort.n_patients)
            totals[number] += np.bincount(seen_patients, (own + lent * inflation) * residuals, cohort.n_patients)

        from_prior = gradients @ cohort.model.prior_gains
        prior = from_prior @ from_prior.T
        # Student's allowance for a variance that rests on few patients.
        n_patients = max(int(np.count_nonzero(np.bincount(patients[part.verified_rows]))), 2)
        allowance = (scipy.special.stdtrit(n_patients - 1, 1 - TAIL) / NORMAL_QUANTILE) ** 2
        by_patient = totals @ totals.T * allowance * n_patients / (n_patients - 1)
        return cls(by_patient + prior, sampling @ sampling.T + outcomes @ outcomes.T + prior)

    @property
    def variances(self) -> NDArray:
        """Return the larger of each figure's two variances."""
        return np.maximum(np.diag(self.by_patient), np.diag(self.by_model))

    @property
    def correlations(self) -> NDArray:
        """Return the figures' correlations, by the two estimates together."""
        both = self.by_patient + self.by_model
        sds = np.sqrt(np.diag(both)).clip(1e-100)
        return np.asarray(both / np.outer(sds, sds))

    def quantiles(self, number: int, estimate: float, modelled: float, most: float) -> NDArray:
        """Return a share's lower limit, median and upper limit, by Jeffreys's interval on its effective sample size.

        Args:
            modelled: The share as the outcome model has it, which is never 0 or 1.
            most: The effective sample size is no more than this.
        """
        spread = modelled * (1 - modelled)
        size = min(
            most,
            spread / max(self.by_model[number, number], 1e-300),
            max(spread, estimate * (1 - estimate)) / max(self.by_patient[number, number], 1e-300),
        )
        return np.asarray(
            scipy.special.betaincinv(size * estimate + 0.5, size * (1 - estimate) + 0.5, [TAIL, 0.5, 1 - TAIL])
        )


def limits_of_sum(quantiles: NDArray, correlations: NDArray) -> NDArray:
    """Return the limits of a sum from those of its terms, keeping their skew (Zou and Donner, Stat Med 2008).

    Args:
        quantiles: Each term's lower limit, median and upper limit, shape (n_terms, 3).

    >>> limits_of_sum(np.array([[-3, 0, 6], [-3, 1, 9]]), np.eye(2)).tolist()
    [-4.0, 11.0]
    """
    down, up = np.diff(quantiles).T
    reaches = np.sqrt(np.maximum([down @ correlations @ down, up @ correlations @ up], 0))
    return np.asarray(quantiles[:, 1].sum() + reaches * [-1, 1])


def unknown_shifts(figure: Callable[[NDArray], float], slope: NDArray, part: Subcohort) -> NDArray:
    """Return how far down and up a figure moves if the extrapolated cases are all at their worst or best.

    Args:
        figure: Computes it from the cases' amounts of disease.
        slope: Positive for the cases whose being diseased raises it.
    """
    if not part.extrapolated.any():
        return np.zeros(2)
    extremes = [figure(np.where(part.extrapolated, guess, part.disease)) for guess in (slope < 0, slope > 0, 0, 1)]
    shifts = np.r_[0, np.array(extremes) - figure(part.disease)]
    return np.array([np.nanmin(shifts), np.nanmax(shifts)])
