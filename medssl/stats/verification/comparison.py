"""Whether one score is more accurate than another, on the cases that have both."""

from dataclasses import dataclass

import numpy as np
import scipy

from medssl.stats.verification.accuracy import MIN_VERIFIED
from medssl.stats.verification.cohort import Cohort, Subcohort
from medssl.stats.verification.figures import AreaUnderCurve, CorrectCalls
from medssl.stats.verification.intervals import NORMAL_QUANTILE, Covariances, unknown_shifts
from medssl.stats.verification.variables import IndexTest

Compared = AreaUnderCurve | CorrectCalls


@dataclass(frozen=True)
class Difference:
    """One figure less another, with its 95% interval. `p` is below 0.05 exactly when the interval leaves out zero."""

    estimate: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class PairedComparison:
    """The first score's figures less the second's."""

    n_cases: int
    n_verified: int
    auc: Difference
    sensitivity: Difference
    specificity: Difference


def compare(cohort: Cohort, first: IndexTest, second: IndexTest, *, naive: bool = False) -> PairedComparison | None:
    """Compare two scores, each at its own threshold. Return None without MIN_VERIFIED cases of each outcome."""
    part = cohort.part(first.present & second.present, naive=naive)
    if min(part.n_diseased, part.n_healthy) < MIN_VERIFIED:
        return None
    pairs = list(zip(_figures(part, first), _figures(part, second), strict=True))
    variances = Covariances.of([one.influence - other.influence for one, other in pairs], part).variances
    # One more case on which the calls differ. Otherwise two scores that agree on a few cases would seem identical.
    n_diseased = max(part.disease.sum(), part.n_diseased)
    n_healthy = max(len(part.rows) - n_diseased, part.n_healthy)
    sds = np.sqrt(variances + np.array([n_diseased * n_healthy, n_diseased, n_healthy], dtype=float) ** -2)
    differences = (_difference(*pair, sd) for pair, sd in zip(pairs, sds, strict=True))
    return PairedComparison(len(part.rows), part.n_diseased + part.n_healthy, *differences)


def _figures(part: Subcohort, score: IndexTest) -> list[Compared]:
    positive = score.values[part.rows] >= score.threshold
    return [
        AreaUnderCurve(part, score.ranks[part.rows]),
        CorrectCalls(part, positive, of_diseased=True),
        CorrectCalls(part, positive, of_diseased=False),
    ]


def _difference(one: Compared, other: Compared, sd: float) -> Difference:
    part = one.part
    estimate = one.of(part.disease) - other.of(part.disease)
    slope = one.influence.slope - other.influence.slope
    least, most = estimate + unknown_shifts(lambda disease: one.of(disease) - other.of(disease), slope, part)
    return Difference(
        estimate,
        low=float(max(least - NORMAL_QUANTILE * sd, -1)),
        high=float(min(most + NORMAL_QUANTILE * sd, 1)),
        p=float(2 * scipy.special.ndtr(-max(least, -most, 0) / sd)),
    )
