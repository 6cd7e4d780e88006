"""Connections to a project's SQLite database, and its migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from medssl.errors import MedsslError
from medssl.store.schema import REVISION

BUSY_TIMEOUT_S = 30


class Database:
    def __init__(self, path: Path) -> None:
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            # Transactions are begun by hand below, since sqlite3's own leave out reads and schema changes.
            connect_args={"timeout": BUSY_TIMEOUT_S, "isolation_level": None},
            # Parameters would put case ids into the text of an error.
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "connect", _configure)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view, which never blocks a writer."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """All or nothing, and on disk when the block ends. What it reads cannot change under it."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except sa.exc.DatabaseError as error:
            raise MedsslError(f"The project's database refused: {error.orig}. Nothing was changed.") from error

    def upgrade(self) -> None:
        """Bring the tables up to this version's."""
        with self.reading() as connection:
            has_version = sa.inspect(connection).has_table("alembic_version")
            if has_version and connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == REVISION:
                return
        # Alembic is slow to import, and nearly every opening has returned by now.
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "medssl.store:migrations")
        with self.writing() as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise MedsslError("A newer medssl wrote this project. Upgrade medssl to open it.") from error


def now() -> datetime:
    """UTC without a zone, as SQLite gives it back."""
    return datetime.now(UTC).replace(tzinfo=None)


def insert_if_new(table: sa.Table, *key: str) -> sa.Insert:
    """Leaves out a row that repeats `key`, or any unique value if none is given. SQLite compiles this clause too."""
    return postgresql.insert(table).on_conflict_do_nothing(index_elements=key or None)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
