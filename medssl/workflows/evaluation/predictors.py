"""The model, a reader, the consensus, a column or the diameter, as a score for each case and a threshold."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.report.evaluation.schema import PredictorKind, ScoreScale
from medssl.report.scores import columns_as_given
from medssl.stats.verification.variables import IndexTest
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.evaluation.disease import Ranking, find_class
from medssl.workflows.evaluation.study import StudyArrays, aligned
from medssl.workflows.runs.reporting import Published

MODEL = "model"
CONSENSUS = "consensus"
DIAMETER_COLUMN = "diameter_mm"
# From this diameter, Lung-RADS and the Fleischner Society would have a solid nodule worked up.
WORK_UP_MM = 8.0


@dataclass(frozen=True)
class Predictor:
    """Something that scores cases, higher for disease.

    Attributes:
        values: NaN for a case that it has not scored.
        threshold: The lowest value that is a positive result. On a scale of classes, it is a rank.
        description: What the score is, as a sentence.
        why_threshold: Completes "The threshold is the default,". It is empty once a user has chosen one.
        ranking: The scale, where the score is a class or an expected class.
    """

    name: str
    title: str
    kind: PredictorKind
    scale: ScoreScale
    values: NDArray
    threshold: float
    description: str
    why_threshold: str
    ranking: Ranking | None = None
    unit: str = ""

    @cached_property
    def score(self) -> IndexTest:
        """Return it as the statistics take it. An expected rank counts as the class that it is nearest to."""
        is_expected = self.kind == "model" and self.ranking is not None
        return IndexTest(self.values, self.threshold - 0.5 * is_expected)

    @property
    def stated_threshold(self) -> float | str:
        """Return the threshold as a user gives it: a number or a class."""
        return self.ranking.steps[int(self.threshold)][0] if self.ranking else self.threshold

    @property
    def positive_when(self) -> str:
        """Say which results are positive."""
        if self.ranking:
            return self.ranking.in_words(int(self.threshold))
        if self.scale == "probability":
            return f"{100 * self.threshold:.4g}% or above"
        return f"{self.threshold:.6g}{self.unit} or above"

    def at(self, threshold: str) -> "Predictor":
        """Return it with the threshold that a user gave."""
        return replace(self, threshold=self._parse(threshold.strip()), why_threshold="")

    def _parse(self, text: str) -> float:
        if self.ranking:
            ranks = self.ranking.ranks
            if rank := ranks.get(find_class(text, list(ranks)) or ""):
                return rank
            offered = ", ".join(self.ranking.thresholds)
            raise MedsslError(f"The threshold of {self.title} is the lowest class that is positive: one of {offered}.")
        is_percent = self.scale == "probability" and text.endswith("%")
        try:
            number = float(text[:-1]) / 100 if is_percent else float(text)
        except ValueError:
            number = math.nan
        if self.scale == "probability" and not 0 <= number <= 1:
            raise MedsslError(f"The threshold of {self.title} is a probability, such as 0.3 or 30%, not '{text}'.")
        if not math.isfinite(number):
            raise MedsslError(f"The threshold of {self.title} is a number, such as {self.threshold:.6g}, not '{text}'.")
        return number


def of_reader(study: StudyArrays, name: str, ranking: Ranking) -> Predictor:
    """Return a reader's present answers as a score."""
    description = "A reader is judged on the cases that they gave a class."
    # "Reader 2" says what it is, and its capital keeps it apart from every other title.
    title = name if name[0].isupper() and "reader" in name.casefold() else f"reader {name}"
    return _of_classes(study, study.answers[name], ranking, name, title, "reader", description)


def of_consensus(study: StudyArrays, ranking: Ranking) -> Predictor:
    """Return the cases' labels as a score."""
    description = "The consensus is each case's label, after any ruling, and is judged on the cases that have one."
    return _of_classes(study, study.consensus, ranking, CONSENSUS, "the readers' consensus", "consensus", description)


def of_outlines(diameters_mm: NDArray) -> Predictor:
    """Return the mean diameters of the automatic outlines as a score."""
    description = "The diameter is the mean of the long and the short axis of the automatic outline."
    return _of_diameters(diameters_mm, MEAN_DIAMETER, "the measured diameter", description)


def of_column(study: StudyArrays, name: str) -> Predictor:
    """Return a metadata column as a score. Its usual threshold is chosen without a look at the outcomes."""
    values = study.column(name)
    if values.dtype == object:
        raise MedsslError(f"The column '{name}' holds text, so it cannot be a score. Import it again as numbers.")
    title = f"column {name}"
    description = "A column is judged on the cases that have a value, and a higher one counts as more suspicious."
    if name.endswith(DIAMETER_COLUMN):
        return _of_diameters(values, name, title, description)
    recorded = values[~np.isnan(values)]
    distinct = np.unique(recorded)
    if len(distinct) == 1:
        raise MedsslError(f"The column '{name}' has the same value for every case, so it cannot be a score.")
    if len(distinct) == 2:
        return Predictor(name, title, "column", "binary", values, distinct[1], description, "the higher of its values")
    if distinct[0] >= 0 and distinct[-1] <= 1:
        return Predictor(name, title, "column", "probability", values, 0.5, description, "an even chance")
    # Rounded as it is shown, so that the same threshold can be typed.
    median = float(f"{np.quantile(recorded, 0.5, method='higher'):.6g}")
    if median <= distinct[0]:
        why = "its second lowest value, since most cases have the lowest"
        return Predictor(name, title, "column", "number", values, distinct[1], description, why)
    return Predictor(name, title, "column", "number", values, median, description, "its median over all cases")


def of_model(study: StudyArrays, result: Published, positive: tuple[str, ...], ranking: Ranking) -> Predictor | None:
    """Return a run's out-of-fold scores, or None if its classes say nothing of the disease.

    They are the chance of the disease where the run has that as a class, and otherwise the expected rank.
    """
    report = result.report
    scores = result.locked_scores if study.is_locked else result.own
    # Not `if_unlabelled`, which knows whether the case was verified.
    probabilities = scores["corrected"].astype(float)
    learnt = f"by networks of run {report.run} that learnt from the {report.target} of other patients"
    if report.score_columns:
        learnt = f"as run {report.run} calibrated it from {columns_as_given(report.score_columns)}"
    is_disease = [
        bool(find_class(name, positive)) or all(find_class(member, positive) for member in members)
        for name, members in report.members.items()
    ]
    covered = {each.casefold() for name, members in report.members.items() for each in (name, *members)}
    mixes = any(
        not flag and any(find_class(member, positive) for member in members)
        for flag, members in zip(is_disease, report.members.values(), strict=True)
    )
    if not mixes and not all(is_disease) and all(name.casefold() in covered for name in positive):
        values = aligned(study.numbers, scores["numbers"], probabilities[:, is_disease].sum(1).clip(0, 1), np.nan)
        description = f"The model's score is the chance of {' or '.join(positive)}, {learnt}."
        return Predictor(MODEL, "the model", "model", "probability", values, 0.5, description, "an even chance")
    if not (merged := _merged_ranking(result, ranking)):
        return None
    expected = probabilities @ np.array([merged.ranks[name] for name in report.classes])
    values = aligned(study.numbers, scores["numbers"], expected, np.nan)
    description = (
        f"The model's score is its expected class, {learnt}. At a threshold, that counts as the nearest class."
    )
    why = _why_class(merged, positive=False)
    return Predictor(MODEL, "the model", "model", "class", values, merged.usual_step, description, why, merged)


def _merged_ranking(result: Published, ranking: Ranking) -> Ranking | None:
    """Rank a run's classes, each by the mean rank of the project's classes that it holds."""
    ranks = ranking.ranks
    members = result.report.members
    if not all(member in ranks for own in members.values() for member in own):
        return None
    means = {name: float(np.mean([ranks[member] for member in own])) for name, own in members.items()}
    levels = sorted(set(means.values()))
    if len(levels) < 2:
        return None
    steps = tuple(tuple(name for name in means if means[name] == level) for level in levels)
    usual = int(np.clip(np.searchsorted(levels, ranking.usual_step - 0.5), 1, len(levels) - 1))
    return Ranking(steps, usual, ranking.is_assumed)


def _of_classes(
    study: StudyArrays, codes: NDArray, ranking: Ranking, name: str, title: str, kind: PredictorKind, description: str
) -> Predictor:
    # The code of no class is -1, which takes the NaN at the end.
    values = np.array([*(ranking.ranks[each] for each in study.classes), np.nan])[codes]
    names_disease = bool(find_class(ranking.steps[ranking.usual_step][0], study.outcome_classes))
    why = _why_class(ranking, positive=names_disease)
    return Predictor(name, title, kind, "class", values, ranking.usual_step, description, why, ranking)


def _why_class(ranking: Ranking, *, positive: bool) -> str:
    if positive:
        return "which is to name the disease"
    return "the higher class" if len(ranking.steps) == 2 else "the first class above the middle of the scale"


def _of_diameters(values: NDArray, name: str, title: str, description: str) -> Predictor:
    why = "the size from which guidelines have a solid nodule worked up"
    return Predictor(name, title, "diameter", "number", values, WORK_UP_MM, description, why, unit=" mm")
