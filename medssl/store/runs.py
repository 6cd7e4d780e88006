"""The record of each training run. An ended run never changes, and a running one only by whoever holds it."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from medssl.store import cases, log, outcomes
from medssl.store.database.records import as_records, first_record
from medssl.store.database.transactions import Clock
from medssl.store.metadata import history
from medssl.store.schema import run_choices, runs
from medssl.store.study import scales

Status = Literal["queued", "running", "finished", "failed", "cancelled"]
TargetName = Literal["reads", "outcomes"]
# A researcher's standing choices. Zero means the default: the newest run, and never.
Choice = Literal["published_run", "retrain_every"]
ACTIVE = ("queued", "running")
# A live run writes its progress twice a second.
SILENCE_LIMIT = timedelta(seconds=30)

_RUNS = sa.select(runs, Clock().label("read_at"))


@dataclass(frozen=True)
class Position:
    """What a run has frozen. Each field is a column of `runs`, and the numbers are of tables that only grow.

    Attributes:
        scale: The one that the reads' labels are worked out under.
        target: Whether the labels are the reads or the outcomes.
    """

    last_case: int
    last_event: int
    scale: int = 0
    last_outcome: int = 0
    target: TargetName = "reads"
    metadata_version: int = 0

    @classmethod
    def now(cls, connection: sa.Connection) -> "Position":
        """Return where the project stands, with the reads as its labels."""
        return cls(
            last_case=cases.last_number(connection),
            last_event=log.last_number(connection),
            scale=scales.in_force(connection).id,
            last_outcome=outcomes.last_number(connection),
            metadata_version=history.version(connection),
        )


@dataclass(frozen=True)
class Run:
    """This is a run as it was at `read_at`. `result` names the folder of its newest published result."""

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
    worker: str | None
    n_workers_lost: int
    scale: int
    metadata_version: int
    last_outcome: int
    target: TargetName
    read_at: datetime

    @property
    def position(self) -> Position:
        """Return what it has frozen."""
        return Position(**{each.name: getattr(self, each.name) for each in fields(Position)})

    @property
    def silent(self) -> bool:
        """Return whether it is running but has written nothing for SILENCE_LIMIT."""
        return self.status == "running" and self.read_at - self.alive_at > SILENCE_LIMIT

    @property
    def abandoned(self) -> bool:
        """Return whether its `medssl train` died without a word. A worker's run waits for the next worker instead."""
        return self.silent and not self.worker

    @property
    def active(self) -> bool:
        """Return whether it is waiting or running."""
        return self.status in ACTIVE and not self.abandoned


def create(connection: sa.Connection, settings: dict[str, Any], status: Status, position: Position) -> Run:
    """Record a new run on the snapshot at this position."""
    values = {"settings": settings, "status": status, **asdict(position)}
    insert = runs.insert().values(**values, created_at=Clock(), alive_at=Clock(), progress={})
    return get(connection, connection.execute(insert.returning(runs.c.id)).scalar_one())


def get(connection: sa.Connection, run_id: int) -> Run:
    """Return a run, which must exist."""
    return Run(**connection.execute(_RUNS.where(runs.c.id == run_id)).one()._asdict())


def newest(connection: sa.Connection, *statuses: Status) -> Run | None:
    """Return the last run to be started, among those with one of `statuses` if any are given."""
    query = _RUNS.where(runs.c.status.in_(statuses)) if statuses else _RUNS
    return first_record(Run, connection.execute(query.order_by(runs.c.id.desc()).limit(1)))


def recent(connection: sa.Connection, limit: int | None = None) -> list[Run]:
    """Return the latest runs, newest first."""
    return as_records(Run, connection.execute(_RUNS.order_by(runs.c.id.desc()).limit(limit)))


def under_way(connection: sa.Connection) -> list[Run]:
    """Return the runs that are waiting or running, oldest first."""
    rows = connection.execute(_RUNS.where(runs.c.status.in_(ACTIVE)).order_by(runs.c.id))
    return [run for run in as_records(Run, rows) if run.active]


def update_if_active(connection: sa.Connection, run_id: int, **values: Any) -> bool:
    """Change a run that has not ended, and return whether there was one."""
    return _update(connection, run_id, runs.c.status.in_(ACTIVE), values)


def last_event_used(connection: sa.Connection) -> int:
    """Return the furthest that any run has read the log, however it ended."""
    return connection.scalar(sa.select(sa.func.max(runs.c.last_event))) or 0


def last_outcome_used(connection: sa.Connection) -> int:
    """Return the furthest that any run has read the outcomes, however it ended."""
    return connection.scalar(sa.select(sa.func.max(runs.c.last_outcome))) or 0


def claim(connection: sa.Connection, run_id: int, worker: str) -> bool:
    """Give a waiting run to a worker, and return whether it got it. Of several that try, only one does."""
    return _update(connection, run_id, runs.c.status == "queued", {"status": "running", "worker": worker})


def update_if_held(connection: sa.Connection, run_id: int, holder: str | None, **values: Any) -> bool:
    """Change a run and return True, unless it has ended or passed on: a worker that wakes late publishes nothing."""
    return _update(connection, run_id, (runs.c.status == "running") & (runs.c.worker == holder), values)


def requeue(connection: sa.Connection, run: Run, *, lost: bool) -> None:
    """Queue a worker's run again, to start from its snapshot."""
    values: dict[str, Any] = {"status": "queued", "worker": None, "progress": {}, "result": None}
    update_if_held(connection, run.id, run.worker, **values, n_workers_lost=run.n_workers_lost + lost)


def finished(connection: sa.Connection, run_id: int) -> Run | None:
    """Return a run, if there is one with this number and it has finished."""
    return first_record(Run, connection.execute(_RUNS.where(runs.c.id == run_id, runs.c.status == "finished")))


def freshest(connection: sa.Connection) -> Run | None:
    """Return the finished run with the newest labels, then the newest cases and metadata, then the highest number."""
    order = (
        column.desc() for column in runs.c["last_event", "last_outcome", "scale", "last_case", "metadata_version", "id"]
    )
    return first_record(Run, connection.execute(_RUNS.where(runs.c.status == "finished").order_by(*order).limit(1)))


def get_choice(connection: sa.Connection, name: Choice) -> int:
    """Return the value of a choice, which is zero until it is made."""
    return connection.scalar(sa.select(run_choices.c.value).where(run_choices.c.name == name)) or 0


def set_choice(connection: sa.Connection, name: Choice, value: int) -> None:
    """Replace the value of a choice."""
    connection.execute(run_choices.delete().where(run_choices.c.name == name))
    connection.execute(run_choices.insert().values(name=name, value=value))


def _update(connection: sa.Connection, run_id: int, condition: sa.ColumnElement[bool], values: dict[str, Any]) -> bool:
    change = runs.update().where(runs.c.id == run_id, condition)
    return bool(connection.execute(change.values(**values, alive_at=Clock())).rowcount)
