"""An import's events, written while readers go on answering, and made part of the log all at once.

They are numbered far ahead of the log, so whatever readers do meanwhile comes before them. A million are too many for
SQLite to copy on publishing. It takes them in short transactions, and `unpublished` hides them until the last one.
"""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING

import sqlalchemy as sa
from filelock import Timeout

from medssl.store import log
from medssl.store.bulk.staging import CHANGED, OvertakenError, StagedChange, turn
from medssl.store.consensus import Summary
from medssl.store.database.dialects import IsAmong, PlainRow, insert_rows, listed
from medssl.store.database.transactions import Database, DatabaseError, explained_errors, now
from medssl.store.schema import all_events, unpublished
from medssl.store.study import scales

if TYPE_CHECKING:
    from medssl.store.project import Project

# An import with fewer writes them all on publishing, and leaves no gap in the log's numbers.
EVENTS_AT_A_TIME = 10_000
# The numbers that are left free for readers.
GAP = 100_000
# A writer that waits for SQLite's lock only looks every 100 ms, so the lock must stay free for longer than that.
PAUSE_S = 0.11

_COLUMNS = ("id", "operation", "case", "action", "reader", "label", "undoes", "route", "at")
_FIRST_UNPUBLISHED = sa.select(unpublished.c.first_event)


class StagedLog:
    """This takes the events of one import, with what they make of their cases' rows in the queue.

    Attributes:
        as_of: The last event of the log that they are to be planned from.
    """

    def __init__(self, stage: StagedChange, *, has_new_cases: bool) -> None:
        self._stage = stage
        # An event cannot be written ahead of its case.
        self._in_steps = not (stage.database.is_postgres or has_new_cases)
        stage.rely_on(scales.in_force)
        self.as_of = stage.database.read(log.last_number)
        self._first = self.as_of + GAP + 1
        self._numbers = count(self._first)
        self._name = uuid.uuid4().hex
        self._waiting: list[log.Act] = []
        self._summaries: dict[int, Summary] = {}
        self._has_written = False
        self._free_until = 0.0

    def add(self, acts: Iterable[log.Act], summaries: Mapping[int, Summary]) -> None:
        """Take all the new events of some cases, and those cases' rows in the queue."""
        self._waiting += acts
        self._summaries.update(summaries)

    def write_ahead(self) -> None:
        """Write the events that are waiting, if they are many. Call it outside any transaction."""
        if len(self._waiting) < EVENTS_AT_A_TIME:
            return
        if not self._has_written:
            self._claim_numbers()
        rows = self._take_rows(self._numbers, now())
        if not self._in_steps:
            self._stage.insert(all_events, _COLUMNS, rows)
            return
        time.sleep(max(self._free_until - time.monotonic(), 0))
        with self._stage.database.writing_on(self._stage.connection) as connection:
            self._check_numbers_are_free(connection)
            insert_rows(connection, all_events, _COLUMNS, rows)
        self._free_until = time.monotonic() + PAUSE_S

    def take_back_overtaken(self, connection: sa.Connection) -> set[int]:
        """On publishing, drop what is staged for the cases that readers have decided meanwhile, and return those."""
        self._check_numbers_are_free(connection)
        overtaken = log.cases_decided(connection, after=self.as_of, before=self._first if self._has_written else None)
        if self._has_written:
            # The `+ 0` keeps the search to these cases' few events.
            theirs = IsAmong(all_events.c.case, listed(overtaken)), all_events.c.id + 0 >= self._first
            connection.execute(all_events.delete().where(*theirs))
        self._waiting = [act for act in self._waiting if act.case not in overtaken]
        for case in overtaken:
            self._summaries.pop(case, None)
        return overtaken

    def publish(self, connection: sa.Connection) -> None:
        """Make the events part of the log, once the overtaken cases have been planned again and added."""
        numbers = self._numbers if self._has_written else count(log.reserve_numbers(connection, len(self._waiting)))
        insert_rows(connection, all_events, _COLUMNS, self._take_rows(numbers, now()))
        log.update_queue(connection, self._summaries)
        connection.execute(unpublished.delete())

    def _claim_numbers(self) -> None:
        with self._stage.database.writing() as connection:
            if log.last_number(connection) >= self._first:
                raise OvertakenError(CHANGED)
            connection.execute(unpublished.insert().values(first_event=self._first))
        self._has_written = True

    def _check_numbers_are_free(self, connection: sa.Connection) -> None:
        """Readers who use up the gap take the numbers back."""
        if self._has_written and connection.scalar(_FIRST_UNPUBLISHED) != self._first:
            raise OvertakenError(CHANGED)

    def _take_rows(self, numbers: Iterator[int], at: datetime) -> Sequence[PlainRow]:
        when = at.isoformat(" ", "microseconds")
        acts = self._waiting
        self._waiting = []
        # Operations that rise with the numbers go at one place in their index.
        return [
            (number, f"{self._name}-{number:010}", case, action, reader, label, undoes, route, when)
            for (case, _, action, reader, label, undoes, route, _, _), number in zip(acts, numbers, strict=False)
        ]


@contextmanager
def staged_log(stage: StagedChange, *, has_new_cases: bool = False) -> Iterator[StagedLog]:
    """Yield a `StagedLog`. Whatever it wrote ahead is deleted if the block fails, or else by whoever comes next."""
    _discard_unpublished(stage.database)
    try:
        yield StagedLog(stage, has_new_cases=has_new_cases)
    except Exception:
        with suppress(DatabaseError), explained_errors():
            # Another writer may be waiting for one of the staged rows.
            stage.connection.rollback()
            _discard_unpublished(stage.database)
        raise


def discard_abandoned(project: "Project") -> None:
    """Delete the events that an import wrote ahead, and did not live to publish."""
    if project.database.read(_has_unpublished):
        with suppress(Timeout), turn(project, wait=False):
            _discard_unpublished(project.database)


def _has_unpublished(connection: sa.Connection) -> bool:
    return connection.scalar(_FIRST_UNPUBLISHED) is not None


def _discard_unpublished(database: Database) -> None:
    while database.read(_has_unpublished):
        with database.writing() as connection:
            log.discard_unpublished(connection, limit=EVENTS_AT_A_TIME)
        time.sleep(PAUSE_S)
