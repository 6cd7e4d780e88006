"""Writing a file so that it is either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from medssl.errors import MedsslError

DRAFT_SUFFIX = ".part"


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """The file appears under its name only once it is on disk, and only its owner can read it."""
    draft = path.with_name(f".{secrets.token_hex(8)}{DRAFT_SUFFIX}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    # The name must outlast a power cut too, as the database that refers to it may be on another machine.
    # Windows cannot open a folder.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def damaged_file(name: str) -> MedsslError:
    """Return the error for a file of the project that is not as medssl wrote it."""
    return MedsslError(
        f"The project's file {name} is missing or damaged. Restore it from a backup. `medssl check` lists them all."
    )
