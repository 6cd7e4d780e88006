"""Files that are written before the transaction that names them, and taken away if that never commits."""

import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

# Returns the names of the folder's files that the database holds.
Named = Callable[[], Collection[str]]


class Batch:
    """One writer's files in a folder. Each one's name begins with `prefix`, and a marker stays until they are swept."""

    def __init__(self, folder: Path, named: Named) -> None:
        self._folder = folder
        self._named = named
        self._name = secrets.token_hex(8)
        self._lock = FileLock(folder / f"{self._name}.lock")
        self.prefix = f"{self._name}-"

    def __enter__(self) -> "Batch":
        self._folder.mkdir(exist_ok=True)
        sweep(self._folder, self._named)
        self._lock.acquire()
        (self._folder / f"{self._name}.pending").touch()
        return self

    def __exit__(self, *_error: object) -> None:
        self._lock.release()
        sweep(self._folder, self._named)


def sweep(folder: Path, named: Named) -> None:
    """Erase the files that a writer did not live to name."""
    for marker in folder.glob("*.pending"):
        with suppress(Timeout), FileLock(marker.with_suffix(".lock"), timeout=0):
            for path in unnamed(marker, named()):
                path.unlink(missing_ok=True)
            marker.unlink(missing_ok=True)
        if not marker.exists():
            with suppress(OSError):
                marker.with_suffix(".lock").unlink()


def unnamed(marker: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield the files of a marker's batch that are not among `names`."""
    return (path for path in marker.parent.glob(f"{marker.stem}-*") if path.name not in names)
