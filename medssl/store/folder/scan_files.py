"""Whole scans on disk, one to a file, which holds voxels and geometry and nothing else.

A file is its compressed slices from the feet up, then their index as deflated JSON, then that index's length. So it is
written without holding the scan in memory, and any slice is read without the others.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from medssl.atomic_write import damaged_file, whole_file
from medssl.store import scan_copies
from medssl.store.folder import batches
from medssl.store.project import Project

SCANS = "scans"
SUFFIX = ".slices"
LENGTH_BYTES = 8


@dataclass(frozen=True)
class PackedSlice:
    """A slice's compressed voxels with where they lie, or else why the source could not give it."""

    content: bytes = b""
    geometry: dict[str, Any] | None = None
    problem: str | None = None


@dataclass(frozen=True)
class IndexEntry:
    """Where in its file a `PackedSlice` is."""

    start: int
    n_bytes: int
    checksum: int
    geometry: dict[str, Any] | None
    problem: str | None


def path_of(project: Project, name: str) -> Path:
    """Return where the file with this name lies."""
    return project.folder / SCANS / name


def new_batch(project: Project) -> batches.Batch:
    """Return a batch for one writer's scans."""
    return batches.Batch(project.folder / SCANS, partial(project.database.read, scan_copies.files))


def write(path: Path, slices: Iterable[PackedSlice]) -> str:
    """Write a scan whole, and return the file's digest."""
    digest = hashlib.sha256()
    index = []
    # A draft is named as its batch's files are, so it is swept with them.
    with whole_file(path, draft_prefix=path.name) as file:
        for each in slices:
            entry = IndexEntry(file.tell(), len(each.content), zlib.crc32(each.content), each.geometry, each.problem)
            index.append(vars(entry))
            file.write(each.content)
            digest.update(each.content)
        packed = zlib.compress(json.dumps(index).encode())
        ending = packed + len(packed).to_bytes(LENGTH_BYTES, "little")
        file.write(ending)
        digest.update(ending)
    return digest.hexdigest()


def digest_of(content: bytes) -> str:
    """Return what `write` did for a file with these bytes."""
    return hashlib.sha256(content).hexdigest()


@lru_cache(maxsize=64)
def read_index(path: Path) -> tuple[IndexEntry, ...]:
    """Return a file's index. No file is ever rewritten, so it need be read only once."""
    with _reading(path), path.open("rb") as file:
        end = file.seek(-LENGTH_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read(), "little")
        file.seek(max(end - length, 0))
        return tuple(IndexEntry(**each) for each in json.loads(zlib.decompress(file.read(min(length, end)))))


def read_slices(path: Path, entries: Sequence[IndexEntry]) -> list[bytes]:
    """Return these slices, still compressed, once they have been checked."""
    found = []
    with _reading(path), path.open("rb") as file:
        for entry in entries:
            file.seek(entry.start)
            found.append(file.read(entry.n_bytes))
            if zlib.crc32(found[-1]) != entry.checksum:
                raise damaged_file(f"{SCANS}/{path.name}")
    return found


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, zlib.error) as error:
        raise damaged_file(f"{SCANS}/{path.name}") from error


def erase_spent(project: Project) -> None:
    """Erase the scans that no case needs any more, and those that a writer did not live to name."""
    batches.sweep(project.folder / SCANS, partial(project.database.read, scan_copies.files))
    # Seldom is there one, so look before taking the write lock.
    if project.database.read(scan_copies.spent):
        # The row goes last, so that an erasure which is interrupted is still known to be owed.
        with project.database.writing() as connection:
            spent = scan_copies.spent(connection)
            for name in spent:
                path_of(project, name).unlink(missing_ok=True)
            scan_copies.forget(connection, spent)


def erase_unfinished(project: Project) -> None:
    """Erase what the imports under way have written, which may be a withdrawn patient's. None of them can succeed."""
    with project.database.writing() as connection:
        named = scan_copies.files(connection)
        for marker in (project.folder / SCANS).glob("*.pending"):
            for path in batches.unnamed(marker, named):
                path.unlink(missing_ok=True)
