"""Erasing withdrawn cases from the disk. A withdrawn case that still names a crop file is work left to do."""

from collections.abc import Collection

import sqlalchemy as sa
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from medssl.errors import MedsslError
from medssl.store.files import write_whole
from medssl.store.project import Project
from medssl.store.schema.cases import cases

UNERASED = cases.c.withdrawn_at.is_not(None) & (cases.c.crop_file != "")


def erase_crops(project: Project, digests: Collection[str], names: Collection[str]) -> None:
    """Take the crops out of every file that has them, as one left by an interrupted import may.

    A crop stays where a case that is not withdrawn has the very same image. `names` are the files known to have them.
    """
    with project.database.writing():
        for draft in (project.folder / "crops").glob(".*.part"):
            draft.unlink(missing_ok=True)
    for path in (project.folder / "crops").glob("*.safetensors"):
        try:
            with safe_open(path, "numpy") as file:
                if not set(digests) & set(file.keys()):
                    continue
            # The write lock keeps two erasures from putting back each other's crops.
            with project.database.writing() as connection:
                in_use = sa.select(cases.c.crop_digest).filter_by(crop_file=path.name, withdrawn_at=None)
                gone = set(digests) - set(connection.scalars(in_use))
                with safe_open(path, "numpy") as file:
                    kept = {key: file.get_tensor(key) for key in set(file.keys()) - gone}
                write_whole(path, save(kept)) if kept else path.unlink()
        except FileNotFoundError:
            continue
        except SafetensorError as error:
            if path.name in names:
                raise MedsslError(f"The file crops/{path.name} is damaged. Restore it, then withdraw again.") from error


def scrub_database(project: Project) -> None:
    """A database keeps the old bytes of a changed row, and SQLite keeps them in its log too, until it is rewritten."""
    try:
        with project.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if project.database.is_postgres:
                connection.exec_driver_sql("VACUUM FULL cases, events, import_jobs, scans_to_mark")
                return
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise MedsslError("The database is too busy to be rewritten. Withdraw the patient again to finish.")
    except sa.exc.DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise MedsslError(f"The database could not be rewritten: {cause}. Withdraw again to finish.") from None
