"""The cases of the study, each with its random place and what its reads amount to, and requests for second reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa

from medssl.store.cases import id_contains
from medssl.store.consensus import ANSWERS, Summary
from medssl.store.database.dialects import IsAmong, listed
from medssl.store.database.transactions import insert_if_new, now
from medssl.store.locking.locks import LOCKED
from medssl.store.log import COUNTS, NOT_RETRACTED
from medssl.store.schema import cases, events, queue, second_reads

Status = Literal["unlabelled", "unanswered", "skipped", "answered", "any"]

# The events of the parameter `reader` on a case. The `+ ""` keeps SQLite from going through all of that reader's.
MINE = sa.exists().where(
    events.c.case == queue.c.case, events.c.reader + "" == sa.bindparam("reader", type_=sa.Text), COUNTS, NOT_RETRACTED
)
IN_DOUBT = queue.c.case.in_(sa.select(second_reads.c.case)) & (queue.c.n_answers == 1)
_NOT_LOCKED = queue.c.case.not_in(LOCKED)
_STATES = sa.select(queue.c.state, sa.func.count()).group_by(queue.c.state)
ANSWERED_BY_ME = MINE.where(events.c.action.in_(ANSWERS))
_HAS_STATUS: dict[Status, sa.ColumnElement[bool]] = {
    "unlabelled": queue.c.n_answers == 0,
    "unanswered": ~ANSWERED_BY_ME,
    "skipped": MINE.where(events.c.action == "skipped") & ~ANSWERED_BY_ME,
    "answered": ANSWERED_BY_ME,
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


def in_doubt(connection: sa.Connection) -> set[int]:
    """Return the cases whose second read was asked for and is still to come."""
    return set(connection.scalars(sa.select(queue.c.case).where(IN_DOUBT)))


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


def open_to_rounds(connection: sa.Connection) -> Sequence[int]:
    """Return the numbers of the cases that a round may draw for readers: the unlabelled ones that are not locked."""
    return connection.scalars(sa.select(queue.c.case).where(queue.c.n_answers == 0, _NOT_LOCKED)).all()


def places(connection: sa.Connection) -> dict[int, float]:
    """Return each case's random place in the queue, from 0 to 1."""
    return {row[0]: row[1] for row in connection.execute(sa.select(queue.c.case, queue.c.place))}


def labels(connection: sa.Connection, among: Sequence[int] | None = None) -> dict[int, str]:
    """Return today's label of each case in use that has one, without replaying the log."""
    query = sa.select(queue.c.case, queue.c.label).where(queue.c.label.is_not(None))
    found = connection.execute(query if among is None else query.where(IsAmong(queue.c.case, listed(among))))
    return {row[0]: row[1] for row in found.all()}


def with_several_answers(connection: sa.Connection) -> dict[int, Summary]:
    """Return the row of each case that has more than one answer."""
    query = sa.select(*queue.c["case", *Summary._fields]).where(queue.c.n_answers > 1)
    return {case: Summary(*summary) for case, *summary in connection.execute(query)}


def labels_with_patients(connection: sa.Connection) -> list[tuple[str, str]]:
    """Return the label and the patient of each labelled case that is not locked, in no order."""
    query = sa.select(queue.c.label, cases.c.patient).join_from(queue, cases).where(queue.c.n_answers > 0)
    return [(label, patient) for label, patient in connection.execute(query.where(_NOT_LOCKED))]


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
