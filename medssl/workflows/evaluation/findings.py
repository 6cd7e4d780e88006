"""From the statistics' results to the parts of an evaluation's report."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medssl.report.evaluation.schema import (
    AccuracyReport,
    CalibrationReport,
    ConfusionTable,
    Contrast,
    Contrasts,
    Curves,
    PairReport,
    PredictorReport,
    RocPoint,
    SideBySide,
    SubgroupAccuracy,
    UnderOddsRatio,
)
from medssl.report.schema import Interval
from medssl.stats.estimate import labelled_share_interval
from medssl.stats.pool import Pool, follows_labelling
from medssl.stats.verification.accuracy import Accuracy, Assessment, assess, by_subgroup, roc
from medssl.stats.verification.cohort import Cohort
from medssl.stats.verification.comparison import Difference, PairedComparison, compare
from medssl.stats.verification.intervals import Measure
from medssl.stats.verification.odds_ratios import over_odds_ratios
from medssl.stats.verification.reliability import calibration_of
from medssl.stats.verification.variables import IndexTest
from medssl.wording import counted
from medssl.workflows.cases.subgroups import MIN_CASES, Subgroups
from medssl.workflows.evaluation.predictors import Predictor

FIGURES = ("sensitivity", "specificity", "ppv", "npv", "auc", "prevalence")
# With fewer of its cases unverified than this, a score may have been recorded because the case was verified.
NEARLY_NONE = 0.05


def follows_verification(is_recorded: NDArray, is_verified: NDArray) -> bool:
    """Return whether a value exists almost only for verified cases, as where a reader was given those alone.

    Nobody chose by such a value, and nothing shows what it would have been for the other cases.
    """
    if not (is_recorded.any() and follows_labelling(is_recorded, is_verified)):
        return False
    return bool((~is_verified[is_recorded]).mean() < NEARLY_NONE)


class Assessor:
    """This judges predictors on one cohort.

    Attributes:
        y: 1 for a diseased case, 0 for a healthy one, and -1 for one that is not verified.
    """

    def __init__(self, cohort: Cohort, y: NDArray, patients: NDArray) -> None:
        self.cohort = cohort
        self.y = y
        self.patients = patients
        self._everyone = IndexTest(np.zeros(len(y)), 0.5)

    def whole_study(self) -> SideBySide:
        """Return the prevalence among all the cases, beside figures that mean nothing."""
        return _side_by_side(assess(self.cohort, self._everyone))

    def accuracy(self, predictor: Predictor, *, is_reference: bool) -> PredictorReport:
        """Return a predictor's figures, with what to know before trusting them."""
        found = self._corrected_if_possible(predictor, assess(self.cohort, predictor.score))
        threshold = f" The threshold is the default, {predictor.why_threshold}." if predictor.why_threshold else ""
        return PredictorReport(
            **dict(found),
            name=predictor.name,
            title=predictor.title,
            kind=predictor.kind,
            scale=predictor.scale,
            is_reference=is_reference,
            threshold=predictor.stated_threshold,
            positive_when=predictor.positive_when,
            score_note=predictor.description + threshold,
            cautions=self._cautions(predictor, found),
        )

    def curves(self, predictor: Predictor, *, naive: bool) -> Curves:
        """Return a predictor's ROC curve, and its calibration if it gives probabilities."""
        if not naive and not self._can_correct(predictor):
            return Curves()
        points = roc(self.cohort, predictor.score, naive=naive)
        curve = [
            RocPoint(false_positive_rate=x, sensitivity=y, threshold=cut if math.isfinite(cut) else None)
            for x, y, cut in ([] if points is None else points.tolist())
        ]
        found = calibration_of(self.cohort, predictor.score, naive=naive) if predictor.scale == "probability" else None
        if not found:
            return Curves(roc=curve)
        slope = _interval(found.slope)
        intercept = _interval(found.intercept)
        return Curves(roc=curve, calibration=CalibrationReport(slope=slope, intercept=intercept, bins=found.bins))

    def odds_ratios(self, predictor: Predictor) -> list[UnderOddsRatio]:
        """Return a predictor's sensitivity analysis, which is empty where it has no case to assume anything of."""
        if not self._can_correct(predictor) or np.isnan(predictor.values[self.y < 0]).all():
            return []
        found = over_odds_ratios(self.cohort, predictor.score)
        return [UnderOddsRatio(odds_ratio=each.odds_ratio, **dict(_figures(each.accuracy))) for each in found]

    def pair(self, first: Predictor, second: Predictor) -> PairReport:
        """Compare two predictors on the cases that both scored."""
        shared = ~np.isnan(first.values + second.values)
        can_correct = self._can_correct(first) and self._can_correct(second)
        return PairReport(
            first=first.title,
            second=second.title,
            n_cases=int(shared.sum()),
            n_verified=int((self.y[shared] >= 0).sum()),
            naive=_contrasts(compare(self.cohort, first.score, second.score, naive=True)),
            corrected=_contrasts(compare(self.cohort, first.score, second.score) if can_correct else None),
        )

    def subgroups(self, division: Subgroups, predictors: Sequence[Predictor]) -> list[SubgroupAccuracy]:
        """Return each subgroup's verification rate, prevalence and accuracy."""
        members = {name: division.codes == code for code, name in enumerate(division.names)}
        found = {name: self._counts(name, mask) for name, mask in members.items()}
        large = {name: mask for name, mask in members.items() if found[name].n_patients >= MIN_CASES}
        for name, whole in by_subgroup(self.cohort, self._everyone, large).items():
            found[name].verification_rate = self._verification_rate(large[name])
            found[name].naive_prevalence = _interval(whole.naive.prevalence)
            found[name].corrected_prevalence = _interval(whole.corrected.prevalence)
        for predictor in predictors:
            for name, own in by_subgroup(self.cohort, predictor.score, large).items():
                found[name].accuracy[predictor.title] = self._corrected_if_possible(predictor, own)
        return list(found.values())

    def _counts(self, name: str, mask: NDArray) -> SubgroupAccuracy:
        n_patients = int(np.count_nonzero(np.bincount(self.patients[mask])))
        n_verified = int((self.y[mask] >= 0).sum())
        return SubgroupAccuracy(name=name, n_cases=int(mask.sum()), n_patients=n_patients, n_verified=n_verified)

    def _verification_rate(self, mask: NDArray) -> Interval:
        verified = Pool((self.y[mask] >= 0).astype(int), self.patients[mask], 2)
        return Interval.of(verified.labels.mean(), labelled_share_interval(verified, finite=False)[1])

    def _can_correct(self, predictor: Predictor) -> bool:
        return not follows_verification(~np.isnan(predictor.values), self.y >= 0)

    def _corrected_if_possible(self, predictor: Predictor, found: Assessment) -> SideBySide:
        both = _side_by_side(found)
        if self._can_correct(predictor):
            return both
        return both.model_copy(update={"corrected": AccuracyReport(), "n_extrapolated": 0})

    def _cautions(self, predictor: Predictor, found: SideBySide) -> list[str]:
        title = predictor.title
        cautions = []
        if not self._can_correct(predictor):
            cautions.append(
                f"Hardly any unverified case has a score from {title}, so its figures cannot be corrected. "
                "They describe the verified cases alone."
            )
        if found.n_extrapolated:
            cautions.append(
                f"Among those scored by {title}, no verified case is like {counted(found.n_extrapolated, 'case')} "
                f"of the {found.n_cases:,}. The corrected figures extrapolate to such cases, and their intervals "
                "allow for any outcome there. Following up a random sample would narrow them."
            )
        if predictor.ranking and predictor.ranking.is_assumed:
            order = ", ".join(step[0] for step in predictor.ranking.steps)
            cautions.append(f"The classes have no stated order, so they are taken to rise in suspicion as {order}.")
        if (auc := found.corrected.auc or found.naive.auc) and auc.high < 0.5:
            cautions.append(f"The scores of {title} are lower in disease, so its AUC is under 0.5.")
        return cautions


def _interval(found: Measure | None) -> Interval | None:
    if found is None or not all(map(math.isfinite, (found.estimate, found.low, found.high))):
        return None
    return Interval(estimate=found.estimate, low=found.low, high=found.high)


def _figures(found: Accuracy) -> AccuracyReport:
    confusion = ConfusionTable(**vars(found.confusion))
    return AccuracyReport(**{name: _interval(getattr(found, name)) for name in FIGURES}, confusion=confusion)


def _side_by_side(found: Assessment) -> SideBySide:
    return SideBySide(
        n_cases=found.n_cases,
        n_verified=found.n_verified,
        n_diseased=found.n_diseased,
        n_extrapolated=found.n_extrapolated,
        naive=_figures(found.naive),
        corrected=_figures(found.corrected),
    )


def _contrast(found: Difference | None) -> Contrast | None:
    if found is None or not math.isfinite(found.estimate + found.low + found.high):
        return None
    p = found.p if math.isfinite(found.p) else None
    return Contrast(estimate=found.estimate, low=found.low, high=found.high, p=p)


def _contrasts(found: PairedComparison | None) -> Contrasts:
    return Contrasts(**{name: _contrast(getattr(found, name)) for name in Contrasts.model_fields} if found else {})
