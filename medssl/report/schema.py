"""What a run reports. `medssl report --json` prints this, and the dashboards draw it."""

from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import BaseModel

from medssl.report.paper.schema import StudyRecord
from medssl.report.words import WORDS, Words
from medssl.stats.mechanism import SIGNIFICANCE, Basis
from medssl.stats.merging import Groups, default_name
from medssl.stats.metrics import ReliabilityBin
from medssl.stats.narrowing import Remedy
from medssl.stats.rates.presets import LabelMeaning

# The properties that every project has among its labelling rates.
SIZE = "Size in the image (mm)"
IMPORT = "Import"


class Interval(BaseModel):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: float, interval: NDArray) -> "Interval":
        """Return an estimate with the two ends in `interval`."""
        return cls(estimate=estimate, low=interval[0], high=interval[1])


ByClass = dict[str, Interval]


class EstimateReport(BaseModel):
    """One estimator's figures. `phi_ratio[a][b]` is φ_a / φ_b."""

    prevalence: ByClass
    phi: ByClass
    phi_ratio: dict[str, ByClass]


class Metrics(BaseModel):
    """Out-of-fold quality, weighted to the pool."""

    figures: dict[str, Interval]
    reliability: dict[str, list[ReliabilityBin]]


class Truth(BaseModel):
    """The known truth of a synthetic project. `phi` is the fraction of each class that was labelled."""

    prevalence: dict[str, float]
    phi: dict[str, float]


class ReaderBias(BaseModel):
    """The choices of one reader, or of one period.

    Attributes:
        n_picked: The answers that came from Browse or from a table, and not from the queue.
        ratio: How many times as likely a case of class `more` was to be labelled as one of class `less`.
        p: Tests that no class was favoured, adjusted for the number of readers or periods.
    """

    name: str
    n_answered: int
    n_skipped: int
    n_picked: int
    first_at: datetime
    last_at: datetime
    more: str | None = None
    less: str | None = None
    ratio: Interval | None = None
    p: float | None = None

    @property
    def is_biased(self) -> bool:
        """Return whether these choices clearly labelled more of one class."""
        return bool(self.ratio and self.p is not None and self.p < SIGNIFICANCE and self.ratio.low > 1)


class Level(BaseModel):
    """The cases with one value of some property, and the fraction of them that has a label."""

    name: str
    n_cases: int
    rate: Interval


class Pattern(BaseModel):
    """The labelling pattern: who chose what, when, and which kinds of case got a label.

    Attributes:
        n_skipped: The skipped cases that still have no label.
        routes: The labels, counted by how their case was reached.
    """

    n_skipped: int
    n_never_shown: int
    routes: dict[str, int]
    skip_reasons: dict[str, int]
    readers: list[ReaderBias]
    periods: list[ReaderBias]
    labelling_rates: dict[str, list[Level]]


class RoundRead(BaseModel):
    """How far a round had come. Its unanswered draws are those that were reached and have no label."""

    id: int
    kind: str
    n_drawn: int
    n_answered: int
    n_unanswered: int


class Response(BaseModel):
    """How one class's φ follows from its prevalence: 1 / φ = base + slope × prevalence."""

    base: float
    slope: float


class EmptyRegion(BaseModel):
    """A kind of case that has almost no labels. `description` completes the words "cases with"."""

    description: str
    n_cases: int
    n_labelled: int


class Sensitivity(BaseModel):
    """One class's prevalence against the assumed odds ratio of that class, labelled against unlabelled look-alikes.

    Attributes:
        prevalence: At each of `odds_ratios`, with the sampling error that would remain if it were known.
        bounds: The worst cases: that none of the unlabelled cases is of the class, and that all are.
        implied: The odds ratio that each estimate amounts to.
        tipping_point: The odds ratio at which the labels' own share would be right, if one is.
    """

    odds_ratios: list[float]
    prevalence: list[Interval]
    bounds: tuple[float, float]
    implied: dict[str, float]
    tipping_point: float | None


class ReadsUsed(BaseModel):
    """The reads in a run on outcomes.

    Attributes:
        n_excluded: The cases that were read as unreadable or not a nodule.
        are_covariates: Whether the estimates allow for verification having followed the reads.
    """

    n_read: int
    n_excluded: int
    are_covariates: bool


class Features(BaseModel):
    """How much the image, each column and the embeddings move the model's logits. The shares add up to 1.

    Attributes:
        cautions: Sentences on those that may give the label away.
    """

    image: float
    columns: dict[str, float]
    embeddings: float | None
    cautions: list[str]


class Report(EstimateReport):
    """The primary estimate's figures at the top level, and everything else that the run found.

    `n_labelled` and every prevalence leave out the cases that are not a nodule or are unreadable.
    `excluded_share` is their share of all cases, where there were enough of them to model.
    The fields from `labels_since` on say how the project stands, and are filled in when the report is read.

    Attributes:
        target: What the labels are. With outcomes, "labelled" in any field means verified.
        target_reason: Why that target was used. It is empty where the project had no outcomes.
        n_unsampled: The unlabelled cases that `best` counts from their images, and not from a random sample.
        n_equal_images: The cases that were joined to another patient's, because they share an image.
        command: Repeats the run, in the project's folder. Like `data_digest` and `study`, older reports lack it.
        narrowing: How wide the widest prevalence's interval should be after each remedy.
    """

    target: Literal["reads", "outcomes"] = "reads"
    target_reason: str = ""
    reads: ReadsUsed | None = None
    classes: list[str]
    n_cases: int
    n_labelled: int
    n_excluded: int
    excluded_share: Interval | None
    n_patients: int
    labelled: dict[str, int]
    labelled_share: ByClass
    informative_p: float | None
    self_masked_p: float | None
    basis: Basis | Literal["self-masked"]
    converged: bool
    leader: str
    best: str
    conflicts: list[str]
    estimates: dict[str, EstimateReport]
    quality: dict[str, Metrics]
    truth: Truth | None
    readers_chose: bool
    effective_size: float
    pattern: Pattern
    rounds: list[RoundRead]
    phi_response: dict[str, Response]
    n_unsampled: int
    n_equal_images: int
    regions: list[EmptyRegion]
    sensitivity: dict[str, Sensitivity]
    narrowing: dict[Remedy, float]

    run: int
    provisional: bool
    stage: str
    network: str
    features: Features | None = None
    scores_look_in_sample: bool = False
    training_phi: dict[str, float]
    settings: dict[str, Any]
    versions: dict[str, str]
    device: str
    device_note: str = ""
    seconds: float
    finished_at: datetime
    command: str | None = None
    data_digest: str | None = None
    study: StudyRecord | None = None
    labels_since: int = 0
    outcomes_since: int = 0
    cases_since: int = 0
    withdrawn_since: int = 0
    n_locked: int = 0
    locked_since: int = 0
    columns_since: list[str] = []
    rule_changed_since: bool = False
    newer_run: int | None = None
    # The project's classes from low to high as they are now, or none if they have no order. Colours follow it.
    scale: list[str] = []
    labels_are: LabelMeaning = "suspicion"
    synthetic: bool = False

    @property
    def on_outcomes(self) -> bool:
        """Return whether the run's labels are outcomes."""
        return self.target == "outcomes"

    @property
    def needs_follow_up(self) -> bool:
        """Return whether a label is a diagnosis, which no reader can give from the image."""
        return self.on_outcomes or self.labels_are == "confirmed"

    @property
    def words(self) -> Words:
        """Return the words for this run's labels. Its looks include the reads only if those were covariates."""
        words = WORDS[self.target]
        return words if self.reads and self.reads.are_covariates else replace(words, looks="looks")

    @property
    def assumes_class_alone(self) -> bool:
        """Return whether the run's method, that of medssl before 0.3, did not allow for selection by looks."""
        return "images" not in self.estimates

    @property
    def score_columns(self) -> list[str]:
        """Return the columns that the run took its scores from. If there are any, it has no network."""
        return list(self.settings["scores"])

    @property
    def merge(self) -> Groups:
        """Return the project's classes that the run counted as one, by the merged class's name."""
        groups: Groups = self.settings["merge"]
        return groups

    @property
    def members(self) -> dict[str, tuple[str, ...]]:
        """Return, for each of the run's classes, the project's classes that it holds."""
        return {name: tuple(self.merge.get(name, [name])) for name in self.classes}

    def full_name(self, name: str) -> str:
        """Name a class for somebody who does not know the merge, as in "suspicious (4+5)"."""
        joined = default_name(self.merge.get(name, [name]))
        return name if name == joined else f"{name} ({joined})"

    @property
    def real_fraction(self) -> float:
        """Return the fraction of the pool that is readable and a nodule."""
        return 1 - (self.excluded_share.estimate if self.excluded_share else 0)

    @property
    def focus(self) -> str:
        """Return `malignant`, or else the class whose prevalence the labels get most wrong."""

        def gap(name: str) -> tuple[bool, float]:
            error = self.prevalence[name].estimate - self.labelled_share[name].estimate
            return name.casefold() == "malignant", round(abs(error), 9)

        return max(reversed(self.classes), key=gap)
