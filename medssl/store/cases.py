"""The cases of a project."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from medssl.store.database import now
from medssl.store.schema.cases import cases, imports
from medssl.store.schema.intake import scans_to_mark
from medssl.store.schema.reading import queue

ROWS_AT_A_TIME = 5000


@dataclass(frozen=True)
class NewCase:
    case_id: str
    patient: str
    crop_file: str
    crop_digest: str
    geometry: dict[str, Any]
    kept: dict[str, Any]
    scan: str | None
    synthetic_truth: str | None
    aliases: Sequence[str] = ()


def add(connection: sa.Connection, kind: str, new: Sequence[NewCase]) -> None:
    """Add one import's cases, each at a random place in the reading queue."""
    batch = connection.scalar(imports.insert().values(at=now(), kind=kind).returning(imports.c.id))
    numbers = range(last_number(connection) + 1, last_number(connection) + 1 + len(new))
    # In parts, since the rows take several times their size on the way to the database.
    for start in range(0, len(new), ROWS_AT_A_TIME):
        part = zip(numbers[start:], new[start : start + ROWS_AT_A_TIME], strict=False)
        connection.execute(cases.insert(), [{**vars(case), "id": n, "import_id": batch} for n, case in part])
    draws = zip(numbers, np.random.default_rng().random((len(new), 2)).tolist(), strict=True)
    places = [{"case": number, "place": place, "second_read_draw": draw} for number, (place, draw) in draws]
    connection.execute(queue.insert().values(n_answers=0, state="unread"), places)


def get(connection: sa.Connection, number: int) -> sa.Row:
    return connection.execute(cases.select().where(cases.c.id == number)).one()


def kind(connection: sa.Connection) -> str | None:
    """The kind of image that every case is, or None before the first import."""
    return connection.scalar(sa.select(imports.c.kind).limit(1))


def picture_white(connection: sa.Connection) -> int | None:
    return connection.scalar(sa.select(sa.func.max(imports.c.picture_white)))


def set_picture_white(connection: sa.Connection, white: int) -> None:
    connection.execute(imports.update().values(picture_white=white))


def set_patients(connection: sa.Connection, patients: dict[int, str]) -> None:
    update = cases.update().where(cases.c.id == sa.bindparam("number"))
    connection.execute(update, [{"number": number, "patient": patient} for number, patient in patients.items()])


def identities(connection: sa.Connection) -> dict[str, sa.Row]:
    """What an import compares its cases with, by case id."""
    query = sa.select(*cases.c["id", "case_id", "patient", "crop_digest", "withdrawn_at"])
    return {row.case_id: row for row in connection.execute(query)}


def barred(connection: sa.Connection) -> set[str]:
    """The hashes by which a withdrawn patient is known: of their id, scans and crops. They need have had no case."""
    gone = cases.c.withdrawn_at.is_not(None)
    scans = connection.execute(sa.select(*scans_to_mark.c["patient", "fingerprint"]).filter_by(state="withdrawn"))
    return {key for scan in scans for key in scan if key} | known_only_as(connection, gone)


def known_only_as(connection: sa.Connection, which: sa.ColumnElement[bool]) -> set[str]:
    """These cases' patients, with those of their hashes that no other case in use has.

    What others share marks nobody: after anonymising, every header may name the same patient.
    """
    query = sa.select(*cases.c["patient", "crop_digest", "aliases"])
    theirs = connection.execute(query.where(which)).all()
    keys = {key for case in theirs for key in (case.crop_digest, *(case.aliases or ()))}
    for other in connection.execute(query.where(~which, cases.c.withdrawn_at.is_(None))) if keys else ():
        keys.difference_update([other.crop_digest], other.aliases or ())
    return keys | {case.patient for case in theirs}


def crop_files(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(cases.c.crop_file).distinct()))


def by_case_id(connection: sa.Connection, column: str) -> dict[str, Any]:
    """One column of every case, by the id that its importer gave it."""
    return {row[0]: row[1] for row in connection.execute(sa.select(cases.c.case_id, cases.c[column]))}


def up_to(connection: sa.Connection, last: int) -> Sequence[sa.Row]:
    return connection.execute(cases.select().where(cases.c.id <= last).order_by(cases.c.id)).all()


def last_number(connection: sa.Connection) -> int:
    """Cases are numbered from 1 without gaps, so this is also how many there are."""
    return connection.scalar(sa.select(sa.func.max(cases.c.id))) or 0
