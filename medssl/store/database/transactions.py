"""Transactions that behave alike on SQLite and PostgreSQL, and the migrations."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from medssl.errors import MedsslError
from medssl.store.database.engines import BUSY_TIMEOUT_S, create_engine
from medssl.store.schema import REVISION

if TYPE_CHECKING:
    from alembic.config import Config

# For annotations outside the store, which pass a connection on and write no SQL.
Connection = sa.Connection
P = ParamSpec("P")
T = TypeVar("T")

NEWER = "A newer medssl wrote this project. Upgrade medssl to open it."
DAMAGED = "The project's database is damaged. Nothing was changed: restore the last backup into a new folder."
BUSY = "The project's database is busy. Nothing was changed: try again."
DISK_FAULT = "The disk that holds the project's database is full, read-only or failing. Nothing was changed."

_WRITE_LOCK = int.from_bytes(b"medssl")
_BEGIN_READING = {"sqlite": "BEGIN", "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"}
# PostgreSQL's writers take turns as SQLite's do. The lock is freed only once the commit shows, so ids appear in
# order, and each later statement of the next writer sees them.
_BEGIN_WRITING = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
        # A frozen process on some other machine must not keep the lock for ever.
        "SET LOCAL idle_in_transaction_session_timeout = '60s'; "
        f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
    ),
}
# With its usual 2 MB of cache, SQLite would write the same pages of an index again and again.
_BEGIN_STAGING = {
    "sqlite": "PRAGMA cache_size = -32000",
    "postgresql": "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
}


class DatabaseError(MedsslError):
    """The database failed. The text may name its host or user, so it is not for anyone who has not signed in."""


class DatabaseUnavailableError(DatabaseError):
    """The database is busy, full or out of reach, so the same request may work later."""


class DiskError(DatabaseUnavailableError):
    """The database's disk takes no writes."""


class Database:
    """A project's tables, which are reached only through transactions."""

    def __init__(self, url: sa.URL) -> None:
        self.engine = create_engine(url)
        # Writers that waited inside the database would use up the connections that the one ahead of them needs.
        self._write_lock = threading.Lock()

    @property
    def is_postgres(self) -> bool:
        """Return whether it is on a server, and not in an SQLite file."""
        return self.engine.name == "postgresql"

    def close(self) -> None:
        """Close its connections."""
        self.engine.dispose()

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction with one consistent view, which never blocks a writer."""
        return self._transaction(_BEGIN_READING)

    def read(self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return the result of one query, made in a transaction of its own."""
        with self.reading() as connection:
            return query(connection, *args, **kwargs)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Begin a transaction that is on disk, whole, when the block ends. What it reads cannot change under it."""
        with self._turn_to_write(), self._transaction(_BEGIN_WRITING) as connection:
            yield connection

    @contextmanager
    def staging_connection(self) -> Iterator[sa.Connection]:
        """Yield a connection for `writing_on`. It is closed afterwards, and its temporary tables go with it."""
        with explained_errors(), self.engine.connect() as connection:
            connection.detach()
            connection.exec_driver_sql(_BEGIN_STAGING[self.engine.name])
            yield connection

    @contextmanager
    def writing_on(self, connection: sa.Connection) -> Iterator[sa.Connection]:
        """Take the write lock on a `staging_connection`, and commit all that it has done when the block ends."""
        with self._turn_to_write():
            try:
                connection.exec_driver_sql(_BEGIN_WRITING[self.engine.name])
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=BUSY_TIMEOUT_S):
            raise DatabaseUnavailableError(BUSY)
        try:
            yield
        finally:
            self._write_lock.release()

    def upgrading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction that brings the tables into line with this version or the settings, on opening."""
        return self.writing()

    @contextmanager
    def _transaction(self, begin: dict[str, str]) -> Iterator[sa.Connection]:
        with explained_errors(), self.engine.begin() as connection:
            connection.exec_driver_sql(begin[self.engine.name])
            yield connection

    def revision(self) -> str | None:
        """Return the format of its tables, if it has any. A newer medssl's is refused, and nothing is written."""
        with self.reading() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            found = revision_of(connection)
        if found and found != REVISION:
            from alembic.script import ScriptDirectory

            if found not in {each.revision for each in ScriptDirectory.from_config(_alembic()).walk_revisions()}:
                raise MedsslError(NEWER)
        return found

    def upgrade(self) -> None:
        """Bring the tables up to this version's."""
        if self.revision() != REVISION:
            with self.upgrading() as connection:
                migrate(connection)


def revision_of(connection: sa.Connection) -> str | None:
    """Return the format that Alembic recorded."""
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def is_current(connection: sa.Connection) -> bool:
    """Return whether the tables are of this version's format."""
    return revision_of(connection) == REVISION


def migrate(connection: sa.Connection) -> None:
    """Run the migrations that the database lacks, within the caller's transaction."""
    from alembic import command

    settings = _alembic()
    settings.attributes["connection"] = connection
    command.upgrade(settings, "head")


def _alembic() -> "Config":
    # Alembic is slow to import, and nearly every opening does without it.
    from alembic.config import Config

    settings = Config()
    settings.set_main_option("script_location", "medssl.store:migrations")
    return settings


@contextmanager
def explained_errors() -> Iterator[None]:
    """Raise a driver's error within the block as a `DatabaseError`."""
    try:
        yield
    except (sa.exc.DatabaseError, sa.exc.TimeoutError) as error:
        # Not chained: PostgreSQL's details quote the row, and a traceback would print them.
        raise explain(error) from None


def explain(error: Exception) -> DatabaseError:
    """Return the driver's complaint, without the values that it was about."""
    if isinstance(error, sa.exc.TimeoutError):
        return DatabaseUnavailableError(BUSY)
    fault = getattr(error, "orig", error)
    cause = str(fault).partition("\n")[0].rstrip(". ")
    state = getattr(fault, "sqlstate", "")
    code = getattr(fault, "sqlite_errorname", "")
    if state == "53100" or code == "SQLITE_FULL":
        return DiskError("The disk that holds the project's database is full. Free some space.")
    if code.startswith(("SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return DiskError(DISK_FAULT)
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return DatabaseError(DAMAGED)
    if isinstance(error, sa.exc.DataError) and state:
        return DatabaseError(f"The project's database refused a value ({type(fault).__name__}). Nothing was changed.")
    if not isinstance(error, sa.exc.OperationalError):
        return DatabaseError(f"The project's database refused: {cause}. Nothing was changed.")
    if state is None or error.connection_invalidated:
        return DatabaseUnavailableError(f"Cannot reach the project's database: {cause}.")
    return DatabaseUnavailableError(f"The project's database refused: {cause}. Nothing was changed.")


def now() -> datetime:
    """Return the time in UTC without a zone, as the database gives it back."""
    return datetime.now(UTC).replace(tzinfo=None)


class Clock(FunctionElement[datetime]):
    """This is `now` by the database's clock, for times that machines compare, whose own clocks may disagree."""

    type = sa.DateTime()
    inherit_cache = True


@compiles(Clock)
def _clock(_element: Clock, compiler: Any, **_options: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return "timezone('UTC', clock_timestamp())"
    return "strftime('%Y-%m-%d %H:%M:%f000', 'now')"


def insert_if_new(table: sa.Table, *key: str) -> sa.Insert:
    """Return an insert that skips a row which repeats `key`, or any unique value if none is given.

    SQLite compiles PostgreSQL's clause too.
    """
    return postgresql.insert(table).on_conflict_do_nothing(index_elements=key or None)
