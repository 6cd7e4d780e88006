"""Where a project's rows are kept, and moving them from its SQLite file to PostgreSQL."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store import workers
from medssl.store.database.engines import postgres_url, sqlite_url
from medssl.store.database.transactions import DAMAGED, Database
from medssl.store.database.transfer import copy_rows
from medssl.store.folder import keys
from medssl.store.schema import cases, metadata, ownership
from medssl.store.settings import SETTINGS_FILE, write_settings

DATABASE_FILE = "medssl.db"


def database_of(folder: Path, address: str) -> Database:
    """Return the PostgreSQL database at an address or, without one, the folder's SQLite file."""
    return Database(postgres_url(address) if address else sqlite_url(folder.resolve() / DATABASE_FILE))


def open_sqlite(folder: Path) -> Database:
    """Open a project's own file. One that has lost its tables is refused, and never begun afresh."""
    path = folder / DATABASE_FILE
    if not path.is_file():
        raise MedsslError(f"'{folder}' has no {DATABASE_FILE}, and its {SETTINGS_FILE} names no other database.")
    # Before connecting, since SQLite would write to an empty file, and delete the log beside it.
    if not path.stat().st_size:
        raise MedsslError(DAMAGED)
    database = database_of(folder, "")
    try:
        if not database.revision():
            raise MedsslError(DAMAGED)
    except MedsslError:
        database.close()
        raise
    return database


def join_postgres(folder: Path, database: Database) -> None:
    """Make sure that the database in a project's settings is its own."""
    if not database.revision():
        if not (folder / DATABASE_FILE).is_file():
            raise MedsslError(f"The database that {SETTINGS_FILE} names is empty. Check its address.")
        move_rows(folder, database, asked=False)
    with database.reading() as connection:
        marked = keys.marked_owner(connection)
    if marked != keys.fingerprint(keys.read_key(folder)):
        raise MedsslError(f"The database that {SETTINGS_FILE} names belongs to another project. Check its address.")


def move_rows(folder: Path, target: Database, *, address: str = "", asked: bool = True) -> None:
    """Copy the SQLite file into an empty database, and delete it. If this fails, the project stays in the file.

    Args:
        address: Of the target, where the settings do not name it yet.
        asked: Unasked, only a project without cases is moved.
    """
    with closing(open_sqlite(folder)) as source:
        source.upgrade()
        with source.writing() as old:
            if not asked and old.scalar(sa.select(cases.c.id).limit(1)):
                raise MedsslError(f"The cases are still in {DATABASE_FILE}. Bring them over with `medssl move DIR`.")
            if workers.alive(old):
                raise MedsslError("The project is in use. Stop `medssl serve` and any worker, then move it.")
            with target.writing() as new:
                copy_rows(old, new, leave_out=("workers", ownership.name))
                keys.mark_owner(new, keys.read_key(folder, keys.marked_owner(old)))
            _refuse_writes(old)
            if address:
                write_settings(folder, {"database": address})
    for suffix in ("", "-wal", "-shm"):
        (folder / f"{DATABASE_FILE}{suffix}").unlink(missing_ok=True)


def _refuse_writes(old: sa.Connection) -> None:
    """Make the old file refuse writes, or a process that has it open would confirm labels that nobody will read."""
    for table in metadata.tables:
        for change in ("insert", "update", "delete"):
            old.exec_driver_sql(
                f'CREATE TRIGGER moved_{table}_{change} BEFORE {change} ON "{table}" '
                "BEGIN SELECT RAISE(ABORT, 'the project has moved to PostgreSQL, so start medssl again'); END"
            )
