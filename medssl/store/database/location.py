"""Where a project's settings and rows are kept, and moving the rows from its SQLite file to PostgreSQL."""

import tomllib
from contextlib import closing
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.store import workers
from medssl.store.database.engines import postgres_url, sqlite_url
from medssl.store.database.transactions import DAMAGED, Database
from medssl.store.database.transfer import copy_rows
from medssl.store.folder import keys
from medssl.store.schema import cases, metadata, ownership

SETTINGS_FILE = "medssl.toml"
DATABASE_FILE = "medssl.db"


def read_settings(folder: Path) -> dict[str, Any]:
    """Return a project's settings as they stand in its file, unchecked."""
    if not (folder / SETTINGS_FILE).is_file():
        raise MedsslError(f"'{folder}' is not a project: it has no {SETTINGS_FILE}. Make one with `medssl init`.")
    return parse_settings((folder / SETTINGS_FILE).read_bytes())


def parse_settings(content: bytes) -> dict[str, Any]:
    """Return the values in the bytes of a settings file."""
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise MedsslError(f"Cannot read {SETTINGS_FILE}: {error}.") from None


def format_settings(values: dict[str, Any]) -> str:
    """Return settings as TOML."""
    # It is slow to import, and most commands write no settings.
    import tomlkit

    return tomlkit.dumps(values)


def write_settings(folder: Path, changed: dict[str, Any]) -> None:
    """Change these lines of the file, and keep its comments."""
    import tomlkit

    document = tomlkit.parse((folder / SETTINGS_FILE).read_text("utf-8-sig"))
    document.update(changed)
    try:
        write_whole(folder / SETTINGS_FILE, format_settings(document).encode())
    except OSError as error:
        raise MedsslError(f"Cannot write {SETTINGS_FILE}: {error.strerror}.") from None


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
