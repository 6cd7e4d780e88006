"""What an evaluation finds. `medssl evaluate --json` prints this, and the Evaluation page draws it."""

from typing import Literal

from pydantic import BaseModel, computed_field

from medssl.report.schema import Interval
from medssl.stats.metrics import ReliabilityBin

PredictorKind = Literal["model", "reader", "consensus", "column", "diameter"]
# What a score's values are: chances from 0 to 1, places on a scale of classes, two values, or any other numbers.
ScoreScale = Literal["probability", "class", "binary", "number"]


class ConfusionTable(BaseModel):
    """The cases on each side of a threshold. They are counted where naive, and estimated where corrected."""

    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float


class AccuracyReport(BaseModel):
    """The figures at one threshold. One that too few verified cases stand behind is None."""

    sensitivity: Interval | None = None
    specificity: Interval | None = None
    ppv: Interval | None = None
    npv: Interval | None = None
    auc: Interval | None = None
    prevalence: Interval | None = None
    confusion: ConfusionTable | None = None


class SideBySide(BaseModel):
    """The accuracy on some cases, as it looks on the verified ones and corrected for verification bias.

    Attributes:
        n_diseased: Among the verified cases.
        n_extrapolated: The cases that are like no verified one. The corrected intervals allow for any outcome of these.
    """

    n_cases: int
    n_verified: int
    n_diseased: int
    n_extrapolated: int
    naive: AccuracyReport
    corrected: AccuracyReport


class PredictorReport(SideBySide):
    """The accuracy of the model, a reader, the consensus, a column or the diameter, on the cases that it scored.

    Attributes:
        title: What sentences and tables call it. No two have the same one.
        is_reference: It is here only to be compared with.
        threshold: The lowest value or class that is a positive result.
        positive_when: The threshold in words, such as "4A or above".
        score_note: What the score is, where its threshold came from, and which cases it is judged on.
    """

    name: str
    title: str
    kind: PredictorKind
    scale: ScoreScale
    is_reference: bool
    threshold: float | str
    positive_when: str
    score_note: str
    cautions: list[str]


class RocPoint(BaseModel):
    """A point of a ROC curve. The first has no threshold, since no case is positive there."""

    false_positive_rate: float
    sensitivity: float
    threshold: float | None


class CalibrationReport(BaseModel):
    """How a probability compares with the outcomes. The intercept is the one with the slope held at 1."""

    slope: Interval | None
    intercept: Interval | None
    bins: list[ReliabilityBin]


class Curves(BaseModel):
    """A ROC curve, which is empty with too few cases, and the calibration of a score that is a probability."""

    roc: list[RocPoint] = []
    calibration: CalibrationReport | None = None


class UnderOddsRatio(AccuracyReport):
    """The corrected figures, if disease has `odds_ratio` times the odds in verified as in unverified look-alikes."""

    odds_ratio: float


class Contrast(Interval):
    """A difference, with the p-value of there being none."""

    p: float | None


class Contrasts(BaseModel):
    """The first predictor's figures minus the second's, each at its own threshold."""

    auc: Contrast | None = None
    sensitivity: Contrast | None = None
    specificity: Contrast | None = None


class PairReport(BaseModel):
    """Two predictors, by their titles, on the cases that both scored."""

    first: str
    second: str
    n_cases: int
    n_verified: int
    naive: Contrasts
    corrected: Contrasts


class SubgroupAccuracy(BaseModel):
    """One subgroup. Too few patients leave it with its counts alone.

    Attributes:
        accuracy: By the titles of the predictors.
    """

    name: str
    n_cases: int
    n_patients: int
    n_verified: int
    verification_rate: Interval | None = None
    naive_prevalence: Interval | None = None
    corrected_prevalence: Interval | None = None
    accuracy: dict[str, SideBySide] = {}


class LockedSetReport(BaseModel):
    """What a reader of an evaluation on the locked test set should know of that set.

    Attributes:
        n_evaluations: All that are in its log, with this one. `n_exports` counts the exports of its predictions.
        n_seen: Its cases that some earlier run had used before they were locked.
        summary: All of that in sentences.
        no_model: Why the published run is left out, if it is.
    """

    n_evaluations: int
    n_exports: int
    n_seen: int
    summary: str
    no_model: str


class EvaluationReport(BaseModel):
    """An evaluation. The first of `predictors` is the primary one, whose figures are also at the top level.

    Attributes:
        positive: The outcomes that count as disease. `negative` has the others.
        run: The run whose model is among the predictors or the covariates, if there is one.
        out_of_date: What has changed since that run, as a sentence.
        covariates: What the correction rests on, by title. `covariates_dropped` were considered too, and bear on
            neither verification nor the outcome.
        curves: Of the primary predictor, under "naive" and "corrected". `odds_ratios` is its sensitivity analysis.
        diameter_note: Why the diameter is missing from the comparisons, or from some of their cases.
    """

    positive: list[str]
    negative: list[str]
    synthetic: bool
    n_cases: int
    n_patients: int
    n_verified: int
    n_diseased: int
    naive_prevalence: Interval | None
    corrected_prevalence: Interval | None
    run: int | None
    out_of_date: str
    covariates: list[str]
    covariates_dropped: list[str]
    predictors: list[PredictorReport]
    curves: dict[Literal["naive", "corrected"], Curves]
    odds_ratios: list[UnderOddsRatio]
    comparisons: list[PairReport]
    diameter_note: str
    by: str | None
    subgroups: list[SubgroupAccuracy]
    n_locked_left_out: int = 0
    test_set: LockedSetReport | None = None

    @property
    def primary(self) -> PredictorReport:
        """Return the predictor that was asked for, or else the model, the consensus or the only reader."""
        return self.predictors[0]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def naive(self) -> AccuracyReport:
        """Return the primary predictor's figures on the verified cases."""
        return self.primary.naive

    @computed_field  # type: ignore[prop-decorator]
    @property
    def corrected(self) -> AccuracyReport:
        """Return the primary predictor's figures, corrected for verification bias."""
        return self.primary.corrected
