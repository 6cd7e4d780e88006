"""How far the reading has come, and which cases still want an answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from medssl.store import log, queue
from medssl.store.database.transactions import Connection
from medssl.store.project import Project


@dataclass(frozen=True)
class Tally:
    """The cases in use. One counts as skipped only while it has no label, and the disputed are among the labelled."""

    n_cases: int
    n_labelled: int
    n_skipped: int
    n_disputed: int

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
        free: Those that the reader could be given. Once their queue is empty, these are their skips.
        open_elsewhere: Those that the reader could be given, but that another tab has open.
        in_doubt: Those that wait for a requested second read, whoever may give it.
    """

    free: set[int]
    open_elsewhere: set[int]
    in_doubt: set[int]

    @property
    def to_be_read_blind(self) -> set[int]:
        """Return the cases whose labels the reader should not be told."""
        return self.free | self.open_elsewhere | self.in_doubt


def tally(project: Project) -> Tally:
    """Count the cases in use, by how far each has been read."""
    return project.database.read(Tally.read)


def awaiting(project: Project, reader: str, among: Sequence[int] | None = None) -> Awaiting:
    """Return the cases that still want an answer, of all or of those numbered in `among`."""
    with project.database.reading() as connection:
        wanted = queue.wanting_read(connection, reader, double_read=project.settings.double_read, among=among)
        leased = queue.leased(connection)
        in_doubt = queue.in_doubt(connection)
    return Awaiting(wanted - leased, wanted & leased, in_doubt)


def log_position(project: Project) -> int:
    """Return the `skips_after` that brings back every case skipped so far."""
    return project.database.read(log.last_number)
