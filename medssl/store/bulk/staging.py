"""Large changes that keep no reader waiting: prepared outside the write lock, and published in one short transaction.

PostgreSQL takes the staged rows at once, in a transaction that gets the write lock only to commit. SQLite cannot write
without the lock, so they wait in temporary tables and are copied over on publishing. Either way nobody sees them until
then, and a process that dies leaves nothing.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

import sqlalchemy as sa
from filelock import FileLock

from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.database.dialects import PlainRow, insert_rows
from medssl.store.database.transactions import DISK_FAULT, Database, DiskError
from medssl.store.settings import read_settings

if TYPE_CHECKING:
    from medssl.store.project import Project

# How often a change is begun, if the project keeps changing under it.
MAX_RUNS = 3
# So many new rows change what PostgreSQL's planner should expect of a table.
MANY_ROWS = 10_000
CHANGED = "The project changed while this import ran. Nothing was added: run it again."

_IS_WAITED_FOR = sa.text(
    "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid)))"
)

T = TypeVar("T")
Query = Callable[[sa.Connection], object]


class OvertakenError(MedsslError):
    """The project changed under an import, which added nothing. It may succeed if it is run again."""


class StagedChange:
    """A stage gathers the rows of one change. It is published only if the project still has the same cases.

    Attributes:
        connection: Its own, which nothing else may use while rows are being staged.
    """

    def __init__(self, database: Database, connection: sa.Connection) -> None:
        self.database = database
        self.connection = connection
        self._temporary = sa.MetaData()
        self._deferred: list[sa.Executable] = []
        self._n_inserted: Counter[str] = Counter()
        self._premises: dict[Query, object] = {}
        self.rely_on(cases.membership)

    def rely_on(self, query: Query) -> None:
        """Refuse to publish if a quick query's result has changed. Call it before reading what depends on that."""
        self._premises[query] = self.database.read(query)

    def insert(self, table: sa.Table, columns: Sequence[str], rows: Iterable[PlainRow]) -> None:
        """Stage new rows."""
        if self.database.is_postgres:
            self._n_inserted[table.name] += insert_rows(self.connection, table, columns, rows)
        else:
            self._deferred.append(table.insert().from_select(columns, self._hold(table, columns, rows).select()))

    def update(self, table: sa.Table, columns: Sequence[str], rows: Iterable[PlainRow]) -> None:
        """Stage new values for rows that no reader's answer changes. The first column is the key."""
        held = self._hold(table, columns, rows)
        key, *others = columns
        update = table.update().where(table.c[key] == held.c[key]).values({name: held.c[name] for name in others})
        if self.database.is_postgres:
            self.connection.execute(update)
        else:
            self._deferred.append(update)

    @contextmanager
    def publishing(self) -> Iterator[sa.Connection]:
        """Take the write lock. The staged rows are in their tables within the block, and are committed with it."""
        # By the old statistics, each answer would read whole tables until the server's next analysis.
        if grown := [name for name, n_rows in self._n_inserted.items() if n_rows >= MANY_ROWS]:
            self.connection.exec_driver_sql(f"ANALYZE {', '.join(grown)}")
        # A writer that waits for one of the staged rows holds the lock that this is about to wait for.
        if self.database.is_postgres and self.connection.scalar(_IS_WAITED_FOR):
            raise OvertakenError(CHANGED)
        with self.database.writing_on(self.connection):
            # Another connection sees the project without the staged rows.
            with self.database.reading() as outside:
                if any(query(outside) != before for query, before in self._premises.items()):
                    raise OvertakenError(CHANGED)
            for statement in self._deferred:
                self.connection.execute(statement)
            yield self.connection

    def _hold(self, table: sa.Table, columns: Sequence[str], rows: Iterable[PlainRow]) -> sa.Table:
        name = f"staged_{len(self._temporary.tables)}"
        fields = (sa.Column(each, table.c[each].type) for each in columns)
        held = sa.Table(name, self._temporary, *fields, prefixes=["TEMPORARY"])
        held.create(self.connection)
        # SQLite would otherwise commit each row by itself.
        self.connection.exec_driver_sql("SAVEPOINT holding")
        insert_rows(self.connection, held, columns, rows)
        self.connection.exec_driver_sql("RELEASE holding")
        return held


@contextmanager
def staged(project: "Project") -> Iterator[StagedChange]:
    """Wait until no other change is being staged, and yield a stage. What is not published in the block is dropped."""
    # A stage opens further connections, and those would begin an empty file in place of the one that was moved.
    if not project.database.is_postgres and read_settings(project.folder).get("database"):
        raise MedsslError("The project has moved to PostgreSQL, so start medssl again. Nothing was added.")
    with turn(project), project.database.staging_connection() as connection:
        yield StagedChange(project.database, connection)


@contextmanager
def turn(project: "Project", *, wait: bool = True) -> Iterator[None]:
    """Keep any change from being staged within the block. Unless it is to `wait`, it may raise filelock's `Timeout`."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(project.folder / "staging.lock", blocking=wait))
        except TimeoutError:
            raise
        except OSError:
            raise DiskError(DISK_FAULT) from None
        yield


def persist(run: Callable[[], T]) -> T:
    """Run an import, and run it again if it is overtaken."""
    for _ in range(MAX_RUNS - 1):
        with suppress(OvertakenError):
            return run()
    return run()
