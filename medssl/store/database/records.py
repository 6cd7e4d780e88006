"""Turns a query's rows into the typed records that the store returns."""

from typing import TypeVar

import sqlalchemy as sa

Record = TypeVar("Record")


def as_records(record: type[Record], rows: sa.Result) -> list[Record]:
    """Return a record for each row. The query's columns must be named as the record's fields."""
    names = tuple(rows.keys())
    return [record(**dict(zip(names, row, strict=True))) for row in rows]


def first_record(record: type[Record], rows: sa.Result) -> Record | None:
    """Return the record of the first row, if there is one."""
    row = rows.first()
    return record(**row._asdict()) if row else None
