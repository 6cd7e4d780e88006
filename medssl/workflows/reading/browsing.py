"""Lists to pick a case from. They show a reader's own answers and nobody else's, so second reads stay blind."""

from dataclasses import dataclass, field

import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.imaging.display import thumbnail
from medssl.store import cases, log, queue
from medssl.store.project import Project
from medssl.store.schema.cases import cases as case_table
from medssl.workflows.cases.crops import load_crops

STATUSES = tuple(queue.BROWSE_FILTERS)
MAX_HISTORY, SAMPLED_FOR_NAMES = 1000, 2000


@dataclass(frozen=True)
class Filter:
    """`kept` holds, for a kept column, the value or the range that is wanted."""

    status: str = STATUSES[0]
    search: str = ""
    kept: dict[str, str | tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Card:
    case: int
    case_id: str
    thumbnail: NDArray
    own_answer: str | None


def count(project: Project, reader: str, wanted: Filter) -> int:
    matching = queue.browse_query(**vars(wanted)).order_by(None).subquery()
    with project.database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(matching), {"reader": reader}) or 0


def cards(project: Project, reader: str, wanted: Filter, *, start: int, limit: int) -> list[Card]:
    with project.database.reading() as connection:
        query = queue.browse_query(**vars(wanted)).offset(start).limit(limit)
        rows = [cases.get(connection, number) for number in connection.scalars(query, {"reader": reader}).all()]
        own = [log.standing_answers(connection, reader=reader, case=row.id) for row in rows]
    return [
        Card(row.id, row.case_id, thumbnail(crop), answer[0].label if answer else None)
        for row, crop, answer in zip(rows, load_crops(project, rows), own, strict=True)
    ]


def kept_names(project: Project) -> list[str]:
    """The kept columns, as a sample of each import shows them."""
    with project.database.reading() as connection:
        step = cases.last_number(connection) // SAMPLED_FOR_NAMES + 1
        firsts = sa.select(sa.func.min(case_table.c.id)).group_by(case_table.c.import_id)
        sample = sa.select(case_table.c.kept).where((case_table.c.id % step == 0) | case_table.c.id.in_(firsts))
        return sorted({name for kept in connection.scalars(sample) for name in kept})


def kept_values(project: Project, name: str) -> list:
    """A kept column's values, sorted. One that has any text is all text."""
    with project.database.reading() as connection:
        values = {kept[name] for kept in connection.scalars(sa.select(case_table.c.kept)) if name in kept}
    return sorted([each for each in values if isinstance(each, str)] or values)


def history(project: Project, reader: str, search: str = "") -> list[sa.Row]:
    """The reader's present answers, newest first, out of their last MAX_HISTORY."""
    with project.database.reading() as connection:
        return log.standing_answers(connection, reader=reader, search=search, limit=MAX_HISTORY)
