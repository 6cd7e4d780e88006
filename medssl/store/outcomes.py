"""The cases' outcomes: diagnoses from histology or follow-up, which are kept apart from what readers answered.

Rows are only added, an import at a time, so an import's number is a snapshot. A correction is a newer row, and so is
taking an outcome back. Rows go only with their case, when it is withdrawn or removed.
"""

import datetime
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import sqlalchemy as sa

from medssl.store.bulk.staging import StagedChange
from medssl.store.database.dialects import PlainRow, insert_rows
from medssl.store.database.records import as_records
from medssl.store.database.transactions import now
from medssl.store.locking.locks import LOCKED
from medssl.store.schema import cases, outcome_imports, outcomes, queue

BENIGN_AND_MALIGNANT = ("benign", "malignant")
# In a table, this word in the place of a diagnosis takes the outcome back.
RETRACTED = "retracted"

_later = outcomes.alias()
_REPLACES = (_later.c.case == outcomes.c.case) & (_later.c.number > outcomes.c.number)
# Only the cases in the study have a row in the queue.
_OF_STUDY = outcomes.join(queue, queue.c.case == outcomes.c.case)
_NOT_LOCKED = outcomes.c.case.not_in(LOCKED)
_LOG = sa.select(outcomes, *outcome_imports.c["actor", "at"], cases.c.case_id).join(outcome_imports).join(cases)


@dataclass(frozen=True)
class Outcome:
    """A case's diagnosis.

    Attributes:
        outcome: One of the project's classes, or else benign or malignant.
        source: How it is known, such as "histology" or "follow-up".
    """

    outcome: str
    source: str | None = None
    date: datetime.date | None = None


@dataclass(frozen=True)
class LoggedOutcome:
    """A row of the log of outcomes.

    Attributes:
        number: The number of the import that brought it, which `actor` made `at` that time.
        outcome: None where the case's outcome was taken back.
    """

    number: int
    case: int
    case_id: str
    outcome: str | None
    source: str | None
    date: datetime.date | None
    actor: str
    at: datetime.datetime


def add(connection: sa.Connection, actor: str, new: Mapping[int, Outcome | None]) -> None:
    """Log one import's outcomes, by their cases' numbers. None takes a case's outcome back."""
    _write(partial(insert_rows, connection), last_number(connection) + 1, actor, new)


def stage_import(stage: StagedChange, actor: str, new: Mapping[int, Outcome | None]) -> None:
    """Do as `add` does, once the stage is published. It must rely on `last_number`."""
    _write(stage.insert, stage.database.read(last_number) + 1, actor, new)


def _write(insert: Callable[..., object], number: int, actor: str, new: Mapping[int, Outcome | None]) -> None:
    if not new:
        return
    insert(outcome_imports, ("id", "actor", "at"), [(number, actor, now().isoformat(" ", "microseconds"))])
    rows = ((number, case, *_cells(each)) for case, each in new.items())
    insert(outcomes, ("number", "case", "outcome", "source", "date"), rows)


def _cells(given: Outcome | None) -> PlainRow:
    if not given:
        return None, None, None
    return given.outcome, given.source, given.date.isoformat() if given.date else None


def last_number(connection: sa.Connection) -> int:
    """Return the number of the newest import of outcomes, or zero. It never falls, even after a withdrawal."""
    return connection.scalar(sa.select(sa.func.max(outcome_imports.c.id))) or 0


def current(connection: sa.Connection, last: int | None = None) -> dict[int, Outcome]:
    """Return the outcome of each case in the study that has one, by its number, now or as of an import."""
    query = sa.select(*outcomes.c["case", "outcome", "source", "date"]).select_from(_OF_STUDY).where(_in_force(last))
    rows = connection.execute(query.order_by(outcomes.c.case))
    return {case: Outcome(outcome, source, date) for case, outcome, source, date in rows}


def has_one(connection: sa.Connection, case: int) -> bool:
    """Return whether a case has an outcome."""
    return bool(connection.scalar(sa.select(sa.exists().where(outcomes.c.case == case, _in_force(None)))))


def counts(connection: sa.Connection, last: int | None = None, *, with_locked: bool = True) -> dict[str, int]:
    """Return how many cases in the study have each outcome, now or as of an import."""
    query = sa.select(outcomes.c.outcome, sa.func.count()).select_from(_OF_STUDY).where(_in_force(last))
    if not with_locked:
        query = query.where(_NOT_LOCKED)
    return {row[0]: row[1] for row in connection.execute(query.group_by(outcomes.c.outcome))}


def classes(
    connection: sa.Connection, project_classes: Sequence[str], last: int | None = None, *, with_locked: bool = True
) -> tuple[str, ...]:
    """Return the outcomes' classes, in order, or none where there is no outcome.

    They are benign and malignant where no other occurs, and otherwise those of the project's classes that occur.
    """
    occurring = counts(connection, last, with_locked=with_locked).keys()
    pair = benign_and_malignant(project_classes)
    if occurring and occurring <= set(pair):
        return pair
    # A class that only earlier outcomes had may have left the project since.
    return (*(name for name in project_classes if name in occurring), *sorted(occurring - set(project_classes)))


def benign_and_malignant(project_classes: Collection[str]) -> tuple[str, ...]:
    """Return these two outcomes, each spelt as the project spells it if it has such a class."""
    own = {name.casefold(): name for name in project_classes}
    return tuple(own.get(name, name) for name in BENIGN_AND_MALIGNANT)


def choices(project_classes: Sequence[str]) -> tuple[str, ...]:
    """Return what a project's outcomes can be.

    >>> choices(["1", "2"]), choices(["Benign", "unsure"])
    (('benign', 'malignant', '1', '2'), ('Benign', 'malignant', 'unsure'))
    """
    return tuple(dict.fromkeys([*benign_and_malignant(project_classes), *project_classes]))


def count_changes_after(connection: sa.Connection, last: int) -> int:
    """Count the cases whose outcome was added, corrected or taken back since an import, but for locked ones."""
    return (
        connection.scalar(
            sa.select(sa.func.count(outcomes.c.case.distinct())).where(outcomes.c.number > last, _NOT_LOCKED)
        )
        or 0
    )


def history(connection: sa.Connection, case: int | None = None) -> list[LoggedOutcome]:
    """Return every row of the log, or one case's, oldest first."""
    query = _LOG if case is None else _LOG.where(outcomes.c.case == case)
    return as_records(LoggedOutcome, connection.execute(query.order_by(outcomes.c.number, outcomes.c.case)))


def _in_force(last: int | None) -> sa.ColumnElement[bool]:
    if last is None:
        return outcomes.c.outcome.is_not(None) & ~sa.exists().where(_REPLACES)
    replaced = sa.exists().where(_REPLACES, _later.c.number <= last)
    return outcomes.c.outcome.is_not(None) & (outcomes.c.number <= last) & ~replaced
