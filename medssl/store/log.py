"""The append-only reading log, and the one rule that turns it into labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from medssl.store.database import now
from medssl.store.schema import cases, events

Action = Literal["shown", "labelled", "skipped"]


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened to a case.

    Attributes:
        operation: Unique. An event that is sent twice is written once.
        route: How the reader came to the case.
        prediction_visible: None where it is unknown, as for imported labels.
    """

    operation: str
    case: int
    action: Action
    reader: str
    route: Literal["queue", "import"]
    label: str | None = None
    reason: str | None = None
    seconds: float | None = None
    prediction_visible: bool | None = None


def append(connection: sa.Connection, new: Sequence[Event]) -> None:
    if new:
        at = now()
        once = insert(events).on_conflict_do_nothing(index_elements=["operation"])
        connection.execute(once, [{**vars(event), "at": at} for event in new])


def last_number(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(events.c.id))) or 0


def answers(connection: sa.Connection, last_event: int | None = None) -> dict[int, dict[str, str]]:
    """For each labelled case, every reader's latest label, with the readers in the order that they came."""
    query = sa.select(events.c.case, events.c.reader, events.c.label).where(events.c.action == "labelled")
    if last_event is not None:
        query = query.where(events.c.id <= last_event)
    found: dict[int, dict[str, str]] = defaultdict(dict)
    for case, reader, label in connection.execute(query.order_by(events.c.id)):
        found[case][reader] = label
    return dict(found)


def current_labels(connection: sa.Connection, last_event: int | None = None) -> dict[int, str]:
    """The label of each case that has r = 1: the one that most readers gave, or in a tie the earliest reader."""
    given = answers(connection, last_event)
    return {case: Counter(labels.values()).most_common(1)[0][0] for case, labels in given.items()}


def next_in_queue(connection: sa.Connection, reader: str, skips_after: int) -> sa.Row | None:
    """The first case in the random order that has no label, and that `reader` has not skipped since an event."""
    skipped = (events.c.action == "skipped") & (events.c.reader == reader) & (events.c.id > skips_after)
    done = sa.exists().where(events.c.case == cases.c.id, (events.c.action == "labelled") | skipped)
    return connection.execute(cases.select().where(~done).order_by(cases.c.queue_place).limit(1)).first()


def count_cases(connection: sa.Connection, *actions: Action) -> int:
    """How many cases have had any of `actions`."""
    query = sa.select(sa.func.count(events.c.case.distinct())).where(events.c.action.in_(actions))
    return connection.scalar(query) or 0


def count_labels_after(connection: sa.Connection, last_event: int) -> int:
    query = sa.select(sa.func.count()).where(events.c.id > last_event, events.c.action == "labelled")
    return connection.scalar(query) or 0


def was_shown(connection: sa.Connection, operation: str, case: int, reader: str) -> bool:
    shown = sa.exists().where(events.c.operation == operation, events.c.case == case, events.c.reader == reader)
    return bool(connection.scalar(sa.select(shown)))


def everything(connection: sa.Connection) -> Sequence[sa.Row]:
    """Every event in order, with its case's own id."""
    return connection.execute(sa.select(events, cases.c.case_id).join(cases).order_by(events.c.id)).all()
