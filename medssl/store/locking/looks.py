"""The append-only log of looks at the locked test set."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from medssl.store.accounts import audit_log
from medssl.store.accounts.actors import Actor
from medssl.store.database.records import as_records
from medssl.store.database.transactions import now
from medssl.store.schema import looks

LookKind = Literal["evaluation", "export"]


@dataclass(frozen=True)
class Look:
    """An evaluation on the test set, or an export of its predictions.

    Attributes:
        operation: Unique. A look that is sent twice is logged once.
        run: The run whose scores were among those shown, if any were.
        subject: What was looked at, with any thresholds.
        n_cases: The size of the test set at the time.
    """

    id: int
    operation: str
    at: datetime
    actor: str
    kind: LookKind
    run: int | None
    subject: str
    n_cases: int


def add(
    connection: sa.Connection,
    actor: Actor,
    operation: str,
    kind: LookKind,
    *,
    run: int | None,
    subject: str,
    n_cases: int,
) -> None:
    """Log a look, unless this operation has been logged."""
    if connection.scalar(sa.select(looks.c.id).filter_by(operation=operation)):
        return
    values = {"operation": operation, "kind": kind, "run": run, "subject": subject, "n_cases": n_cases}
    connection.execute(looks.insert().values(**values, at=now(), actor=actor.name))
    audit_log.record(connection, actor, "looked at the test set", f"{kind}: {subject}")


def every(connection: sa.Connection) -> list[Look]:
    """Return the looks, oldest first."""
    return as_records(Look, connection.execute(looks.select().order_by(looks.c.id)))
