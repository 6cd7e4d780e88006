"""The project's key, and the fingerprint by which its database knows it."""

import base64
import hmac
from pathlib import Path

import sqlalchemy as sa
from cryptography.fernet import Fernet

from medssl.atomic_write import damaged_file
from medssl.store.schema import ownership

KEY_FILE = "pseudonym.key"
KEY_BYTES = 32


def read_key(folder: Path, marked: str | None = None) -> bytes:
    """Return the key. A wrong one would split patients in two and let withdrawn ones back, so it is refused."""
    key = (folder / KEY_FILE).read_bytes() if (folder / KEY_FILE).is_file() else b""
    if not is_sound(key, marked):
        raise damaged_file(KEY_FILE)
    return key


def is_sound(key: bytes, marked: str | None = None) -> bool:
    """Return whether this can be a key, and is the one with the fingerprint `marked` if that is known."""
    return len(key) == KEY_BYTES and any(key) and marked in (None, fingerprint(key))


def fingerprint(key: bytes) -> str:
    """Return a hash that identifies a key and gives nothing of it away."""
    return hmac.digest(key, b"ownership", "sha256").hex()


def mark_owner(connection: sa.Connection, key: bytes) -> None:
    """Record in a new database whose it is."""
    connection.execute(ownership.insert().values(project=fingerprint(key)))


def marked_owner(connection: sa.Connection) -> str | None:
    """Return the fingerprint that the database holds. An SQLite file begun in format 1 or 2 holds none."""
    return connection.scalar(ownership.select())


def cipher(key: bytes) -> Fernet:
    """Return the cipher that seals paths, with a key derived from the project's."""
    return Fernet(base64.urlsafe_b64encode(hmac.digest(key, b"sealing", "sha256")))
