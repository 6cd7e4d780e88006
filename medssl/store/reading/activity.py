"""What the log says of each reader's work: their skips, repeats, practice and pace."""

from dataclasses import dataclass
from datetime import datetime
from statistics import median

import sqlalchemy as sa

from medssl.store.consensus import ANSWERS
from medssl.store.log import COUNTS, NOT_RETRACTED
from medssl.store.schema import events, queue, users

# The routes on which a reader works through a case from the start.
_TIMED_ROUTES = ("queue", "round", "second-read", "repeat", "browse")


@dataclass(frozen=True)
class Activity:
    """One reader's work, without what they undid.

    Attributes:
        skipped: The cases of the study that they have skipped, whatever came of these later.
        practised, practice_skipped: The practice cases that they have answered, and those that they have skipped.
        median_seconds: Of their answers, but for revisions, rulings, practice and imported labels.
        last_active: When they were last shown a case or answered one, in UTC.
    """

    skipped: set[int]
    n_repeated: int
    practised: set[int]
    practice_skipped: set[int]
    median_seconds: float | None
    last_active: datetime | None


def of_reader(connection: sa.Connection, reader: str) -> Activity:
    """Return what one reader has done."""
    own = sa.select(events.c.case).where(events.c.reader == reader, NOT_RETRACTED)
    in_study = own.join_from(events, queue, queue.c.case == events.c.case)
    skips = events.c.action == "skipped"
    timed = in_study.with_only_columns(events.c.seconds).where(
        events.c.action.in_((*ANSWERS, "repeated")), events.c.route.in_(_TIMED_ROUTES), events.c.seconds.is_not(None)
    )
    seconds = connection.scalars(timed).all()
    in_app = sa.select(events.c.at).where(events.c.reader == reader, events.c.route != "import")
    return Activity(
        skipped=set(connection.scalars(in_study.where(skips, COUNTS, events.c.route != "adjudication"))),
        n_repeated=len(set(connection.scalars(in_study.where(events.c.action == "repeated")))),
        practised=set(connection.scalars(own.where(events.c.action == "practised"))),
        practice_skipped=set(connection.scalars(own.where(skips, events.c.route == "practice"))),
        median_seconds=median(seconds) if seconds else None,
        last_active=connection.scalar(in_app.order_by(events.c.id.desc()).limit(1)),
    )


def readers(connection: sa.Connection) -> list[str]:
    """Return, by name, whoever has been shown a case to read, and the enabled readers who have yet to begin."""
    shown = sa.select(events.c.reader).where(events.c.action == "shown", events.c.route != "adjudication")
    invited = sa.select(users.c.name).where(users.c.role == "reader", users.c.enabled)
    return sorted(connection.scalars(sa.union(shown, invited)), key=str.casefold)
