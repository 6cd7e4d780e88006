"""Whether a score's probabilities can be taken at their word."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.metrics import ReliabilityBin
from medssl.stats.verification.accuracy import MIN_VERIFIED
from medssl.stats.verification.cohort import Cohort, Subcohort
from medssl.stats.verification.figures import DiseaseRate
from medssl.stats.verification.intervals import NORMAL_QUANTILE, Covariances, Influence, Measure, unknown_shifts
from medssl.stats.verification.regression import LogisticFit, fit_logistic
from medssl.stats.verification.variables import IndexTest

MIN_BINS = 3
MAX_BINS = 10
VERIFIED_PER_BIN = 30
# A probability of exactly 0 or 1 is taken to be this far from it.
LEAST_PROBABILITY = 1e-6
# A prior that is all but flat. It keeps the slope finite when the score separates the outcomes perfectly.
PRIOR_PRECISION = 1e-4
# A slope or intercept beyond this has run away, and says only that the data cannot fix it.
MAX_COEFFICIENT = 50


@dataclass(frozen=True)
class ScoreCalibration:
    """The logistic regression of the outcome on a score's log-odds, and the same in bins.

    Attributes:
        slope: 1 is right. Below 1, the probabilities are too extreme.
        intercept: With the slope held at 1. 0 is right, and below 0 the probabilities are too high.
        bins: Each holds about as many cases. A bin with no verified case is left out.
    """

    slope: Measure
    intercept: Measure
    bins: list[ReliabilityBin]


def calibration_of(cohort: Cohort, score: IndexTest, *, naive: bool = False) -> ScoreCalibration | None:
    """Return the calibration, or None if the score is no probability or too few cases are verified to tell."""
    everyone = score.values[score.present]
    part = cohort.part(score.present, naive=naive)
    if min(part.n_diseased, part.n_healthy) < MIN_VERIFIED or everyone.min() < 0 or everyone.max() > 1:
        return None
    values = score.values[part.rows]
    if not ((values > values.min()) & (values < values.max())).any():
        return None
    log_odds = scipy.special.logit(values.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))
    ones = np.ones(len(values))
    slope = _last_coefficient(part, np.array([ones, log_odds]), 0 * ones)
    intercept = _last_coefficient(part, ones[None], log_odds)
    if max(abs(slope.estimate), abs(intercept.estimate)) > MAX_COEFFICIENT:
        return None
    return ScoreCalibration(slope, intercept, _bins(part, values))


def _last_coefficient(part: Subcohort, matrix: NDArray, offset: NDArray) -> Measure:
    def fitted(disease: NDArray) -> LogisticFit:
        return fit_logistic(matrix, disease, np.full(len(matrix), PRIOR_PRECISION), offset)

    fit = fitted(part.disease)
    estimate = float(fit.coefficients[-1])
    slope = fit.covariance[-1] @ matrix
    influence = Influence(-slope * scipy.special.expit(fit.coefficients @ matrix + offset), slope)
    reach = NORMAL_QUANTILE * np.sqrt(Covariances.of([influence], part).variances[0])
    down, up = unknown_shifts(lambda disease: fitted(disease).coefficients[-1], slope, part)
    return Measure(estimate, float(estimate + down - reach), float(estimate + up + reach))


def _bins(part: Subcohort, values: NDArray) -> list[ReliabilityBin]:
    n_bins = min(max(int(part.verified.sum()) // VERIFIED_PER_BIN, MIN_BINS), MAX_BINS)
    numbers = np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)
    rates = [DiseaseRate(part, numbers == number) for number in np.unique(numbers[part.verified])]
    covariances = Covariances.of([rate.influence for rate in rates], part)
    bins = []
    for place, rate in enumerate(rates):
        found = rate.measure(rate.quantiles(covariances, place))
        predicted = float(values @ rate.influence.slope)
        bins.append(ReliabilityBin(predicted, found.estimate, found.low, found.high, rate.n_verified))
    return bins
