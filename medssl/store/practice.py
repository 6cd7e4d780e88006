"""Practice cases, which teach readers and take no part in the study. Such a case has no row in the queue."""

from dataclasses import dataclass

import sqlalchemy as sa

from medssl.store.database.transactions import now
from medssl.store.log import NOT_RETRACTED
from medssl.store.schema import cases, events, practice_cases, queue

_SERVED = ~practice_cases.c.retired
_DONE_BY_ME = sa.exists().where(
    events.c.case == practice_cases.c.case,
    events.c.reader == sa.bindparam("reader"),
    NOT_RETRACTED,
    (events.c.action == "practised") | ((events.c.action == "skipped") & (events.c.id > sa.bindparam("skips_after"))),
)
_NEXT = sa.select(practice_cases.c.case).where(_SERVED, ~_DONE_BY_ME).order_by(practice_cases.c.position).limit(1)
_IS_PRACTICE = sa.select(practice_cases.c.case).where(practice_cases.c.case == sa.bindparam("case"))
_EVERY = sa.select(practice_cases, cases.c.case_id).join(cases).order_by(practice_cases.c.position)


@dataclass(frozen=True)
class PracticeCase:
    """A case whose reference answer a reader is told once they have given their own.

    Attributes:
        case: Its number. `case_id` is the id that it was imported under.
        position: Its place among the practice cases that readers are given, from 1 to `total`.
        retired: It is given to nobody any more, but stays out of the study. A reader may still have it open, and for
            them it counts as one of the `total`.
    """

    case: int
    case_id: str
    reference: str
    explanation: str
    position: int
    total: int
    retired: bool = False


def next_for(connection: sa.Connection, reader: str, skips_after: int) -> int | None:
    """Return the first practice case that `reader` has not answered, nor skipped since an event."""
    return connection.scalar(_NEXT, {"reader": reader, "skips_after": skips_after})


def get(connection: sa.Connection, case: int) -> PracticeCase | None:
    """Return the practice case with this number, or None if it is no practice case."""
    if not connection.scalar(_IS_PRACTICE, {"case": case}):
        return None
    return next(each for each in every(connection) if each.case == case)


def every(connection: sa.Connection) -> list[PracticeCase]:
    """Return the practice cases, retired ones too, in the order that readers are given them."""
    rows = connection.execute(_EVERY).all()
    n_served = sum(not row.retired for row in rows)
    found = []
    n_before = 0
    for row in rows:
        total = n_served + row.retired
        found.append(
            PracticeCase(row.case, row.case_id, row.reference, row.explanation, n_before + 1, total, row.retired)
        )
        n_before += not row.retired
    return found


def add(connection: sa.Connection, case: int, reference: str, explanation: str = "") -> None:
    """Take a case out of the study, and make it the last practice case."""
    last = connection.scalar(sa.select(sa.func.max(practice_cases.c.position))) or 0
    values = {"reference": reference, "explanation": explanation, "position": last + 1, "retired": False}
    connection.execute(practice_cases.insert().values(**values, case=case, added_at=now()))
    connection.execute(queue.delete().where(queue.c.case == case))
