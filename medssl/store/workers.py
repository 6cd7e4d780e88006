"""Which workers are alive. Each says so every few seconds, since DBOS itself does not notice a death."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa

from medssl.store.database.transactions import Clock
from medssl.store.schema import workers

SILENCE_LIMIT = timedelta(seconds=10)
# A service takes a while to start its worker again, and torch to load.
GPU_RESTART_LIMIT = timedelta(minutes=2)
TRACE = "workers/heartbeat"
GPU_TRACE = "workers/gpu-heartbeat"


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


def leave_trace(connection: sa.Connection, folder: Path, worker: Worker) -> None:
    """Note the time of a heartbeat in the folder too. Call it in the heartbeat's own transaction."""
    now = connection.execute(sa.select(Clock())).scalar_one()
    # A full disk must not stop the heartbeat.
    with suppress(OSError):
        for name in (TRACE, GPU_TRACE) if worker.has_gpu else (TRACE,):
            (folder / name).write_text(now.isoformat(), "ascii")


def expects_gpu(connection: sa.Connection, folder: Path) -> bool:
    """Return whether a worker with a GPU is alive, or has gone so lately that it may only be restarting."""
    if any(worker.has_gpu for worker in alive(connection)):
        return True
    now = connection.execute(sa.select(Clock())).scalar_one()
    return _read_trace(folder / GPU_TRACE) > (now - GPU_RESTART_LIMIT).isoformat()


def is_a_copy(connection: sa.Connection, folder: Path) -> bool:
    """Return whether the live workers' heartbeats are going to some other folder."""
    if not alive(connection):
        return False
    last = connection.execute(sa.select(sa.func.max(workers.c.alive_at))).scalar_one()
    return _read_trace(folder / TRACE) < (last - SILENCE_LIMIT).isoformat()


def _read_trace(path: Path) -> str:
    return path.read_text("ascii") if path.is_file() else ""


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
