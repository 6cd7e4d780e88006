"""Taking cases out of use, and erasing them from the disk.

A withdrawn or removed case that still names a crop file is work left to do.
"""

from collections.abc import Sequence
from pathlib import Path

import sqlalchemy as sa
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.store import marks
from medssl.store.bulk import staging
from medssl.store.cases import IN_USE, Case, find, known_only_as
from medssl.store.database.transactions import now
from medssl.store.project import Project
from medssl.store.schema import (
    all_events,
    cases,
    earlier_metadata,
    leases,
    measurements,
    outcomes,
    practice_cases,
    queue,
    unmeasurable,
)


def scans_of(connection: sa.Connection, patient: str) -> list[marks.ScanToMark]:
    """Return a patient's scans to mark. They have the header's id, where the cases may have a table's."""
    keys = known_only_as(connection, cases.c.patient == patient) | {patient}
    return [scan for scan in marks.find(connection) if keys & {scan.patient, *scan.keys}]


def marks_of(connection: sa.Connection, patient: str) -> set[str]:
    """Return all that shows a file to be this patient's: their case ids, and the keyed hashes that are theirs alone."""
    found = known_only_as(connection, cases.c.patient == patient) | {patient}
    found.update(connection.scalars(sa.select(cases.c.case_id).filter_by(patient=patient)))
    for scan in scans_of(connection, patient):
        found.update(filter(None, [scan.patient, scan.fingerprint]))
    return found


def withdraw(connection: sa.Connection, patient: str) -> None:
    """Take a patient's scans and cases out of use. Their hashes stay, and keep the patient out of later imports."""
    marks.remove(connection, [scan.id for scan in scans_of(connection, patient)], withdrawn=True)
    _take_out_of_use(connection, cases.c.patient == patient)
    connection.execute(cases.update().filter_by(patient=patient).values(removed=False))


def remove_case(connection: sa.Connection, number: int) -> bool:
    """Take one case out of use without keeping anything out of later imports, and return whether it was in use."""
    return bool(_take_out_of_use(connection, cases.c.id == number, removed=True))


def _take_out_of_use(connection: sa.Connection, which: sa.ColumnElement[bool], *, removed: bool = False) -> int:
    numbers = connection.scalars(sa.select(cases.c.id).where(which, IN_USE)).all()
    emptied: dict[str, object] = {"withdrawn_at": now(), "removed": removed, "kept": {}, "geometry": {}}
    emptied |= {"scan": None, "scan_file": None}
    connection.execute(queue.delete().where(queue.c.case.in_(numbers)))
    connection.execute(leases.delete().where(leases.c.case.in_(numbers)))
    connection.execute(practice_cases.delete().where(practice_cases.c.case.in_(numbers)))
    connection.execute(unmeasurable.delete().where(unmeasurable.c.case.in_(numbers)))
    connection.execute(earlier_metadata.delete().where(earlier_metadata.c.case.in_(numbers)))
    connection.execute(measurements.delete().where(measurements.c.case.in_(numbers)))
    connection.execute(cases.update().where(cases.c.id.in_(numbers)).values(emptied))
    connection.execute(outcomes.delete().where(outcomes.c.case.in_(numbers)))
    theirs = all_events.update().where(all_events.c.case.in_(numbers))
    for typed in (all_events.c.note, all_events.c.form):
        connection.execute(theirs.where(typed.is_not(None)).values({typed: None}))
    return len(numbers)


def count_answers(connection: sa.Connection, number: int) -> int:
    """Return how many readers' answers would go out of use with a case."""
    return connection.scalar(sa.select(queue.c.n_answers).filter_by(case=number)) or 0


def unerased(connection: sa.Connection) -> list[Case]:
    """Return the cases that are out of use, but may still be on the disk."""
    return find(connection, cases.c.withdrawn_at.is_not(None), cases.c.crop_file != "")


def mark_erased(connection: sa.Connection, erased: Sequence[Case]) -> None:
    """Record that these cases are gone from the disk."""
    connection.execute(cases.update().where(cases.c.id.in_([case.id for case in erased])).values(crop_file=""))


def erase_crops(project: Project, gone: Sequence[Case]) -> None:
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
                if in_use:
                    write_whole(path, only_crops(path, in_use))
                else:
                    path.unlink()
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
    """Rewrite the database, which until then keeps the old bytes of a changed row, as does SQLite's log."""
    try:
        with project.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if project.database.is_postgres:
                # It would wait for an import's transaction, and every reader would wait behind it.
                with staging.turn(project):
                    connection.exec_driver_sql(
                        "VACUUM FULL cases, earlier_metadata, events, import_jobs, measurements, "
                        "outcomes, practice_cases, scans_to_mark"
                    )
                return
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise MedsslError("The database is too busy to be rewritten.")
    except sa.exc.DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise MedsslError(f"The database could not be rewritten: {cause}.") from None
