"""Writing a file so that it is either whole or absent."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from medssl.errors import MedsslError

DRAFT_SUFFIX = ".part"
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def whole_file(path: Path, *, draft_prefix: str = ".") -> Iterator[BinaryIO]:
    """Yield a file that appears under its name only once it is on disk. Only its owner can read it.

    Where the system allows, it has no name at all until then, so a killed process leaves nothing behind. Elsewhere
    it is written beside `path`, under a name that begins with `draft_prefix`.
    """
    draft = path.with_name(f"{draft_prefix}{secrets.token_hex(8)}{DRAFT_SUFFIX}")
    nameless = _open_nameless(path.parent)
    try:
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
        with os.fdopen(os.open(draft, flags, 0o600) if nameless is None else nameless, "w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                # Given any src_dir_fd, Python calls linkat, which follows the link to the open file.
                os.link(_OPEN_FILES / str(nameless), draft, src_dir_fd=nameless)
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


def _open_nameless(folder: Path) -> int | None:
    """Return the descriptor of a new file with no name, which Linux offers on local file systems."""
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_RDWR | os.O_TMPFILE, 0o600)
    return None


def write_whole(path: Path, content: bytes) -> None:
    """Write `content` as a `whole_file`."""
    with whole_file(path) as file:
        file.write(content)


def damaged_file(name: str) -> MedsslError:
    """Return the error for a file of the project that is not as medssl wrote it."""
    return MedsslError(
        f"The project's file {name} is missing or damaged. Restore it from a backup, then run `medssl check`."
    )
