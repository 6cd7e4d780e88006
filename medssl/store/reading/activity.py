"""What the log says of each reader's work: their repeats, practice and pace."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from statistics import median

import sqlalchemy as sa

from medssl.store.consensus import ANSWERS
from medssl.store.log import NAMES, NOT_RETRACTED
from medssl.store.schema import events, queue, users

# The routes on which a reader works through a case from the start.
_TIMED_ROUTES = ("queue", "round", "second-read", "repeat", "browse")

_ME = sa.bindparam("reader", type_=sa.Text)
_IS_IN_STUDY = sa.exists().where(queue.c.case == events.c.case)
_SECONDS = sa.select(events.c.seconds).where(
    events.c.reader == _ME,
    events.c.seconds.is_not(None),
    events.c.action.in_((*ANSWERS, "repeated")),
    events.c.route.in_(_TIMED_ROUTES),
    NOT_RETRACTED,
    _IS_IN_STUDY,
)
_UNCOUNTED = sa.select(events.c.action, events.c.case).where(
    events.c.reader == _ME,
    (events.c.action == "practised")
    | ((events.c.action == "skipped") & (events.c.route == "practice"))
    | ((events.c.action == "repeated") & _IS_IN_STUDY),
    NOT_RETRACTED,
)
_LAST_ACTIVE = (
    sa.select(events.c.at)
    .where(events.c.reader == _ME, events.c.route != "import")
    .order_by(events.c.id.desc())
    .limit(1)
)
_WAS_SHOWN_A_CASE = sa.exists().where(
    events.c.reader == NAMES.c.reader, events.c.action == "shown", events.c.route != "adjudication"
)
_READERS = sa.union(
    sa.select(NAMES.c.reader).where(_WAS_SHOWN_A_CASE),
    sa.select(users.c.name).where(users.c.role == "reader", users.c.enabled),
)


@dataclass(frozen=True)
class ReaderActivity:
    """One reader's work, without what they undid.

    Attributes:
        practised, practice_skipped: The practice cases that they have answered, and those that they have skipped.
        last_active: When they were last shown a case or answered one, in UTC.
    """

    n_repeated: int
    practised: set[int]
    practice_skipped: set[int]
    last_active: datetime | None


def of_reader(connection: sa.Connection, reader: str) -> ReaderActivity:
    """Return what one reader has done."""
    values = {"reader": reader}
    cases: defaultdict[str, set[int]] = defaultdict(set)
    for action, case in connection.execute(_UNCOUNTED, values):
        cases[action].add(case)
    return ReaderActivity(
        n_repeated=len(cases["repeated"]),
        practised=cases["practised"],
        practice_skipped=cases["skipped"],
        last_active=connection.scalar(_LAST_ACTIVE, values),
    )


def median_seconds(connection: sa.Connection, reader: str) -> float | None:
    """Return the median time of a reader's answers, but for revisions, rulings, practice and imported labels."""
    seconds = connection.scalars(_SECONDS, {"reader": reader}).all()
    return median(seconds) if seconds else None


def readers(connection: sa.Connection) -> list[str]:
    """Return, by name, whoever has been shown a case to read, and the enabled readers who have yet to begin."""
    return sorted(connection.scalars(_READERS), key=str.casefold)
