"""The record of each training run. Its status only moves forward, so a late writer cannot undo a cancel."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from medssl.store.database import now
from medssl.store.schema.runs import runs

Status = Literal["queued", "running", "finished", "failed", "cancelled"]
ACTIVE = ("queued", "running")
# A live run writes its progress twice a second.
SILENCE_LIMIT = timedelta(seconds=30)


@dataclass(frozen=True)
class Run:
    """A row of `runs`. `result` names the folder of its newest published result."""

    id: int
    status: Status
    settings: dict[str, Any]
    last_case: int
    last_event: int
    created_at: datetime
    alive_at: datetime
    progress: dict[str, Any]
    result: str | None
    error: str | None

    @property
    def abandoned(self) -> bool:
        """Its process died without a word."""
        return self.status == "running" and now() - self.alive_at > SILENCE_LIMIT

    @property
    def active(self) -> bool:
        return self.status in ACTIVE and not self.abandoned


def create(connection: sa.Connection, settings: dict[str, Any], status: Status, last_case: int, last_event: int) -> Run:
    values = {"settings": settings, "status": status, "last_case": last_case, "last_event": last_event}
    insert = runs.insert().values(**values, created_at=now(), alive_at=now(), progress={})
    return Run(**connection.execute(insert.returning(runs)).one()._asdict())


def get(connection: sa.Connection, run_id: int) -> Run:
    return Run(**connection.execute(runs.select().where(runs.c.id == run_id)).one()._asdict())


def newest(connection: sa.Connection, *statuses: Status) -> Run | None:
    """The last run to be started, among those with one of `statuses` if any are given."""
    query = runs.select().where(runs.c.status.in_(statuses)) if statuses else runs.select()
    row = connection.execute(query.order_by(runs.c.id.desc()).limit(1)).first()
    return Run(**row._asdict()) if row else None


def recent(connection: sa.Connection, limit: int) -> list[Run]:
    """Newest first."""
    return [Run(**row._asdict()) for row in connection.execute(runs.select().order_by(runs.c.id.desc()).limit(limit))]


def under_way(connection: sa.Connection) -> list[Run]:
    """Queued or running, oldest first."""
    query = runs.select().where(runs.c.status.in_(ACTIVE)).order_by(runs.c.id)
    return [Run(**row._asdict()) for row in connection.execute(query)]


def update_if_active(connection: sa.Connection, run_id: int, **values: Any) -> bool:
    """Change a run that has not ended. Returns whether there was one."""
    change = runs.update().where(runs.c.id == run_id, runs.c.status.in_(ACTIVE))
    return bool(connection.execute(change.values(**values, alive_at=now())).rowcount)
