"""The cases of a project."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from medssl.store import patients
from medssl.store.database.transactions import now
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
    study: str | None = None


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


def set_patients(connection: sa.Connection, pseudonyms: Mapping[int, str]) -> None:
    """Give cases the patient that a table names. Their header's study then no longer has a say."""
    _update(connection, "patient", pseudonyms)
    set_studies(connection, dict.fromkeys(pseudonyms))


def set_studies(connection: sa.Connection, studies: Mapping[int, str | None]) -> None:
    _update(connection, "study", studies)


def add_aliases(connection: sa.Connection, aliases: Mapping[int, Collection[str]]) -> None:
    joined = {}
    for number, keys in aliases.items():
        earlier = connection.scalar(sa.select(cases.c.aliases).filter_by(id=number))
        joined[number] = sorted({*(earlier or ()), *keys})
    _update(connection, "aliases", joined)


def _update(connection: sa.Connection, column: str, values: Mapping[int, object]) -> None:
    if values:
        update = cases.update().where(cases.c.id == sa.bindparam("number"))
        connection.execute(update, [{"number": number, column: value} for number, value in values.items()])


def identities(connection: sa.Connection) -> dict[str, sa.Row]:
    """What an import compares its cases with, by case id."""
    query = sa.select(*cases.c["id", "case_id", "patient", "crop_digest", "withdrawn_at", "removed", "study"])
    return {row.case_id: row for row in connection.execute(query)}


def places(connection: sa.Connection) -> Iterable[sa.Row]:
    """Return the id, aliases and geometry of each case in use."""
    return connection.execute(sa.select(*cases.c["case_id", "aliases", "geometry"]).filter_by(withdrawn_at=None))


def with_aliases(connection: sa.Connection, keys: Collection[str]) -> Sequence[sa.Row]:
    """Return the cases in use that have one of these keyed hashes."""
    has_one = sa.or_(sa.false(), *(sa.cast(cases.c.aliases, sa.Text).contains(key) for key in keys))
    return connection.execute(cases.select().filter_by(withdrawn_at=None).where(has_one).order_by(cases.c.id)).all()


def existing(connection: sa.Connection, case_ids: Collection[str]) -> set[str]:
    """Return those of a few ids that a case has, whether or not it is in use."""
    return set(connection.scalars(sa.select(cases.c.case_id).where(cases.c.case_id.in_(list(case_ids)))))


def aliases_in_use(connection: sa.Connection) -> set[str]:
    rows = connection.scalars(sa.select(cases.c.aliases).filter_by(withdrawn_at=None))
    return {key for aliases in rows for key in aliases or ()}


def barred(connection: sa.Connection) -> set[str]:
    """The hashes by which a withdrawn patient is known: of their id, scans and crops. They need have had no case."""
    query = sa.select(*scans_to_mark.c["patient", "fingerprint", "aliases"]).filter_by(state="withdrawn")
    scans = connection.execute(query).all()
    keys = {key for scan in scans for key in (scan.patient, scan.fingerprint) if key}
    if slices := {key for scan in scans for key in scan.aliases or ()}:
        keys |= slices - aliases_in_use(connection)
    return keys | known_only_as(connection, cases.c.withdrawn_at.is_not(None) & ~cases.c.removed)


def known_only_as(connection: sa.Connection, which: sa.ColumnElement[bool]) -> set[str]:
    """These cases' patients, with those of their hashes that no other case in use has.

    What others share marks nobody: after anonymising, every header may name the same patient.
    """
    query = sa.select(*cases.c["patient", "crop_digest", "aliases"])
    theirs = connection.execute(query.where(which)).all()
    keys = {key for case in theirs for key in (case.crop_digest, *(case.aliases or ()))}
    for other in connection.execute(query.where(~which, cases.c.withdrawn_at.is_(None))) if keys else ():
        keys.difference_update([other.crop_digest], other.aliases or ())
    return (keys - patients.shared_ids(connection)) | {case.patient for case in theirs}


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


def in_use(connection: sa.Connection, after: int = 0) -> Sequence[sa.Row]:
    """Return, in order, the cases with a number above `after` that have been neither withdrawn nor removed."""
    query = cases.select().where(cases.c.id > after, cases.c.withdrawn_at.is_(None))
    return connection.execute(query.order_by(cases.c.id)).all()


def withdrawn_numbers(connection: sa.Connection) -> Sequence[int]:
    """Return the numbers of the cases that were withdrawn or removed."""
    return connection.scalars(sa.select(cases.c.id).where(cases.c.withdrawn_at.is_not(None))).all()


def numbers_matching(connection: sa.Connection, search: str) -> Sequence[int]:
    """Return the numbers of the cases with this text in their id, in either letter case."""
    return connection.scalars(sa.select(cases.c.id).where(cases.c.case_id.icontains(search, autoescape=True))).all()


def import_times(connection: sa.Connection) -> dict[int, datetime]:
    """Return when each import was made, by its number."""
    return {row.id: row.at for row in connection.execute(imports.select())}
