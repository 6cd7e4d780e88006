"""Which case a reader gets next: who may still read a case blind, and how many reads it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from medssl.store.database.transactions import now
from medssl.store.log import IS_ANSWER, NOT_RETRACTED, Route
from medssl.store.queue import ANSWERED_BY_ME, IN_DOUBT, MINE
from medssl.store.reading.leases import IN_FORCE
from medssl.store.rounds import IS_FOLLOW_UP
from medssl.store.schema import events, leases, predictions_seen, queue, round_draws, rounds, second_reads, users
from medssl.store.settings import ProjectSettings

# Above any count of readers and any event's number, and still an integer to PostgreSQL.
BEYOND_ALL = 2**31 - 1
# Places run from 0 to 1.
END_OF_QUEUE = 2.0

# Why a reader is not given a case, or `free` if they can be.
Availability = Literal["answered", "complete", "not blind", "held", "skipped", "free"]

_ME = sa.bindparam("reader", type_=sa.Text)
_N_WANTED = sa.case(
    (queue.c.second_read_draw < sa.bindparam("double_read"), 2), else_=sa.bindparam("n_readers", type_=sa.Integer)
)
_WANTS_A_READ = queue.c.n_answers < _N_WANTED
IS_OPEN = _WANTS_A_READ | IN_DOUBT
_SKIPPED = (events.c.action == "skipped") & (events.c.id > sa.bindparam("skips_after"))
_SAW_PREDICTION = sa.exists().where(predictions_seen.c.case == second_reads.c.case, predictions_seen.c.reader == _ME)
# Whoever has seen a doubted case listed, or has asked for its second read, cannot give that read blind.
_DOUBT_KNOWN_TO_ME = sa.exists().where(
    second_reads.c.case == queue.c.case, (second_reads.c.asked_by == _ME) | _SAW_PREDICTION
)
# An adjudicator is shown every reader's answer.
_ADJUDICATED_BY_ME = MINE.where(events.c.action == "shown", events.c.route == "adjudication")
_NOT_BLIND = (queue.c.n_answers > 0) & (_DOUBT_KNOWN_TO_ME | _ADJUDICATED_BY_ME)
_NEW_TO_ME = ~MINE.where(IS_ANSWER | _SKIPPED) & ~_NOT_BLIND

_ON_THE_CASE = (leases.c.case == queue.c.case) & IN_FORCE
_UNLEASED = ~sa.exists().where(_ON_THE_CASE)
# Whoever is revising an answer has been counted among the case's answers already.
_HOLDER_HAS_ANSWERED = (
    sa.exists()
    .where(events.c.case == leases.c.case, events.c.reader + "" == leases.c.reader, IS_ANSWER, NOT_RETRACTED)
    .correlate(leases)
)
_N_READING = sa.select(sa.func.count()).where(_ON_THE_CASE, ~_HOLDER_HAS_ANSWERED).correlate(queue).scalar_subquery()
_HAS_ROOM = _UNLEASED | (
    (sa.bindparam("n_readers", type_=sa.Integer) > 1)
    & ~sa.exists().where(_ON_THE_CASE, leases.c.reader == _ME)
    & (queue.c.n_answers + _N_READING < _N_WANTED)
)

_OPEN_ROUND = sa.select(rounds.c.id).where(rounds.c.closed_at.is_(None), ~IS_FOLLOW_UP).scalar_subquery()
# In the order of who comes first. Each of these asks for one read, so the case goes to one reader at a time.
_REQUESTED: dict[Route, sa.Select] = {
    "round": sa.select(queue.c.case)
    .join_from(round_draws, queue, round_draws.c.case == queue.c.case)
    .where(round_draws.c.round == _OPEN_ROUND, queue.c.n_answers == 0, _UNLEASED, _NEW_TO_ME)
    .order_by(round_draws.c.position)
    .limit(1),
    "second-read": sa.select(queue.c.case).where(IN_DOUBT, _UNLEASED, _NEW_TO_ME).limit(1),
}
_FIRST_REQUESTED = sa.select(*(query.scalar_subquery() for query in _REQUESTED.values()))
_AHEAD = (queue.c.place >= sa.bindparam("place")) & _WANTS_A_READ & _NEW_TO_ME
_FIRST_PLACE = sa.select(queue.c.place).where(_AHEAD).order_by(queue.c.place).limit(1)
_FIRST_WITH_ROOM = sa.select(queue.c.case).where(_AHEAD, _HAS_ROOM).order_by(queue.c.place).limit(1)
_UPCOMING = [query.limit(sa.bindparam("count")) for query in (*_REQUESTED.values(), _FIRST_WITH_ROOM)]
# standing.py counts these, and must know of any new reason why a case is not free.
AVAILABILITY = sa.case(
    (sa.and_(queue.c.n_answers > 0, ANSWERED_BY_ME), "answered"),
    (~IS_OPEN, "complete"),
    (_NOT_BLIND, "not blind"),
    (~_HAS_ROOM, "held"),
    (sa.and_(queue.c.state != "unread", MINE.where(events.c.action == "skipped")), "skipped"),
    else_="free",
)


@dataclass(frozen=True)
class CaseRequest:
    """A reader who wants a case, in a project with these settings.

    Attributes:
        skips_after: Cases that the reader skipped up to this event are offered again.
    """

    reader: str
    settings: ProjectSettings
    skips_after: int = 0

    def values(self) -> dict[str, Any]:
        """Return the parameters of the queries that choose a case."""
        return {"reader": self.reader, "skips_after": self.skips_after, "now": now(), **reads_wanted(self.settings)}


def next_requested(connection: sa.Connection, request: CaseRequest) -> tuple[int, Route] | None:
    """Return the next draw of the open round, or else a case whose second read was asked for, with its route."""
    firsts = connection.execute(_FIRST_REQUESTED, request.values()).one()
    return next(((case, route) for case, route in zip(firsts, _REQUESTED, strict=True) if case), None)


def first_place_to_read(connection: sa.Connection, request: CaseRequest, *, start: float) -> float:
    """Return the first place from `start` on whose case wants this reader's read, whoever may have it open."""
    place = connection.scalar(_FIRST_PLACE, request.values() | {"place": start})
    return END_OF_QUEUE if place is None else place


def next_in_order(connection: sa.Connection, request: CaseRequest, *, start: float) -> int | None:
    """Return the first case from the place `start` on that wants this reader's read, and has room for them now."""
    return connection.scalar(_FIRST_WITH_ROOM, request.values() | {"place": start})


def upcoming(connection: sa.Connection, request: CaseRequest, *, start: float, count: int) -> list[int]:
    """Return the first few cases that `next_requested` and then `next_in_order` would give, as things stand."""
    values = request.values() | {"place": start, "count": count}
    found = [case for query in _UPCOMING for case in connection.scalars(query, values)]
    return list(dict.fromkeys(found))[:count]


def availability(
    connection: sa.Connection, request: CaseRequest, among: Sequence[int] | None = None
) -> dict[int, Availability]:
    """Return whether the reader can be given each case, or why not. Every skip of theirs counts."""
    query = sa.select(queue.c.case, AVAILABILITY)
    found = connection.execute(query if among is None else query.where(queue.c.case.in_(among)), request.values())
    return {row[0]: row[1] for row in found}


def next_to_adjudicate(connection: sa.Connection, request: CaseRequest) -> int | None:
    """Return the first free disputed case whose reads are in, and that the reader has not skipped as adjudicator."""
    skipped = MINE.where(_SKIPPED, events.c.route == "adjudication")
    ready = ~_awaits_a_reader(connection, request.settings)
    query = sa.select(queue.c.case).where(queue.c.state == "disputed", _UNLEASED, ~skipped, ready)
    return connection.scalar(query.order_by(queue.c.place).limit(1), request.values())


def count_disputes_waiting(connection: sa.Connection, settings: ProjectSettings) -> int:
    """Count the disputed cases that are kept from adjudication until their reads are in."""
    query = sa.select(sa.func.count()).where(queue.c.state == "disputed", _awaits_a_reader(connection, settings))
    return connection.scalar(query, reads_wanted(settings)) or 0


def _awaits_a_reader(connection: sa.Connection, settings: ProjectSettings) -> sa.ColumnElement[bool]:
    """Return the condition that a case wants a read which someone who has begun reading has yet to give.

    That read may settle the dispute, and would be left out of the readers' agreement if it followed an adjudication.
    """
    if settings.readers_per_case in (1, 2):
        return sa.false()
    has_begun = sa.exists().where(events.c.reader == users.c.name, events.c.route == "queue", IS_ANSWER)
    readers = connection.scalars(sa.select(users.c.name).where(users.c.enabled, has_begun)).all()
    n_done = sa.select(sa.func.count(events.c.reader.distinct())).where(
        events.c.case == queue.c.case,
        (events.c.reader + "").in_(readers),
        IS_ANSWER | (events.c.action == "skipped") | (events.c.route == "adjudication"),
        NOT_RETRACTED,
    )
    return _WANTS_A_READ & (n_done.scalar_subquery() < len(readers))


def reads_wanted(settings: ProjectSettings) -> dict[str, float]:
    """Return the parameters that say how many reads a case needs."""
    n_readers = settings.readers_per_case
    return {
        "n_readers": BEYOND_ALL if n_readers == "all" else n_readers,
        "double_read": settings.double_read if n_readers == 1 else 0.0,
    }
