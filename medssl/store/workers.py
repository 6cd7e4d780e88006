"""Which workers are alive. Each says so every few seconds, since DBOS itself does not notice a death."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from medssl.store.database.transactions import Clock
from medssl.store.schema import workers

SILENCE_LIMIT = timedelta(seconds=10)
TRACE = "workers/heartbeat"


@dataclass(frozen=True)
class Worker:
    """A worker is one process. Its `device` is `cpu` or `cuda:N`, as its own process numbers them."""

    id: str
    host: str
    device_lock: str
    device: str
    device_name: str

    @property
    def has_gpu(self) -> bool:
        """Return whether it trains on a GPU."""
        return self.device != "cpu"


def beat(connection: sa.Connection, worker: Worker) -> None:
    """Note that the worker is alive. If it is new, register it in place of the last to hold its lock."""
    if not connection.execute(workers.update().filter_by(id=worker.id).values(alive_at=Clock())).rowcount:
        connection.execute(workers.delete().filter_by(device_lock=worker.device_lock))
        connection.execute(workers.insert().values(**vars(worker), alive_at=Clock()))


def leave_trace(connection: sa.Connection, folder: Path) -> None:
    """Note the time of a heartbeat in the folder too. Call it in the heartbeat's own transaction."""
    # A full disk must not stop the heartbeat.
    with suppress(OSError):
        (folder / TRACE).write_text(connection.execute(sa.select(Clock())).scalar_one().isoformat(), "ascii")


def is_a_copy(connection: sa.Connection, folder: Path) -> bool:
    """Return whether the live workers' heartbeats are going to some other folder."""
    if not alive(connection):
        return False
    last = connection.execute(sa.select(sa.func.max(workers.c.alive_at))).scalar_one()
    trace = (folder / TRACE).read_text("ascii") if (folder / TRACE).is_file() else ""
    return trace < (last - SILENCE_LIMIT).isoformat()


def alive(connection: sa.Connection) -> list[Worker]:
    """Return the workers that have been heard from within SILENCE_LIMIT."""
    since = connection.execute(sa.select(Clock())).scalar_one() - SILENCE_LIMIT
    query = sa.select(*workers.c["id", "host", "device_lock", "device", "device_name"]).order_by("host", "device_lock")
    return [Worker(*row) for row in connection.execute(query.where(workers.c.alive_at > since))]


def registered(connection: sa.Connection) -> set[str]:
    """Return the id of every registered worker, however silent."""
    return set(connection.scalars(sa.select(workers.c.id)))


def deregister(connection: sa.Connection, ids: set[str]) -> None:
    """Forget these workers."""
    connection.execute(workers.delete().where(workers.c.id.in_(ids)))
