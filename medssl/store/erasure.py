"""Taking cases out of use, and erasing them from the disk.

A withdrawn or removed case that still names a crop file is work left to do.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

import sqlalchemy as sa
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.store.cases import known_only_as
from medssl.store.database.transactions import now
from medssl.store.project import Project
from medssl.store.schema.cases import cases
from medssl.store.schema.intake import scans_to_mark
from medssl.store.schema.reading import events, queue

UNERASED = cases.c.withdrawn_at.is_not(None) & (cases.c.crop_file != "")


def scans_of(connection: sa.Connection, patient: str) -> sa.ColumnElement[bool]:
    """Select a patient's scans to mark. They have the header's id, where the cases may have a table's."""
    keys = known_only_as(connection, cases.c.patient == patient) | {patient}
    scans = connection.execute(sa.select(*scans_to_mark.c["id", "patient", "fingerprint", "aliases"]))
    theirs = [scan.id for scan in scans if keys & {scan.patient, scan.fingerprint, *(scan.aliases or ())}]
    return scans_to_mark.c.id.in_(theirs)


def marks_of(connection: sa.Connection, patient: str) -> set[str]:
    """Return all that shows a file to be this patient's: their case ids, and the keyed hashes that are theirs alone."""
    marks = known_only_as(connection, cases.c.patient == patient) | {patient}
    marks.update(connection.scalars(sa.select(cases.c.case_id).filter_by(patient=patient)))
    for scan in connection.execute(scans_to_mark.select().where(scans_of(connection, patient))):
        marks.update(filter(None, [scan.patient, scan.fingerprint]))
    return marks


def withdraw_cases(connection: sa.Connection, patient: str) -> None:
    """Take a patient's cases out of use. Their hashes stay, and bar the patient from later imports."""
    _take_out_of_use(connection, cases.c.patient == patient)
    connection.execute(cases.update().filter_by(patient=patient).values(removed=False))


def remove_cases(connection: sa.Connection, numbers: Collection[int]) -> int:
    """Take single cases out of use without barring anything, and return how many were in use."""
    removed = cases.update().where(cases.c.id.in_(numbers), cases.c.withdrawn_at.is_(None)).values(removed=True)
    n_removed = connection.execute(removed).rowcount
    _take_out_of_use(connection, cases.c.id.in_(numbers))
    return n_removed


def _take_out_of_use(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    numbers = connection.scalars(sa.select(cases.c.id).where(which, cases.c.withdrawn_at.is_(None))).all()
    emptied: dict[str, object] = {"withdrawn_at": now(), "scan": None, "kept": {}, "geometry": {}}
    connection.execute(queue.delete().where(queue.c.case.in_(numbers)))
    connection.execute(cases.update().where(cases.c.id.in_(numbers)).values(emptied))
    connection.execute(events.update().where(events.c.case.in_(numbers), events.c.note.is_not(None)).values(note=None))


def count_answers(connection: sa.Connection, number: int) -> int:
    """Return how many readers' answers would go out of use with a case."""
    return connection.scalar(sa.select(queue.c.n_answers).filter_by(case=number)) or 0


def unerased(connection: sa.Connection) -> Sequence[sa.Row]:
    """Return the cases that are out of use, but may still be on the disk."""
    return connection.execute(cases.select().where(UNERASED)).all()


def mark_erased(connection: sa.Connection, erased: Sequence[sa.Row]) -> None:
    connection.execute(cases.update().where(cases.c.id.in_([case.id for case in erased])).values(crop_file=""))


def erase_crops(project: Project, gone: Sequence[sa.Row]) -> None:
    """Take these cases' crops out of their files. A crop stays where a case in use has the very same image.

    A withdrawn crop also goes from any file that an unfinished import wrote, since no such import can succeed.
    A removed one stays there, as it may be on its way back.
    """
    own_files = {case.crop_file for case in gone}
    digests = {case.crop_digest for case in gone if not case.removed}
    if digests:
        with project.database.writing():
            for draft in (project.folder / "crops").glob(".*.part"):
                draft.unlink(missing_ok=True)
    for path in (project.folder / "crops").glob("*.safetensors"):
        try:
            with safe_open(path, "numpy") as file:
                if path.name not in own_files and digests.isdisjoint(file.keys()):
                    continue
            # The write lock keeps two erasures from putting back each other's crops.
            with project.database.writing() as connection:
                query = sa.select(cases.c.crop_digest).filter_by(crop_file=path.name, withdrawn_at=None)
                in_use = set(connection.scalars(query))
                write_whole(path, only_crops(path, in_use)) if in_use else path.unlink()
        except FileNotFoundError:
            continue
        except SafetensorError as error:
            if path.name in own_files:
                raise MedsslError(f"The file crops/{path.name} is damaged. Restore it from a backup.") from error


def only_crops(path: Path, digests: set[str]) -> bytes:
    """Return a crop file's contents without any crop but these."""
    with safe_open(path, "numpy") as file:
        return save({key: file.get_tensor(key) for key in digests.intersection(file.keys())})


def scrub_database(project: Project) -> None:
    """A database keeps the old bytes of a changed row, and SQLite keeps them in its log too, until it is rewritten."""
    try:
        with project.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if project.database.is_postgres:
                connection.exec_driver_sql("VACUUM FULL cases, events, import_jobs, scans_to_mark")
                return
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise MedsslError("The database is too busy to be rewritten.")
    except sa.exc.DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise MedsslError(f"The database could not be rewritten: {cause}.") from None
