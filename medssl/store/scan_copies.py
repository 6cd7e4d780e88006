"""The project's own copies of whole scans, and which cases each one belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from medssl.store.database.records import as_records
from medssl.store.database.transactions import now
from medssl.store.schema import cases, scan_copies

_copy = scan_copies.c
# A case that is out of use names no copy.
_IS_USED = _copy.file.in_(sa.select(cases.c.scan_file).where(cases.c.scan_file.is_not(None)))


@dataclass(frozen=True)
class ScanCopy:
    """One scan's file. The schema describes its fields."""

    file: str
    source_key: str
    digest: str
    n_bytes: int
    n_unreadable: int
    expires_at: datetime | None


def add(connection: sa.Connection, copies: Collection[ScanCopy]) -> None:
    """Record files that are whole on the disk."""
    if copies:
        connection.execute(scan_copies.insert(), [vars(copy) for copy in copies])


def attach(connection: sa.Connection, files: Mapping[str, str]) -> None:
    """Give a copy to each of the cases with these ids that is still in use."""
    update = cases.update().where(cases.c.case_id == sa.bindparam("name"), cases.c.withdrawn_at.is_(None))
    if files:
        connection.execute(update, [{"name": case_id, "scan_file": file} for case_id, file in files.items()])


def in_use(connection: sa.Connection) -> list[ScanCopy]:
    """Return the copies that some case names."""
    return as_records(ScanCopy, connection.execute(scan_copies.select().where(_IS_USED)))


def lasting(connection: sa.Connection) -> list[ScanCopy]:
    """Return the copies in use, without the temporary ones."""
    return [copy for copy in in_use(connection) if not copy.expires_at]


def files(connection: sa.Connection) -> set[str]:
    """Return the file of every copy, whether or not it is in use."""
    return set(connection.scalars(sa.select(_copy.file)))


def spent(connection: sa.Connection) -> list[str]:
    """Return the files that no case names, or whose time is up."""
    return list(connection.scalars(sa.select(_copy.file).where(~_IS_USED | (_copy.expires_at < now()))))


def forget(connection: sa.Connection, erased: Collection[str]) -> None:
    """Record that these files are gone from the disk."""
    connection.execute(cases.update().where(cases.c.scan_file.in_(erased)).values(scan_file=None))
    connection.execute(scan_copies.delete().where(_copy.file.in_(erased)))
