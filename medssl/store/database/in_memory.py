"""SQLite databases that live in memory: a backup's rows on their way to its file, and a project on a faulty disk."""

import secrets
import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store.database.transactions import (
    DAMAGED,
    DISK_FAULT,
    Database,
    DatabaseUnavailableError,
    DiskError,
    explain,
)


class MemoryDatabase(Database):
    """An SQLite database that touches no disk, so that a killed process leaves nothing of it."""

    def __init__(self) -> None:
        name = f"file:{secrets.token_hex(8)}"
        # The database lasts for as long as a connection to it does.
        self._anchor = sqlite3.connect(f"{name}?mode=memory&cache=shared", uri=True, check_same_thread=False)
        query = {"mode": "memory", "cache": "shared", "uri": "true", "check_same_thread": "false"}
        super().__init__(sa.URL.create("sqlite", database=name, query=query))

    def to_bytes(self) -> bytes:
        """Return it as the contents of a database file. SQLite allows 2 GB."""
        return self._anchor.serialize()

    def close(self) -> None:
        """Close it, which frees its rows."""
        super().close()
        self._anchor.close()


class ReadOnlyDatabase(MemoryDatabase):
    """The rows of a file that SQLite cannot open as usual, because its disk is full or read-only.

    Even to read, SQLite must write an index of its log beside the file. Here that index is kept in memory.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        log = path.with_name(f"{path.name}-wal")
        before = _versions(path, log)
        # Answers that a killed server confirmed are in the log alone, and an immutable file's log is not read.
        options = "mode=ro&vfs=unix-none" if log in before else "immutable=1"
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{options}", uri=True)) as source:
                source.execute("PRAGMA locking_mode=EXCLUSIVE")
                source.backup(self._anchor)
        except sqlite3.DatabaseError as error:
            raise explain(error) from None
        # Neither way of opening takes a lock.
        if _versions(path, log) != before:
            raise DatabaseUnavailableError("The project's database changed while it was being read. Try again.")

    def upgrade(self) -> None:
        """Upgrade the copy. The file stays in its format."""
        if not self.revision():
            raise MedsslError(DAMAGED)
        super().upgrade()

    def upgrading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction on the copy. Losing it does no harm, since the next opening repeats it."""
        return super().writing()

    def writing(self) -> AbstractContextManager[sa.Connection]:  # type: ignore[override]
        """Refuse to write, since the change would be lost with the process."""
        raise DiskError(DISK_FAULT)

    def staging_connection(self) -> AbstractContextManager[sa.Connection]:  # type: ignore[override]
        """Refuse likewise."""
        raise DiskError(DISK_FAULT)


def _versions(*paths: Path) -> dict[Path, tuple[int, int]]:
    """Return the size and the time of each file that is there and not empty."""
    statuses = {path: path.stat() for path in paths if path.exists()}
    return {path: (status.st_size, status.st_mtime_ns) for path, status in statuses.items() if status.st_size}
