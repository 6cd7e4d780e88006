"""What an import reads and changes of the cases that a project has already."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from medssl.store.database.records import as_records
from medssl.store.log import EVENTS, LoggedEvent
from medssl.store.schema import cases, events

# Well below the number of values that one statement may have.
NUMBERS_AT_A_TIME = 5000


def histories(connection: sa.Connection, numbers: Collection[int]) -> dict[int, list[LoggedEvent]]:
    """Return every event of these cases but their showings, in order."""
    found: dict[int, list[LoggedEvent]] = {number: [] for number in numbers}
    query = EVENTS.where(events.c.action != "shown").order_by(events.c.id)
    ordered = sorted(numbers)
    for start in range(0, len(ordered), NUMBERS_AT_A_TIME):
        part = ordered[start : start + NUMBERS_AT_A_TIME]
        for event in as_records(LoggedEvent, connection.execute(query.where(events.c.case.in_(part)))):
            found[event.case].append(event)
    return found


def set_kept(connection: sa.Connection, kept: Mapping[str, dict[str, Any]]) -> None:
    """Replace the kept columns of the cases with these ids."""
    update = cases.update().where(cases.c.case_id == sa.bindparam("name"), cases.c.withdrawn_at.is_(None))
    if kept:
        connection.execute(update, [{"name": case_id, "kept": values} for case_id, values in kept.items()])


def count_identical(connection: sa.Connection, after: int) -> int:
    """Return how many of the cases numbered above `after` have the very same image as another case in use."""
    in_use = cases.c.withdrawn_at.is_(None)
    shared = sa.select(cases.c.crop_digest).where(in_use).group_by(cases.c.crop_digest).having(sa.func.count() > 1)
    query = sa.select(sa.func.count()).where(cases.c.id > after, cases.c.crop_digest.in_(shared))
    return connection.scalar(query) or 0
