"""Writing a file so that it is either whole or absent."""

import os
import secrets
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """The file appears under its name only once it is on disk, and only its owner can read it."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
