"""Practice cases, which teach readers and take no part in the study. Such a case has no row in the queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from medssl.store.cases import enqueue
from medssl.store.database.records import as_records
from medssl.store.database.transactions import Clock
from medssl.store.log import EVENTS, NOT_RETRACTED, LoggedEvent
from medssl.store.runs import ACTIVE
from medssl.store.schema import cases, events, outcomes, practice_cases, queue, round_draws, rounds, runs

# Why a case has to stay in the study, and why a practice case has to stay out of it.
ReasonToStayIn = Literal["answered", "verified", "shown", "drawn", "duplicate"]
ReasonToStayOut = Literal["shown", "round", "run"]

_SERVED = ~practice_cases.c.retired
_DONE_BY_ME = sa.exists().where(
    events.c.case == practice_cases.c.case,
    # The `+ ""` keeps SQLite to the case's few events. By the reader's index, it would go through all of theirs.
    events.c.reader + "" == sa.bindparam("reader"),
    NOT_RETRACTED,
    (events.c.action == "practised") | ((events.c.action == "skipped") & (events.c.id > sa.bindparam("skips_after"))),
)
_NEXT = (
    sa.select(practice_cases.c.case)
    .where(_SERVED, ~_DONE_BY_ME, practice_cases.c.case != sa.bindparam("besides"))
    .order_by(practice_cases.c.position)
    .limit(1)
)
_IS_PRACTICE = sa.select(practice_cases.c.case).where(practice_cases.c.case == sa.bindparam("case"))
_EVERY = sa.select(practice_cases, cases.c.case_id).join(cases).order_by(practice_cases.c.position)

_IN_STUDY = sa.select(cases.c.id).join(queue)
_SHARED_IMAGES = (
    sa.select(cases.c.crop_digest).join(queue).group_by(cases.c.crop_digest).having(sa.func.count() > 1).correlate(None)
)
_STAYS_IN: dict[ReasonToStayIn, sa.ColumnElement[bool]] = {
    "answered": queue.c.n_answers > 0,
    "verified": sa.exists().where(outcomes.c.case == cases.c.id),
    "shown": sa.exists().where(events.c.case == cases.c.id),
    "drawn": cases.c.id.in_(sa.select(round_draws.c.case)),
    "duplicate": cases.c.crop_digest.in_(_SHARED_IMAGES),
}
_STAYS_OUT: dict[ReasonToStayOut, sa.ColumnElement[bool]] = {
    "shown": sa.exists().where(events.c.case == practice_cases.c.case),
    "round": sa.exists().where(rounds.c.closed_at.is_(None) | (rounds.c.closed_at >= practice_cases.c.added_at)),
    "run": sa.exists().where(
        runs.c.status.in_(ACTIVE) | ((runs.c.status == "finished") & (runs.c.alive_at >= practice_cases.c.added_at))
    ),
}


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


def next_for(connection: sa.Connection, reader: str, skips_after: int, *, besides: int = 0) -> int | None:
    """Return the first practice case but `besides` that `reader` has not answered, nor skipped since an event."""
    return connection.scalar(_NEXT, {"reader": reader, "skips_after": skips_after, "besides": besides})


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


def numbers(connection: sa.Connection) -> set[int]:
    """Return the numbers of the practice cases, retired ones too."""
    return set(connection.scalars(sa.select(practice_cases.c.case)))


def first_answers(connection: sa.Connection) -> list[LoggedEvent]:
    """Return each reader's first answer to each practice case, even if they undid it once they saw the reference."""
    firsts = (
        sa.select(sa.func.min(events.c.id))
        .where(events.c.case.in_(sa.select(practice_cases.c.case)), events.c.action == "practised")
        .group_by(events.c.case, events.c.reader)
        .correlate(None)
    )
    return as_records(LoggedEvent, connection.execute(EVENTS.where(events.c.id.in_(firsts)).order_by(events.c.id)))


def candidates(connection: sa.Connection) -> Sequence[int]:
    """Return, in order, the numbers of the study's cases that have no reason to stay in it."""
    return connection.scalars(_IN_STUDY.where(~sa.or_(*_STAYS_IN.values())).order_by(cases.c.id)).all()


def reasons_to_stay_in(connection: sa.Connection, among: Sequence[int]) -> dict[int, ReasonToStayIn]:
    """Return why each of these few cases cannot leave the study, for those that cannot."""
    reason = sa.case(*((condition, name) for name, condition in _STAYS_IN.items()))
    rows = connection.execute(_IN_STUDY.add_columns(reason).where(cases.c.id.in_(among)))
    return {number: name for number, name in rows if name}


def reason_to_stay_out(connection: sa.Connection, case: int) -> ReasonToStayOut | None:
    """Return why a practice case cannot go back into the study, if it cannot."""
    reason = sa.case(*((condition, name) for name, condition in _STAYS_OUT.items()))
    query = sa.select(reason).select_from(practice_cases).where(practice_cases.c.case == case)
    found: ReasonToStayOut | None = connection.scalar(query)
    return found


def add(connection: sa.Connection, case: int, reference: str, explanation: str = "") -> None:
    """Take a case out of the study, and make it the last practice case."""
    last = connection.scalar(sa.select(sa.func.max(practice_cases.c.position))) or 0
    values = {"reference": reference, "explanation": explanation, "position": last + 1, "retired": False}
    connection.execute(practice_cases.insert().values(**values, case=case, added_at=Clock()))
    connection.execute(queue.delete().where(queue.c.case == case))


def change(connection: sa.Connection, case: int, reference: str, explanation: str) -> None:
    """Replace what readers are told of a practice case. One that was retired is given to them again."""
    values = {"reference": reference, "explanation": explanation, "retired": False}
    connection.execute(practice_cases.update().filter_by(case=case).values(values))


def retire(connection: sa.Connection, case: int) -> None:
    """Stop giving a practice case to readers."""
    connection.execute(practice_cases.update().filter_by(case=case).values(retired=True))


def put_back(connection: sa.Connection, case: int) -> None:
    """Make a practice case one of the study's again, at a new random place in the queue."""
    connection.execute(practice_cases.delete().filter_by(case=case))
    enqueue(connection, [case])
