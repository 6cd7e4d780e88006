"""How far the reading has come, for the study and for each reader, and which cases still want an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from medssl.store import log, queue
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.reading import activity, practice, repeats, serving, standing
from medssl.store.settings import ProjectSettings

# A pace from fewer answers than this says too little about the time that is left.
MIN_READS_FOR_ESTIMATE = 5


@dataclass(frozen=True)
class Tally:
    """The cases in use. One counts as skipped only while it has no label, and the disputed are among the labelled.

    Attributes:
        n_own: The reader's own reads, in a queue whose count of labels would not follow their work. Repeats count,
            so that it gives none away.
        n_own_total: What `n_own` will come to, where that is known.
    """

    n_cases: int
    n_labelled: int
    n_skipped: int
    n_disputed: int
    n_own: int | None = None
    n_own_total: int | None = None

    @classmethod
    def read(cls, connection: Connection) -> "Tally":
        """Count the cases within a transaction."""
        states = queue.count_states(connection)
        return cls(states.total(), states["labelled"] + states["disputed"], states["skipped"], states["disputed"])

    @property
    def n_unanswered(self) -> int:
        """Return how many cases nobody has answered or skipped."""
        return self.n_cases - self.n_labelled - self.n_skipped


@dataclass(frozen=True)
class Awaiting:
    """The cases that still want an answer.

    Attributes:
        free: Those that the reader could be given, repeats too. Once their queue is empty, these are their skips.
        open_elsewhere: Those that the reader could be given, but that other tabs have open.
        in_doubt: Those that wait for a requested second read, whoever may give it.
    """

    free: set[int]
    open_elsewhere: set[int]
    in_doubt: set[int]

    @property
    def to_be_read_blind(self) -> set[int]:
        """Return the cases whose labels the reader should not be told."""
        return self.free | self.open_elsewhere | self.in_doubt


@dataclass(frozen=True)
class ReaderProgress:
    """One reader's work so far, and what is left of it.

    Attributes:
        n_read: The study's cases that they have answered by any route, and their `n_repeated` repeats.
        n_skipped: The cases and repeats that they have skipped, and not answered since.
        n_left: What their queue has still to give them, repeats too. Skips and practice cases are not among these.
        is_shared: Whether other readers may take some of those, so that `n_left` and `seconds_left` are the most.
        n_practice: The practice cases that readers are given. They have answered `n_practised` of these.
        last_active: In UTC.
    """

    reader: str
    n_read: int
    n_repeated: int
    n_skipped: int
    n_left: int
    is_shared: bool
    n_practised: int
    n_practice: int
    median_seconds: float | None
    last_active: datetime | None

    @property
    def seconds_left(self) -> float | None:
        """Return how long the rest would take at their median pace, once they have one."""
        if self.median_seconds is None or self.n_read < MIN_READS_FOR_ESTIMATE:
            return None
        return self.n_left * self.median_seconds

    @property
    def time_left(self) -> str | None:
        """Return `seconds_left` in words, such as "2 h 5 min", or None if it is unknown or nothing is left."""
        if self.seconds_left is None or not self.n_left:
            return None
        hours, minutes = divmod(max(1, round(self.seconds_left / 60)), 60)
        return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def tally(project: Project) -> Tally:
    """Count the cases in use, by how far each has been read."""
    return project.database.read(Tally.read)


def awaiting(project: Project, reader: str, among: Sequence[int] | None = None) -> Awaiting:
    """Return the cases that still want an answer, of all or of those numbered in `among`."""
    with project.database.reading() as connection:
        found = serving.availability(connection, serving.CaseRequest(reader, project.settings), among)
        cutoff = repeats.cutoff(connection, project.settings.repeat_read)
        to_repeat = repeats.pending(connection, reader, cutoff=cutoff)
        in_doubt = queue.in_doubt(connection)
    free = {case for case, state in found.items() if state in ("free", "skipped") or case in to_repeat}
    return Awaiting(free, {case for case, state in found.items() if state == "held"}, in_doubt)


def own_progress(project: Project, reader: str) -> ReaderProgress:
    """Return a reader's progress. Only a researcher may ask for someone else's."""
    project.require("reader" if reader == project.actor.name else "researcher")
    with project.database.reading() as connection:
        return _progress_of(connection, [reader], project.settings)[0]


def team_progress(project: Project) -> list[ReaderProgress]:
    """Return the progress of whoever has read in the app or has a reader's account, by name."""
    project.require("researcher")
    with project.database.reading() as connection:
        return _progress_of(connection, activity.readers(connection), project.settings)


def count_disputes_waiting(project: Project) -> int:
    """Count the disputed cases that cannot be adjudicated yet, since a reader has still to read them."""
    project.require("researcher")
    return project.database.read(serving.count_disputes_waiting, project.settings)


def log_position(project: Project) -> int:
    """Return the `skips_after` that brings back every case skipped so far."""
    return project.database.read(log.last_number)


def _progress_of(connection: Connection, readers: Sequence[str], settings: ProjectSettings) -> list[ReaderProgress]:
    wanted = standing.demand(connection, settings)
    served = {each.case for each in practice.every(connection) if not each.retired}
    return [_reader_progress(connection, reader, wanted, served) for reader in readers]


def _reader_progress(connection: Connection, reader: str, wanted: standing.Demand, served: set[int]) -> ReaderProgress:
    """Return one reader's progress, given what the study wants and the practice cases that it serves."""
    done = activity.of_reader(connection, reader)
    own = standing.of_reader(connection, reader, wanted)
    to_repeat = repeats.pending(connection, reader, cutoff=wanted.cutoff)
    n_skipped_repeats = sum(to_repeat.values())
    return ReaderProgress(
        reader=reader,
        n_read=own.counts["answered"] + done.n_repeated,
        n_repeated=done.n_repeated,
        n_skipped=own.n_skipped + n_skipped_repeats,
        n_left=own.n_reads_left + len(to_repeat) - n_skipped_repeats,
        is_shared=wanted.settings.readers_per_case != "all",
        n_practised=len(done.practised & served),
        n_practice=len(served),
        median_seconds=activity.median_seconds(connection, reader),
        last_active=done.last_active,
    )
