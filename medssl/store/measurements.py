"""Each CT case's outline, with what was measured of it. A row is written once, and goes only with its case."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from medssl.store.cases import IN_USE, ROWS_AT_A_TIME, kind
from medssl.store.database.records import as_records
from medssl.store.database.transactions import insert_if_new
from medssl.store.schema import cases, leases, measurements, unmeasurable

MEASURED_KINDS = ("CT slice", "CT volume")
_IS_MEASURED = sa.exists().where(measurements.c.case == cases.c.id)
_UNMEASURED = sa.select(cases.c.id).where(IN_USE, ~_IS_MEASURED).order_by(cases.c.id)


@dataclass(frozen=True)
class StoredFigures:
    """One case's measurement, without its mask. The schema describes its fields."""

    case: int
    figures: dict[str, Any]
    features: list[float]


@dataclass(frozen=True)
class StoredMeasurement(StoredFigures):
    """One case's whole measurement."""

    mask: bytes


def add(connection: sa.Connection, new: Sequence[StoredMeasurement]) -> None:
    """Store a few measurements, except of cases that have one already or have since gone out of use."""
    in_use = set(connection.scalars(sa.select(cases.c.id).where(IN_USE, cases.c.id.in_([each.case for each in new]))))
    if rows := [vars(each) for each in new if each.case in in_use]:
        connection.execute(insert_if_new(measurements), rows)


def note_failures(connection: sa.Connection, numbers: Collection[int]) -> None:
    """Record that a few cases could not be measured, except those that have since gone out of use."""
    if numbers:
        in_use = sa.select(cases.c.id).where(IN_USE, cases.c.id.in_(list(numbers)))
        connection.execute(insert_if_new(unmeasurable).from_select(["case"], in_use))


def has_failed(connection: sa.Connection, case: int) -> bool:
    """Return whether a worker has ever failed to measure a case."""
    return connection.execute(unmeasurable.select().filter_by(case=case)).first() is not None


def unmeasured(connection: sa.Connection, *, after: int = 0, limit: int | None = None) -> Sequence[int]:
    """Return, in order, the numbers above `after` of the CT cases in use that have no measurement."""
    if kind(connection) not in MEASURED_KINDS:
        return []
    return connection.scalars(_UNMEASURED.where(cases.c.id > after).limit(limit)).all()


def unmeasured_and_open(connection: sa.Connection) -> Sequence[int]:
    """Return the numbers of the unmeasured cases that a reader has open."""
    leased = sa.select(leases.c.case)
    return connection.scalars(_UNMEASURED.where(cases.c.id.in_(leased))).all()


def of_cases(connection: sa.Connection, numbers: Sequence[int]) -> dict[int, StoredMeasurement]:
    """Return the measurements that these cases have, by their numbers."""
    found: dict[int, StoredMeasurement] = {}
    for start in range(0, len(numbers), ROWS_AT_A_TIME):
        query = measurements.select().where(measurements.c.case.in_(numbers[start : start + ROWS_AT_A_TIME]))
        found |= {each.case: each for each in as_records(StoredMeasurement, connection.execute(query))}
    return found


def without_masks(connection: sa.Connection) -> list[StoredFigures]:
    """Return what a run needs of every measured case."""
    return as_records(StoredFigures, connection.execute(sa.select(*measurements.c["case", "figures", "features"])))
