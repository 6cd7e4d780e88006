"""Repeat reads: cases that come to their reader again, blind, to measure agreement with oneself."""

import math
from dataclasses import dataclass

import sqlalchemy as sa

from medssl.store.consensus import ANSWERS
from medssl.store.log import NOT_RETRACTED
from medssl.store.schema import cases, events, queue

# A repeat waits until its reader has answered or skipped this many other cases, unless there is no other to give.
GAP = 30
# Draws run from 0 to 1, so this cutoff takes no case.
NO_REPEATS = 2.0

_first = events.alias("first")
_repeat = events.alias("repeat")
_undoing = events.alias("undoing")

# The `+ ""` keeps SQLite to the case's few events. By the reader's index, it would go through all of theirs.
_SAME_READ = (events.c.case == _first.c.case) & (events.c.reader + "" == _first.c.reader)
_LATER = sa.exists().where(_SAME_READ, events.c.id > _first.c.id)
_IS_ONLY_ANSWER = sa.and_(
    _first.c.action.in_(ANSWERS),
    ~sa.exists().where(_undoing.c.undoes == _first.c.id),
    ~sa.exists().where(_SAME_READ, events.c.id != _first.c.id, events.c.action.in_(ANSWERS), NOT_RETRACTED),
)
# On these routes a reader is shown their own answer.
_REOPENED = _LATER.where(events.c.route.in_(("browse", "history", "adjudication")))
_REPEATED = _LATER.where(events.c.action == "repeated", NOT_RETRACTED)
_SKIPPED = _LATER.where(events.c.action == "skipped", events.c.id > sa.bindparam("skips_after"), NOT_RETRACTED)
IS_DRAWN = queue.c.second_read_draw >= sa.bindparam("cutoff")
_UNREPEATED = (
    sa.select(_first.c.id, _first.c.case)
    .where(
        _first.c.reader == sa.bindparam("reader"),
        _first.c.id > sa.bindparam("after"),
        # A second read is asked for because of the case's label, so it is no random pick.
        _first.c.route.in_(("queue", "round")),
        # As a join, SQLite would test this last, and it rules out the most.
        sa.exists().where(queue.c.case == _first.c.case, IS_DRAWN),
        ~_REPEATED,
        _IS_ONLY_ANSWER,
        ~_REOPENED,
    )
    .order_by(_first.c.id)
)
_OLDEST_PENDING = _UNREPEATED.where(~_SKIPPED).limit(1)
_PENDING = _UNREPEATED.with_only_columns(_first.c.case, _SKIPPED.label("is_skipped"))
_LATEST_DECISIONS = (
    sa.select(events.c.id, events.c.route)
    .where(
        events.c.reader == sa.bindparam("reader"),
        events.c.action.in_((*ANSWERS, "repeated", "skipped")),
        events.c.route.in_(("queue", "round", "second-read", "repeat")),
        NOT_RETRACTED,
    )
    .order_by(events.c.id.desc())
    .limit(GAP)
)
_PAIRS = (
    sa.select(_first.c.reader, _first.c.case, cases.c.patient, _first.c.label, _repeat.c.label)
    .join_from(_repeat, _first, (_first.c.case == _repeat.c.case) & (_first.c.reader + "" == _repeat.c.reader))
    .join(queue, queue.c.case == _repeat.c.case)
    .join(cases, cases.c.id == _repeat.c.case)
    .where(
        _repeat.c.action == "repeated",
        _repeat.c.id > _first.c.id,
        ~sa.exists().where(_undoing.c.undoes == _repeat.c.id),
        _IS_ONLY_ANSWER,
        ~_REOPENED.where(events.c.id < _repeat.c.id),
    )
    .order_by(_repeat.c.id)
)


@dataclass(frozen=True)
class RepeatPair:
    """One reader's two blind answers to one case. `case` is its number."""

    reader: str
    case: int
    patient: str
    first: str
    repeat: str


@dataclass(frozen=True)
class PendingRepeat:
    """A case that is to come to its reader again. `first_answer` is the number of that event."""

    first_answer: int
    case: int


def pairs(connection: sa.Connection) -> list[RepeatPair]:
    """Return the blind pairs, in the order of the repeats.

    A pair is not blind if its reader revised the first answer, or opened the case and so saw it before the repeat.
    """
    return [RepeatPair(*row) for row in connection.execute(_PAIRS)]


def cutoff(connection: sa.Connection, fraction: float) -> float:
    """Return the lowest draw among the cases that are repeated: that fraction of the queue, rounded up.

    They have the highest draws. So all readers repeat the same cases, and a larger fraction only adds to them.
    """
    if not fraction:
        return NO_REPEATS
    n_cases = connection.scalar(sa.select(sa.func.count()).select_from(queue)) or 0
    # Rounded first, since 0.07 * 100 is a little over 7.
    n_drawn = max(1, math.ceil(round(fraction * n_cases, 6)))
    query = sa.select(queue.c.second_read_draw).order_by(queue.c.second_read_draw.desc()).offset(n_drawn - 1).limit(1)
    lowest = connection.scalar(query)
    return NO_REPEATS if lowest is None else lowest


def oldest_pending(
    connection: sa.Connection, reader: str, *, cutoff: float, skips_after: int, after: int
) -> PendingRepeat | None:
    """Return the reader's next repeat, among the answers that came after the event `after`."""
    values = {"reader": reader, "cutoff": cutoff, "skips_after": skips_after, "after": after}
    row = connection.execute(_OLDEST_PENDING, values).first()
    return PendingRepeat(*row) if row else None


def pending(connection: sa.Connection, reader: str, *, cutoff: float) -> dict[int, bool]:
    """Return the cases that the reader has answered and has yet to repeat, and whether they skipped that repeat."""
    if cutoff == NO_REPEATS:
        return {}
    values = {"reader": reader, "cutoff": cutoff, "skips_after": 0, "after": 0}
    return {row.case: row.is_skipped for row in connection.execute(_PENDING, values)}


def is_due(connection: sa.Connection, reader: str, repeat: PendingRepeat) -> bool:
    """Return whether the gap has passed. A repeat never follows another, since a run of them would be noticed."""
    latest = connection.execute(_LATEST_DECISIONS, {"reader": reader}).all()
    return len(latest) == GAP and latest[-1].id > repeat.first_answer and latest[0].route != "repeat"


def is_due_after_one_more(connection: sa.Connection, reader: str, repeat: PendingRepeat) -> bool:
    """Return whether the gap will have passed once the reader has answered or skipped the case that they have open."""
    latest = connection.execute(_LATEST_DECISIONS, {"reader": reader}).all()[: GAP - 1]
    return len(latest) == GAP - 1 and latest[-1].id > repeat.first_answer
