"""Which case a reader gets next, and the leases that keep two readers off one case."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

import sqlalchemy as sa

from medssl.store.cases import id_contains
from medssl.store.consensus import ANSWERS
from medssl.store.database.transactions import insert_if_new, now
from medssl.store.log import NOT_RETRACTED, Route
from medssl.store.schema import cases, events, predictions_seen, queue, round_draws, rounds, second_reads

Status = Literal["unlabelled", "unanswered", "skipped", "answered", "any"]

LEASE = timedelta(minutes=15)
# After a restart, a tab waits up to a minute between its attempts to reconnect.
TIME_TO_RECONNECT = timedelta(minutes=2)
# Stands for the tab of a lease that is older than the server.
_AWAITED_TAB = "awaited"

_FREE = queue.c.lease_until.is_(None) | (queue.c.lease_until < sa.bindparam("now"))
_MINE = sa.exists().where(events.c.case == queue.c.case, events.c.reader == sa.bindparam("reader"), NOT_RETRACTED)
_SKIPPED = (events.c.action == "skipped") & (events.c.id > sa.bindparam("skips_after"))
_FIRST_FREE = sa.select(queue.c.case).where(_FREE).order_by(queue.c.place).limit(1)
_SAW_PREDICTION = sa.exists().where(
    predictions_seen.c.case == second_reads.c.case, predictions_seen.c.reader == sa.bindparam("reader")
)
# Whoever has seen a doubted case listed, or has asked for its second read, cannot give that read blind.
_DOUBT_KNOWN_TO_ME = (queue.c.n_answers > 0) & sa.exists().where(
    second_reads.c.case == queue.c.case, (second_reads.c.asked_by == sa.bindparam("reader")) | _SAW_PREDICTION
)
_DECIDED_BY_ME = _MINE.where(sa.or_(*(events.c.action == action for action in ANSWERS), _SKIPPED))
_NEW_TO_ME = ~_DECIDED_BY_ME & ~_DOUBT_KNOWN_TO_ME
_WANTS_A_READ = queue.c.n_answers < sa.case((queue.c.second_read_draw < sa.bindparam("double_read"), 2), else_=1)
_IN_DOUBT = queue.c.case.in_(sa.select(second_reads.c.case)) & (queue.c.n_answers == 1)
_OPEN_ROUND = sa.select(rounds.c.id).where(rounds.c.closed_at.is_(None)).scalar_subquery()
# In the order of who comes first.
_NEXT_TO_READ: dict[Route, sa.Select] = {
    "round": sa.select(queue.c.case)
    .join_from(round_draws, queue, round_draws.c.case == queue.c.case)
    .where(round_draws.c.round == _OPEN_ROUND, queue.c.n_answers == 0, _FREE, _NEW_TO_ME)
    .order_by(round_draws.c.position)
    .limit(1),
    "second-read": sa.select(queue.c.case).where(_IN_DOUBT, _FREE, _NEW_TO_ME).limit(1),
    "queue": _FIRST_FREE.where(_WANTS_A_READ, _NEW_TO_ME),
}
_NEXT_TO_ADJUDICATE = _FIRST_FREE.where(
    queue.c.state == "disputed", ~_MINE.where(_SKIPPED, events.c.route == "adjudication")
)
_LEASE = queue.update().where(queue.c.case == sa.bindparam("number"))
_RELEASE = (
    queue.update()
    .where(queue.c.lease_reader == sa.bindparam("reader"), queue.c.lease_tab == sa.bindparam("tab"))
    .values(lease_reader=None, lease_tab=None, lease_until=None)
)
_STATES = sa.select(queue.c.state, sa.func.count()).group_by(queue.c.state)
_ANSWERED_BY_ME = _MINE.where(events.c.action.in_(ANSWERS))
_HAS_STATUS: dict[Status, sa.ColumnElement[bool]] = {
    "unlabelled": queue.c.n_answers == 0,
    "unanswered": ~_ANSWERED_BY_ME,
    "skipped": _MINE.where(events.c.action == "skipped") & ~_ANSWERED_BY_ME,
    "answered": _ANSWERED_BY_ME,
    "any": sa.true(),
}


@dataclass(frozen=True)
class Filter:
    """Which cases a reader wants to browse.

    Attributes:
        status: `unlabelled` is by anyone. The others go by the reader's own answers and skips.
        search: Part of a case's id.
        kept: For a metadata column, the value or the range that is wanted.
    """

    status: Status = "unlabelled"
    search: str = ""
    kept: dict[str, str | tuple[float, float]] = field(default_factory=dict)


def next_to_read(
    connection: sa.Connection, reader: str, *, skips_after: int, double_read: float
) -> tuple[int | None, Route]:
    """Return the first free case that wants a read, and that `reader` has not answered, nor skipped since an event."""
    values = {"reader": reader, "skips_after": skips_after, "double_read": double_read, "now": now()}
    for route, query in _NEXT_TO_READ.items():
        if case := connection.scalar(query, values):
            return case, route
    return None, "queue"


def wanting_read(
    connection: sa.Connection, reader: str, *, double_read: float, among: Sequence[int] | None = None
) -> set[int]:
    """Return every case that `reader` could yet be given, skipped or leased ones too."""
    values = {"reader": reader, "skips_after": 2**31 - 1, "double_read": double_read}
    query = sa.select(queue.c.case).where(_WANTS_A_READ | _IN_DOUBT, _NEW_TO_ME)
    return set(connection.scalars(query if among is None else query.where(queue.c.case.in_(among)), values))


def in_doubt(connection: sa.Connection) -> set[int]:
    """Return the cases whose second read was asked for and is still to come."""
    return set(connection.scalars(sa.select(queue.c.case).where(_IN_DOUBT)))


def ask_for_second_reads(connection: sa.Connection, numbers: Sequence[int], asked_by: str) -> None:
    """Put cases next in the queue of those who can still read them blind."""
    if numbers:
        ask = insert_if_new(second_reads).values(asked_by=asked_by, at=now())
        connection.execute(ask, [{"case": number} for number in numbers])


def read_once(connection: sa.Connection) -> dict[int, str]:
    """Return the labels of the cases with one answer, for which no second read has been asked."""
    asked = queue.c.case.in_(sa.select(second_reads.c.case))
    query = sa.select(queue.c.case, queue.c.label).where(queue.c.n_answers == 1, ~asked)
    return {row[0]: row[1] for row in connection.execute(query)}


def unlabelled(connection: sa.Connection) -> Sequence[int]:
    """Return the numbers of the cases in use that nobody has answered."""
    return connection.scalars(sa.select(queue.c.case).where(queue.c.n_answers == 0)).all()


def places(connection: sa.Connection) -> dict[int, float]:
    """Return each case's random place in the queue, from 0 to 1."""
    return {row[0]: row[1] for row in connection.execute(sa.select(queue.c.case, queue.c.place))}


def patients_read_twice(connection: sa.Connection) -> dict[int, str]:
    """Return the patient of each case that has two answers or more."""
    query = sa.select(cases.c.id, cases.c.patient).join(queue).where(queue.c.n_answers > 1)
    return {row[0]: row[1] for row in connection.execute(query)}


def labels(connection: sa.Connection, among: Sequence[int] | None = None) -> dict[int, str]:
    """Return today's label of each case in use that has one, without replaying the log."""
    query = sa.select(queue.c.case, queue.c.label).where(queue.c.label.is_not(None))
    found = connection.execute(query if among is None else query.where(queue.c.case.in_(among)))
    return {row.case: row.label for row in found}


def labels_with_patients(connection: sa.Connection) -> list[tuple[str, str]]:
    """Return the label and the patient of each labelled case, in no order."""
    query = sa.select(queue.c.label, cases.c.patient).join_from(queue, cases).where(queue.c.n_answers > 0)
    return [(label, patient) for label, patient in connection.execute(query)]


def next_to_adjudicate(connection: sa.Connection, reader: str, *, skips_after: int) -> int | None:
    """Return the first free disputed case that `reader` has not skipped as an adjudicator since an event."""
    return connection.scalar(_NEXT_TO_ADJUDICATE, {"reader": reader, "skips_after": skips_after, "now": now()})


def is_held_by_another(connection: sa.Connection, case: int, reader: str) -> bool:
    """Return whether a reader other than this one has a lease on the case."""
    held = sa.exists().where(queue.c.case == case, queue.c.lease_reader != reader, ~_FREE)
    return bool(connection.scalar(sa.select(held), {"now": now()}))


def lease(connection: sa.Connection, case: int, reader: str, tab: str) -> None:
    """Keep a case from other readers for the length of a `LEASE`."""
    connection.execute(_LEASE, {"number": case, "lease_reader": reader, "lease_tab": tab, "lease_until": now() + LEASE})


def release(connection: sa.Connection, reader: str, tab: str) -> None:
    """Free the case that a reader's tab holds."""
    connection.execute(_RELEASE, {"reader": reader, "tab": tab})


def release_closed_tabs(connection: sa.Connection, reader: str, is_open: Callable[[str], bool]) -> None:
    """Free the cases of closed tabs for `reader`, or a reload would be a skip that the log never heard of."""
    held = sa.select(queue.c.lease_reader, queue.c.lease_tab).where(queue.c.lease_reader > "")
    for holder, tab in connection.execute(held).all():
        is_closed = holder == reader if tab == _AWAITED_TAB else not is_open(tab)
        if is_closed:
            release(connection, holder, tab)


def await_tabs(connection: sa.Connection) -> None:
    """Keep every leased case for its reader, for as long as their tab may take to find a server that has restarted."""
    awaited = queue.update().values(lease_tab=_AWAITED_TAB, lease_until=now() + TIME_TO_RECONNECT)
    connection.execute(awaited.where(queue.c.lease_reader > "", ~_FREE), {"now": now()})


def leased(connection: sa.Connection) -> set[int]:
    """Return the cases that some tab holds."""
    return set(connection.scalars(sa.select(queue.c.case).where(queue.c.lease_reader > "", ~_FREE), {"now": now()}))


def count_states(connection: sa.Connection) -> Counter[str]:
    """Count the cases in use by the state of their consensus."""
    return Counter({row[0]: row[1] for row in connection.execute(_STATES)})


def count_browsed(connection: sa.Connection, reader: str, wanted: Filter) -> int:
    """Count the cases that pass a reader's filter."""
    query = sa.select(sa.func.count()).select_from(_passing(wanted).subquery())
    return connection.scalar(query, {"reader": reader}) or 0


def browse(connection: sa.Connection, reader: str, wanted: Filter, *, start: int, limit: int) -> Sequence[int]:
    """Return a page of the numbers of the cases that pass a reader's filter, in the queue's random order."""
    query = _passing(wanted).order_by(queue.c.place).offset(start).limit(limit)
    return connection.scalars(query, {"reader": reader}).all()


def _passing(wanted: Filter) -> sa.Select:
    query = sa.select(queue.c.case).where(_HAS_STATUS[wanted.status])
    if wanted.search or wanted.kept:
        query = query.join(cases).where(id_contains(wanted.search))
    for name, choice in wanted.kept.items():
        value = cases.c.kept[name]
        is_wanted = value.as_string() == choice if isinstance(choice, str) else value.as_float().between(*choice)
        query = query.where(is_wanted)
    return query
