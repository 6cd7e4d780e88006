"""What an evaluation is asked for, and which predictors answer that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.wording import first_few
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.evaluation import predictors
from medssl.workflows.evaluation.disease import find_class, positive_outcomes, ranking_of
from medssl.workflows.evaluation.findings import follows_verification
from medssl.workflows.evaluation.predictors import CONSENSUS, DIAMETER_COLUMN, MODEL, Predictor
from medssl.workflows.evaluation.study import NO_CLASS, StudyArrays

Part = Literal["everyone", "curves", "odds_ratios", "comparisons"]

READ = ("reader", "consensus")
NOTHING_TO_JUDGE = "Read some cases, train a model, or add a column of scores with `medssl import-columns`."
NO_OUTCOMES = (
    "No case has an outcome yet. Add the diagnoses from histology or follow-up with `medssl import-outcomes`, "
    "or on the Import page."
)


@dataclass(frozen=True)
class EvaluationRequest:
    """What to evaluate. With neither a `score` nor a `reader`, it is the model and every reader.

    Attributes:
        score: A numeric column. Where no column has the name, `model` and `mean_diameter_mm` are medssl's own.
        reader: A reader's name, or `consensus`.
        threshold: As it was typed: a number, a percentage or a class.
        positive: The outcomes that count as disease.
        given: Further columns that verification may have depended on.
        by: The column that makes the subgroups, or `size` or `scanner`.
        parts: What to work out besides the figures. `everyone` adds the model and the readers to a chosen predictor.
    """

    score: str | None = None
    reader: str | None = None
    threshold: str | None = None
    positive: Sequence[str] = ()
    given: Sequence[str] = ()
    by: str | None = None
    parts: Sequence[Part] = ("curves", "odds_ratios", "comparisons")


class Lineup:
    """These are the predictors that a study has without being asked, and its outcomes as disease or none.

    Attributes:
        y: 1 for a diseased case, 0 for a healthy one, and -1 for one that is not verified.
        team: The consensus, where there are several readers, and then each reader.
    """

    def __init__(self, study: StudyArrays, positive: Sequence[str] = ()) -> None:
        if not study.outcome_classes:
            raise MedsslError(NO_OUTCOMES)
        self.study = study
        occurring = [study.outcome_classes[code] for code in np.unique(study.outcomes) if code != NO_CLASS]
        if len(occurring) < 2:
            raise MedsslError(
                f"Every outcome so far is {occurring[0]}, and accuracy needs cases both with and without disease. "
                "Add the others with `medssl import-outcomes`, such as nodules that were stable on follow-up."
            )
        self.positive = positive_outcomes(positive, study.outcome_classes, study.classes, is_ordered=study.is_ordered)
        self.y = np.array([*(name in self.positive for name in study.outcome_classes), -1])[study.outcomes]
        ranking = ranking_of(study.classes, self.positive, is_ordered=study.is_ordered)
        self.model = predictors.of_model(study, study.result, self.positive, ranking) if study.result else None
        self.readers = {name: predictors.of_reader(study, name, ranking) for name in study.answers}
        self.consensus = predictors.of_consensus(study, ranking) if self.readers else None
        self.team = [self.consensus] if self.consensus and len(self.readers) > 1 else []
        self.team += self.readers.values()
        self.diameters = []
        if study.diameters_mm is not None and not np.isnan(study.diameters_mm).all():
            self.diameters.append(predictors.of_outlines(study.diameters_mm))
        if DIAMETER_COLUMN in study.column_names and study.column(DIAMETER_COLUMN).dtype != object:
            self.diameters.append(predictors.of_column(study, DIAMETER_COLUMN))

    @property
    def everyone(self) -> list[Predictor]:
        """Return the model, if there is one, and the team."""
        return [self.model, *self.team] if self.model else self.team

    @property
    def at_hand(self) -> list[Predictor]:
        """Return all that verification is taken to have depended on, unless more is given."""
        return [*self.everyone, *self.diameters]

    def offered(self) -> dict[str, EvaluationRequest]:
        """Return a request for each thing that can be evaluated, by its title."""
        found = {
            each.title: EvaluationRequest(reader=each.name) if each.kind in READ else EvaluationRequest(score=each.name)
            for each in self.at_hand
        }
        found |= {f"column {name}": EvaluationRequest(score=name) for name in self.study.numeric_columns}
        if not found:
            raise MedsslError(f"There is nothing to evaluate yet. {NOTHING_TO_JUDGE}")
        return found

    def judged(self, request: EvaluationRequest) -> list[Predictor]:
        """Return the predictors that a request is about, the primary one first, each at its threshold."""
        if request.score is not None and request.reader is not None:
            raise MedsslError("Evaluate either a score or a reader, not both at once.")
        if request.score is None and request.reader is None:
            return _at_threshold(self.everyone or self._without_model_or_reader(), request.threshold)
        chosen = self.reader(request.reader) if request.reader is not None else self.score(request.score or "")
        others = [each for each in self.everyone if each.title != chosen.title and "everyone" in request.parts]
        if request.threshold is None:
            return [chosen, *others]
        # Readers are compared at one threshold.
        alike = [each.at(request.threshold) if _share_classes(each, chosen) else each for each in others]
        return [chosen.at(request.threshold), *alike]

    def references(self, judged: Sequence[Predictor]) -> list[Predictor]:
        """Return what the judged predictors are compared with, besides one another."""
        found = [*self.diameters, *([self.model] if self.model else [])]
        if judged[0].kind not in READ:
            found += self.team[:1]
        titles = {each.title for each in judged}
        return [each for each in found if each.title not in titles]

    def reader(self, name: str) -> Predictor:
        """Return a reader by their name, or the consensus."""
        if found := name if name in self.readers else find_class(name, list(self.readers)):
            return self.readers[found]
        if not self.consensus:
            raise MedsslError("No reader has labelled a case yet. Read some, or add reads with `medssl import-labels`.")
        if name.casefold() == CONSENSUS:
            return self.consensus
        raise MedsslError(
            f"No reader '{name}' has labelled a case. Choose from {first_few([CONSENSUS, *self.readers], 20)}."
        )

    def score(self, name: str) -> Predictor:
        """Return a column by its name, or else the model or the measured diameter."""
        if name in self.study.column_names or name not in (MODEL, MEAN_DIAMETER):
            return predictors.of_column(self.study, name)
        if found := next((each for each in (self.model, *self.diameters) if each and each.name == name), None):
            return found
        if name == MEAN_DIAMETER:
            raise MedsslError("No case has a measured diameter. Only CT is measured, while the app runs.")
        if self.study.result:
            raise MedsslError(f"The published run's classes say nothing of {' or '.join(self.positive)}.")
        raise MedsslError("No run has finished yet. Start one with `medssl train`, or on the Train page.")

    def follows_verification(self, values: NDArray) -> bool:
        """Return whether some numbers or text exist almost only for the verified cases."""
        is_recorded = values.astype(bool) if values.dtype == object else ~np.isnan(values)
        return follows_verification(is_recorded, self.y >= 0)

    def _without_model_or_reader(self) -> list[Predictor]:
        if self.diameters:
            return self.diameters[:1]
        columns = self.study.numeric_columns
        advice = f"Choose a column with --score: {first_few(columns, 20)}." if columns else NOTHING_TO_JUDGE
        raise MedsslError(f"There is no model and no reader to evaluate. {advice}")


def _share_classes(one: Predictor, other: Predictor) -> bool:
    return one.ranking is not None and one.ranking == other.ranking


def _at_threshold(several: Sequence[Predictor], threshold: str | None) -> list[Predictor]:
    """Give a threshold to the predictors that have it as a class, or else to the first."""
    if threshold is None:
        return list(several)
    has_it = [bool(each.ranking and find_class(threshold, list(each.ranking.ranks))) for each in several]
    has_it[0] |= not any(has_it)
    return [each.at(threshold) if takes else each for each, takes in zip(several, has_it, strict=True)]
