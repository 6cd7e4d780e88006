"""What a run records of its cases, its reads and its networks. The project moves on, so none can be counted later."""

from pydantic import BaseModel


class CaseCounts(BaseModel):
    """Where the imported cases had gone. The other counts add up to `n_imported`.

    Attributes:
        left_out: The cases outside the run, by the reason.
        answers: The run's cases whose consensus was a class, by the readers' own classes.
        exclusions: Those whose consensus was that they are unreadable or not a nodule.
        n_skipped: Those with no answer that somebody had skipped. `n_unread` counts the rest.
    """

    n_imported: int
    left_out: dict[str, int]
    answers: dict[str, int]
    exclusions: dict[str, int]
    n_skipped: int
    n_unread: int


class ReadCounts(BaseModel):
    """How the run's cases were read. Each reader's latest answer to a case is one read.

    Attributes:
        cases_by_readers: How many cases had each number of readers.
        n_disputed: The cases whose readers differed too much, and that nobody had ruled on.
        n_imported: The reads that came from a table.
        n_saw_prediction: The reads by somebody who had seen the case's prediction, and likewise its outline.
        n_unrecorded: The reads in the app from before it recorded both of those.
    """

    n_readers: int
    n_reads: int
    cases_by_readers: dict[int, int]
    n_adjudicated: int
    n_disputed: int
    n_imported: int
    n_saw_prediction: int
    n_saw_outline: int
    n_unrecorded: int


Quartiles = tuple[float, float, float]


class Characteristic(BaseModel):
    """One row of the table of cases. Each pair is of the labelled and then the unlabelled cases.

    Attributes:
        level: The value whose cases `counts` has. A row of `quartiles` has none.
        quartiles: None where too few patients have a value.
        difference: Standardised, labelled less unlabelled. None where it is not defined.
    """

    name: str
    level: str | None = None
    counts: tuple[int, int] | None = None
    quartiles: tuple[Quartiles | None, Quartiles | None] | None = None
    difference: float | None


class Characteristics(BaseModel):
    """The labelled against the unlabelled cases. A patient may have cases of both kinds."""

    n_cases: tuple[int, int]
    n_patients: tuple[int, int]
    rows: list[Characteristic]


class StageSchedule(BaseModel):
    """One stage's steps for each fold, and its peak learning rate."""

    steps: int
    learning_rate: float


class NetworkRecord(BaseModel):
    """One fold's network, and how long it trained.

    Attributes:
        image_shape: Of one case's grid: (channels, *space).
        field_mm: The side of that grid, where the images are CT.
        second: The schedule of every stage after the first.
    """

    n_parameters: int
    n_folds: int
    image_shape: list[int]
    field_mm: float | None
    first: StageSchedule
    second: StageSchedule


class StudyRecord(BaseModel):
    """The study as the run found it. A run on a researcher's own scores has no `network`."""

    cases: CaseCounts
    reads: ReadCounts
    characteristics: Characteristics
    network: NetworkRecord | None
