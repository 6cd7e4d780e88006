"""The accuracy of one score: as it looks on the verified cases, and corrected for how they were chosen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.verification.cohort import Cohort, Subcohort
from medssl.stats.verification.figures import AreaUnderCurve, CorrectCalls, DiseaseRate
from medssl.stats.verification.intervals import TAIL, Covariances, Influence, Measure, limits_of_sum, unknown_shifts
from medssl.stats.verification.variables import IndexTest

# A subgroup's figure is withheld if fewer verified cases than this lie behind it.
MIN_VERIFIED = 5
ROC_POINTS = 200


@dataclass(frozen=True)
class Confusion:
    """The number of cases with each call and outcome. Corrected numbers are seldom whole."""

    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float


@dataclass(frozen=True)
class Accuracy:
    """The figures of a score at its threshold. One is None if it is undefined, or rests on too few cases."""

    sensitivity: Measure | None
    specificity: Measure | None
    ppv: Measure | None
    npv: Measure | None
    auc: Measure | None
    prevalence: Measure | None
    confusion: Confusion


@dataclass(frozen=True)
class Assessment:
    """The accuracy of a score on the cases that have it.

    Attributes:
        n_diseased, n_healthy: Among the verified cases.
        n_extrapolated: Cases that are like no verified case. The corrected intervals hold whatever they are.
    """

    n_cases: int
    n_verified: int
    n_diseased: int
    n_healthy: int
    n_extrapolated: int
    naive: Accuracy
    corrected: Accuracy


def assess(cohort: Cohort, score: IndexTest) -> Assessment:
    """Return the accuracy of a score on the cases that have it."""
    return _assessment(cohort, score, score.present, minimum=0)


def by_subgroup(cohort: Cohort, score: IndexTest, subgroups: Mapping[str, NDArray]) -> dict[str, Assessment]:
    """Return the accuracy among the cases that each mask marks. A figure needs MIN_VERIFIED cases behind it."""
    return {name: _assessment(cohort, score, mask & score.present, MIN_VERIFIED) for name, mask in subgroups.items()}


def _assessment(cohort: Cohort, score: IndexTest, marked: NDArray, minimum: int) -> Assessment:
    part = cohort.part(marked)
    corrected = accuracy_of(part, score, minimum)
    return Assessment(
        n_cases=len(part.rows),
        n_verified=part.n_diseased + part.n_healthy,
        n_diseased=part.n_diseased,
        n_healthy=part.n_healthy,
        n_extrapolated=int(part.extrapolated.sum()),
        naive=accuracy_of(cohort.part(marked, naive=True), score, minimum) if cohort.pool.n_unlabelled else corrected,
        corrected=corrected,
    )


def accuracy_of(part: Subcohort, score: IndexTest, minimum: int = 0) -> Accuracy:
    """Return the figures that have at least `minimum` verified cases behind them."""
    positive = score.values[part.rows] >= score.threshold
    sensitivity = CorrectCalls(part, positive, of_diseased=True)
    specificity = CorrectCalls(part, positive, of_diseased=False)
    found, missed = sensitivity.counts(part.disease)
    passed, false_alarms = specificity.counts(part.disease)
    confusion = Confusion(found, false_alarms, missed, passed)
    if part.n_diseased + part.n_healthy < max(minimum, 1):
        return Accuracy(None, None, None, None, None, None, confusion)

    above, below = sensitivity.sides
    overall = DiseaseRate(part, np.ones_like(positive))
    area = AreaUnderCurve(part, score.ranks[part.rows])
    share = above.n_cases / len(positive)
    calls = Influence((positive - share) / len(positive), np.zeros(len(positive)))
    covariances = Covariances.of([calls, above.influence, below.influence, overall.influence, area.influence], part)
    called = covariances.quantiles(0, share, share, len(positive))
    if_positive = above.quantiles(covariances, 1)
    if_negative = below.quantiles(covariances, 2)

    # The odds of a right call are a product of three shares, each of which has an interval that is good near 0 and 1.
    def measure(figure: CorrectCalls, terms: list[NDArray], signs: list[int]) -> Measure:
        estimate = figure.of(part.disease)
        if not (above.n_cases and below.n_cases):
            # Every call is the same, so the figure is 0 or 1, and only a case of the other call is in doubt.
            doubt = 1 - TAIL ** (1 / (part.n_diseased if figure.of_diseased else part.n_healthy))
            return Measure.of_share(estimate, estimate - doubt, estimate + doubt)
        log_odds = limits_of_sum(np.sort(terms), covariances.correlations[:3, :3] * np.outer(signs, signs))
        shifts = unknown_shifts(figure.of, figure.influence.slope, part) if part.extrapolated.any() else 0
        return Measure.of_share(estimate, *scipy.special.expit(log_odds) + shifts)

    call_odds = scipy.special.logit(called)
    for_sensitivity = [call_odds, np.log(if_positive), -np.log(if_negative)]
    for_specificity = [-call_odds, -np.log1p(-if_positive), np.log1p(-if_negative)]
    has_diseased = part.n_diseased >= max(minimum, 1)
    has_healthy = part.n_healthy >= max(minimum, 1)
    return Accuracy(
        sensitivity=measure(sensitivity, for_sensitivity, [1, 1, -1]) if has_diseased else None,
        specificity=measure(specificity, for_specificity, [-1, 1, -1]) if has_healthy else None,
        ppv=above.measure(if_positive) if above.n_cases and above.n_verified >= minimum else None,
        npv=_complement(below.measure(if_negative)) if below.n_cases and below.n_verified >= minimum else None,
        auc=area.measure(covariances, 4) if has_diseased and has_healthy else None,
        prevalence=overall.measure(overall.quantiles(covariances, 3)),
        confusion=confusion,
    )


def _complement(share: Measure) -> Measure:
    return Measure(1 - share.estimate, 1 - share.high, 1 - share.low)


def roc(cohort: Cohort, score: IndexTest, *, naive: bool = False) -> NDArray | None:
    """Return (false positive rate, sensitivity, threshold) from the highest threshold down, shape (n_points, 3).

    The curve passes through the figures at the score's own threshold. It is None without verified cases of both kinds.
    """
    part = cohort.part(score.present, naive=naive)
    if not (part.n_diseased and part.n_healthy):
        return None
    values = score.values[part.rows]
    distinct, places = np.unique(-values, return_inverse=True)
    thresholds = np.r_[np.inf, -distinct]
    n_above = int((-distinct >= score.threshold).sum())
    cases, controls = AreaUnderCurve(part, places).by_score(part.disease)
    positive = values >= score.threshold
    found, missed = CorrectCalls(part, positive, of_diseased=True).counts(part.disease)
    passed, false_alarms = CorrectCalls(part, positive, of_diseased=False).counts(part.disease)
    axes = [_rising(controls, n_above, false_alarms, passed), _rising(cases, n_above, found, missed)]
    # The points are spread evenly along the curve, since rare disease climbs within a few of the scores.
    length = axes[0] + axes[1]
    spread = np.searchsorted(length, np.linspace(0, length[-1], ROC_POINTS - 1))
    kept = np.unique(np.r_[spread, n_above, len(distinct)]) if len(distinct) > ROC_POINTS else slice(None)
    return np.column_stack([*axes, thresholds])[kept]


def _rising(amounts: NDArray, n_above: int, above: float, below: float) -> NDArray:
    """Return the running share of amounts, some negative, as a curve that never falls and is exact at `n_above`."""
    upper = np.r_[0, amounts[:n_above].cumsum()].clip(0, above)
    lower = above + amounts[n_above:].cumsum().clip(0, below)
    upper[-1] = above
    running = np.r_[upper, lower] / (above + below)
    running[-1] = 1
    return np.asarray((np.maximum.accumulate(running) + np.minimum.accumulate(running[::-1])[::-1]) / 2)
