"""The cases of a project."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store import patients
from medssl.store.database.records import as_records
from medssl.store.schema import bookmarks, cases, imports, metadata_versions, practice_cases, queue, scans_to_mark

# Well below the number of values that one statement may have.
ROWS_AT_A_TIME = 5000
SAMPLED_FOR_NAMES = 2000

IN_USE = cases.c.withdrawn_at.is_(None)
_BY_NUMBER = cases.select().where(cases.c.id == sa.bindparam("number"))
# Results count these cases alone, and only they have a row in the queue. A practice case is in use, but is not one.
_IN_STUDY = IN_USE & cases.c.id.not_in(sa.select(practice_cases.c.case))


class WithdrawnError(MedsslError):
    """The case has left the project, so asking again will not help."""


@dataclass(frozen=True)
class NewCase:
    """A case that an import is about to store. The schema describes its fields."""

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


@dataclass(frozen=True)
class Identity:
    """The part of a stored case that an import compares with, which is quick to read for every case.

    Attributes:
        id: Its number. `case_id` is the id that it was imported under.
        withdrawn_at: When it went out of use, by withdrawal or, if `removed`, by removal.
    """

    id: int
    case_id: str
    patient: str
    crop_digest: str
    withdrawn_at: datetime | None
    removed: bool
    study: str | None


@dataclass(frozen=True)
class Case(Identity):
    """A stored case. The schema describes its fields."""

    import_id: int
    crop_file: str
    geometry: dict[str, Any]
    kept: dict[str, Any]
    scan: str | None
    synthetic_truth: str | None
    aliases: list[str] | None
    scan_file: str | None


_IDENTITIES = sa.select(*cases.c[tuple(Identity.__annotations__)])

# Draws each case's place in the queue. Tests put a seeded one here.
queue_generator = np.random.default_rng()


def enqueue(connection: sa.Connection, numbers: Sequence[int]) -> None:
    """Give each of these unread cases a random place in the reading queue."""
    draws = zip(numbers, queue_generator.random((len(numbers), 2)).tolist(), strict=True)
    places = [{"case": number, "place": place, "second_read_draw": draw} for number, (place, draw) in draws]
    connection.execute(queue.insert().values(n_answers=0, state="unread"), places)
    # Some of these places are behind the readers.
    connection.execute(bookmarks.delete())


def find(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Case]:
    """Return, in order, the cases that meet these conditions. It is for the store's own modules."""
    return as_records(Case, connection.execute(cases.select().where(*conditions).order_by(cases.c.id)))


def id_contains(search: str) -> sa.ColumnElement[bool]:
    """Return the condition that a case's id has this text, in either letter case."""
    return cases.c.case_id.icontains(search, autoescape=True) if search else sa.true()


def get(connection: sa.Connection, number: int) -> Case:
    """Return the case with this number, whether or not it is in use."""
    return as_records(Case, connection.execute(_BY_NUMBER, {"number": number}))[0]


def get_in_use(connection: sa.Connection, number: int, opening: str = "This case") -> Case:
    """Return the case with this number, or refuse one that is out of use in a sentence with this opening."""
    case = get(connection, number)
    if case.withdrawn_at:
        raise WithdrawnError(f"{opening} has been withdrawn or removed from the project.")
    return case


def kind(connection: sa.Connection) -> str | None:
    """Return the kind of image that every case is, or None before the first import."""
    return connection.scalar(sa.select(imports.c.kind).limit(1))


def picture_white(connection: sa.Connection) -> int | None:
    """Return the value of 16-bit pictures that is stored as 255, if the project has any."""
    return connection.scalar(sa.select(sa.func.max(imports.c.picture_white)))


def set_picture_white(connection: sa.Connection, white: int) -> None:
    """Fix that value for the whole project."""
    connection.execute(imports.update().values(picture_white=white))


def set_patients(connection: sa.Connection, pseudonyms: Mapping[int, str]) -> None:
    """Give cases the patient that a table names. Their header's study then no longer has a say."""
    _update(connection, "patient", pseudonyms)
    set_studies(connection, dict.fromkeys(pseudonyms))


def set_studies(connection: sa.Connection, studies: Mapping[int, str | None]) -> None:
    """Set the keyed hash of each case's DICOM study."""
    _update(connection, "study", studies)


def add_aliases(connection: sa.Connection, aliases: Mapping[int, Collection[str]]) -> None:
    """Add keyed hashes to those that each case has."""
    joined = {}
    for number, keys in aliases.items():
        earlier = connection.scalar(sa.select(cases.c.aliases).filter_by(id=number))
        joined[number] = sorted({*(earlier or ()), *keys})
    _update(connection, "aliases", joined)


def _update(connection: sa.Connection, column: str, values: Mapping[int, object]) -> None:
    if values:
        update = cases.update().where(cases.c.id == sa.bindparam("number"))
        connection.execute(update, [{"number": number, column: value} for number, value in values.items()])


def identities(connection: sa.Connection) -> dict[str, Identity]:
    """Return every case's identity, by its case id."""
    return {row.case_id: Identity(*row) for row in connection.execute(_IDENTITIES)}


def of_patient(connection: sa.Connection, patient: str) -> list[Case]:
    """Return a patient's cases, whether or not they are in use."""
    return find(connection, cases.c.patient == patient)


def known_as(connection: sa.Connection, keys: set[str]) -> list[Identity]:
    """Return the cases that have one of `keys` as their patient, as their crop's digest or among their aliases."""
    rows = connection.execute(_IDENTITIES.add_columns(cases.c.aliases))
    return [Identity(*row[:-1]) for row in rows if keys & {row.patient, row.crop_digest, *(row.aliases or ())}]


def with_aliases(connection: sa.Connection, keys: Collection[str]) -> list[Case]:
    """Return the cases in use that have one of these keyed hashes."""
    has_one = sa.or_(sa.false(), *(sa.cast(cases.c.aliases, sa.Text).contains(key) for key in keys))
    return find(connection, IN_USE, has_one)


def existing(connection: sa.Connection, case_ids: Collection[str]) -> set[str]:
    """Return those of a few ids that a case has, whether or not it is in use."""
    return set(connection.scalars(sa.select(cases.c.case_id).where(cases.c.case_id.in_(list(case_ids)))))


def aliases_in_use(connection: sa.Connection) -> set[str]:
    """Return the keyed hashes of all the cases in use."""
    rows = connection.scalars(sa.select(cases.c.aliases).where(IN_USE))
    return {key for aliases in rows for key in aliases or ()}


def withdrawn_hashes(connection: sa.Connection) -> set[str]:
    """Return the hashes by which withdrawn patients are known, even those who had only scans to mark."""
    query = sa.select(*scans_to_mark.c["patient", "fingerprint", "aliases"]).filter_by(state="withdrawn")
    scans = connection.execute(query).all()
    keys = {key for scan in scans for key in (scan.patient, scan.fingerprint) if key}
    if slices := {key for scan in scans for key in scan.aliases or ()}:
        keys |= slices - aliases_in_use(connection)
    return keys | known_only_as(connection, cases.c.withdrawn_at.is_not(None) & ~cases.c.removed)


def known_only_as(connection: sa.Connection, which: sa.ColumnElement[bool]) -> set[str]:
    """Return these cases' patients, with those of their hashes that no other case in use has.

    What others share marks nobody: after anonymising, every header may name the same patient.
    """
    query = sa.select(*cases.c["patient", "crop_digest", "aliases"])
    theirs = connection.execute(query.where(which)).all()
    keys = {key for case in theirs for key in (case.crop_digest, *(case.aliases or ()))}
    for other in connection.execute(query.where(~which, IN_USE)) if keys else ():
        keys.difference_update([other.crop_digest], other.aliases or ())
    return (keys - patients.shared_ids(connection)) | {case.patient for case in theirs}


def kept_names(connection: sa.Connection) -> list[str]:
    """Return the names of the metadata columns, as a sample with a case of each import and change shows them."""
    step = last_number(connection) // SAMPLED_FOR_NAMES + 1
    firsts = sa.select(sa.func.min(cases.c.id)).group_by(cases.c.import_id)
    changed = sa.select(metadata_versions.c.first_case)
    sample = sa.select(cases.c.kept).where((cases.c.id % step == 0) | cases.c.id.in_(firsts) | cases.c.id.in_(changed))
    return sorted({name for kept in connection.scalars(sample) for name in kept})


def kept_values(connection: sa.Connection, name: str) -> set[str | float]:
    """Return the values that one metadata column takes."""
    return {kept[name] for kept in connection.scalars(sa.select(cases.c.kept)) if name in kept}


def crop_files(connection: sa.Connection) -> set[str]:
    """Return the name of every crop file that a case names."""
    return set(connection.scalars(sa.select(cases.c.crop_file).distinct()))


def by_case_id(connection: sa.Connection, column: str) -> dict[str, Any]:
    """Return one column of every case, by the id that it was imported under."""
    return {row[0]: row[1] for row in connection.execute(sa.select(cases.c.case_id, cases.c[column]))}


def last_number(connection: sa.Connection) -> int:
    """Return the last case's number. Cases are numbered from 1 without gaps, so it is also how many there are."""
    return connection.scalar(sa.select(sa.func.max(cases.c.id))) or 0


def in_use(connection: sa.Connection, after: int = 0) -> list[Case]:
    """Return, in order, the cases with a number above `after` that have been neither withdrawn nor removed."""
    return find(connection, IN_USE, cases.c.id > after)


def in_study(connection: sa.Connection, last: int | None = None) -> list[Case]:
    """Return, in order and up to any `last` number, the cases in use that are not practice cases."""
    return find(connection, _IN_STUDY, cases.c.id <= last if last is not None else sa.true())


def numbers_out_of_study(connection: sa.Connection) -> Sequence[int]:
    """Return the numbers of the cases that no result counts: the withdrawn, the removed and the practice cases."""
    return connection.scalars(sa.select(cases.c.id).where(~_IN_STUDY)).all()


def withdrawn_numbers(connection: sa.Connection) -> Sequence[int]:
    """Return the numbers of the cases that were withdrawn or removed."""
    return connection.scalars(sa.select(cases.c.id).where(cases.c.withdrawn_at.is_not(None))).all()


def membership(connection: sa.Connection) -> object:
    """Return a value that changes when a case joins or leaves the study, or a patient is withdrawn. It is quick."""
    withdrawn_scans = sa.select(scans_to_mark.c.id).filter_by(state="withdrawn")
    gone = sa.select(cases.c.id, cases.c.removed).where(~IN_USE)
    practice = sa.select(practice_cases.c.case)
    return last_number(connection), [set(connection.execute(each)) for each in (withdrawn_scans, gone, practice)]


def numbers_matching(connection: sa.Connection, search: str) -> Sequence[int]:
    """Return the numbers of the cases with this text in their id, in either letter case."""
    return connection.scalars(sa.select(cases.c.id).where(id_contains(search))).all()


def import_times(connection: sa.Connection) -> dict[int, datetime]:
    """Return when each import was made, by its number."""
    return {row.id: row.at for row in connection.execute(imports.select())}


def import_places(connection: sa.Connection) -> dict[int, int]:
    """Return the log's last event before each import, by the import's number, wherever that was recorded."""
    return {row.id: row.after_event for row in connection.execute(imports.select()) if row.after_event is not None}


def count_identical(connection: sa.Connection, after: int) -> int:
    """Return how many of the cases numbered above `after` have the very same image as another case in use."""
    shared = sa.select(cases.c.crop_digest).where(IN_USE).group_by(cases.c.crop_digest).having(sa.func.count() > 1)
    query = sa.select(sa.func.count()).where(cases.c.id > after, cases.c.crop_digest.in_(shared))
    return connection.scalar(query) or 0
