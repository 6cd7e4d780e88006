"""The cases that are locked away from every model. Rows are only added, so nothing is ever unlocked.

A case keeps its row when it is removed, and so its patient and its image are locked when they come again.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from medssl.store.accounts import audit_log
from medssl.store.accounts.actors import Actor
from medssl.store.database.dialects import IsAmong, insert_rows, listed
from medssl.store.database.records import as_records
from medssl.store.database.transactions import now
from medssl.store.schema import cases, locked_cases, locks, queue, runs
from medssl.wording import counted

# A query that must not meet the test set says `not_in(LOCKED)`.
LOCKED = sa.select(locked_cases.c.case)
# Only the cases in the study have a row in the queue.
_IN_STUDY = locked_cases.c.case.in_(sa.select(queue.c.case))
_other = cases.alias()


@dataclass(frozen=True)
class Lock:
    """One act of locking. `choice` says how its cases were chosen, and names no case or patient."""

    id: int
    at: datetime
    actor: str
    choice: str
    n_cases: int


@dataclass(frozen=True)
class StudyCase:
    """What locking needs to know of a case in the study.

    Attributes:
        was_seen: A run has used it. For a locked case, that was before it was locked.
    """

    id: int
    case_id: str
    patient: str
    import_id: int
    is_locked: bool
    was_seen: bool


def numbers(connection: sa.Connection) -> list[int]:
    """Return, in order, the numbers of the locked cases that are in the study."""
    return list(connection.scalars(LOCKED.where(_IN_STUDY).order_by(locked_cases.c.case)))


def case_ids(connection: sa.Connection) -> set[str]:
    """Return the ids that the locked cases in use were imported under."""
    query = sa.select(cases.c.case_id).where(cases.c.id.in_(LOCKED), cases.c.withdrawn_at.is_(None))
    return set(connection.scalars(query))


def ever_locked(connection: sa.Connection) -> set[int]:
    """Return the numbers of the locked cases, even those that have left the study."""
    return set(connection.scalars(LOCKED))


def is_locked(connection: sa.Connection, case: int) -> bool:
    """Return whether a case is locked."""
    return connection.scalar(LOCKED.where(locked_cases.c.case == case)) is not None


def count_seen(connection: sa.Connection) -> int:
    """Count the locked cases in the study that some run had used before they were locked."""
    return connection.scalar(sa.select(sa.func.count()).where(_IN_STUDY, locked_cases.c.was_seen)) or 0


def count_known_from(connection: sa.Connection, used: Collection[int]) -> int:
    """Count the locked cases in the study whose patient or image is that of a `used` case, even one since removed."""
    rows = connection.execute(sa.select(*cases.c["id", "patient", "crop_digest"])).all()
    known = {key for case in rows if case.id in used for key in (case.patient, case.crop_digest)}
    locked = set(numbers(connection))
    return sum(case.id in locked and (case.patient in known or case.crop_digest in known) for case in rows)


def study_cases(connection: sa.Connection) -> list[StudyCase]:
    """Return the cases in the study, in order."""
    was_seen = sa.func.coalesce(locked_cases.c.was_seen, cases.c.id <= _last_seen(connection))
    marks = locked_cases.c.case.is_not(None).label("is_locked"), was_seen.label("was_seen")
    query = sa.select(*cases.c["id", "case_id", "patient", "import_id"], *marks)
    joined = cases.join(queue).outerjoin(locked_cases, locked_cases.c.case == cases.c.id)
    return as_records(StudyCase, connection.execute(query.select_from(joined).order_by(cases.c.id)))


def every(connection: sa.Connection) -> list[Lock]:
    """Return the locks, oldest first."""
    return as_records(Lock, connection.execute(locks.select().order_by(locks.c.id)))


def with_related(connection: sa.Connection, chosen: Collection[int]) -> set[int]:
    """Return what locking these cases would add: all that a patient or an image links to them, or to a locked case."""
    locked = ever_locked(connection)
    in_use = sa.select(cases.c.id).where(cases.c.withdrawn_at.is_(None))
    reached = locked | set(connection.scalars(in_use.where(IsAmong(cases.c.id, listed(chosen)))))
    newest = reached
    while newest:
        theirs = IsAmong(_other.c.id, listed(newest))
        is_linked = (cases.c[key].in_(sa.select(_other.c[key]).where(theirs)) for key in ("patient", "crop_digest"))
        newest = set(connection.scalars(in_use.where(sa.or_(*is_linked)))) - reached
        reached = reached | newest
    return reached - locked


def add(connection: sa.Connection, actor: Actor, chosen: Collection[int], choice: str) -> Sequence[int]:
    """Lock some cases with all that are related to them, log that, and return those that were not yet locked."""
    if not (new := sorted(with_related(connection, chosen))):
        return new
    last_seen = _last_seen(connection)
    connection.execute(locks.insert().values(at=now(), actor=actor.name, choice=choice, n_cases=len(new)))
    insert_rows(connection, locked_cases, ("case", "was_seen"), ((number, number <= last_seen) for number in new))
    audit_log.record(connection, actor, "locked cases", f"{counted(len(new), 'case')}: {choice}")
    return new


def _last_seen(connection: sa.Connection) -> int:
    """Return the last case of any run that has a result, or may be training."""
    has_looked = runs.c.result.is_not(None) | (runs.c.status == "running")
    return connection.scalar(sa.select(sa.func.max(runs.c.last_case)).where(has_looked)) or 0
