"""Each CT case's outline, with what was measured of it. A row is written once, and goes only with its case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from medssl.store.cases import IN_USE, ROWS_AT_A_TIME
from medssl.store.database.records import as_records
from medssl.store.database.transactions import insert_if_new
from medssl.store.schema import cases, measurements


@dataclass(frozen=True)
class StoredMeasurement:
    """One case's measurement. The schema describes its fields."""

    case: int
    mask: bytes
    figures: dict[str, Any]
    features: list[float]


def add(connection: sa.Connection, new: Sequence[StoredMeasurement]) -> None:
    """Store a few measurements, except of cases that have one already or have since gone out of use."""
    in_use = set(connection.scalars(sa.select(cases.c.id).where(IN_USE, cases.c.id.in_([each.case for each in new]))))
    if rows := [vars(each) for each in new if each.case in in_use]:
        connection.execute(insert_if_new(measurements), rows)


def of_cases(connection: sa.Connection, numbers: Sequence[int]) -> dict[int, StoredMeasurement]:
    """Return the measurements that these cases have, by their numbers."""
    found = {}
    for start in range(0, len(numbers), ROWS_AT_A_TIME):
        rows = connection.execute(
            measurements.select().where(measurements.c.case.in_(numbers[start : start + ROWS_AT_A_TIME]))
        )
        found |= {each.case: each for each in as_records(StoredMeasurement, rows)}
    return found
