"""Which of the study's instructions each reader has read."""

import sqlalchemy as sa

from medssl.store.database.transactions import now
from medssl.store.schema import instructions_read

_OF_READER = sa.select(instructions_read.c.digest).filter_by(reader=sa.bindparam("reader"))


def last_digest(connection: sa.Connection, reader: str) -> str | None:
    """Return the digest of the instructions that a reader read last."""
    return connection.scalar(_OF_READER, {"reader": reader})


def note(connection: sa.Connection, reader: str, digest: str) -> None:
    """Record that a reader has read the instructions with this digest."""
    connection.execute(instructions_read.delete().filter_by(reader=reader))
    connection.execute(instructions_read.insert().values(reader=reader, digest=digest, at=now()))
