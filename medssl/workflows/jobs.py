"""The DBOS queues between the app and the worker. Only ids pass through them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from filelock import FileLock

from medssl.store.project import Project

if TYPE_CHECKING:
    from dbos import DBOSClient

APPLICATION = "medssl"
# Pinned. By default DBOS hashes the source, so one edited comment would strand a waiting job.
VERSION = "1"
POLL_S = 0.1


@dataclass(frozen=True)
class Job:
    workflow: str
    queue: str


# Short jobs have a queue of their own, so that they never wait behind a run.
TRAIN, ASK, START = Job("train", "training"), Job("ask", "interactive"), Job("start", "background")


def queue_url(folder: Path) -> str:
    """A database of its own, so that the worker's polling never makes a reader's commit wait."""
    return sa.URL.create("sqlite", database=str(folder / "queue.db")).render_as_string()


def migration_lock(folder: Path) -> FileLock:
    """Whichever of the app and the worker comes first creates the queue's tables."""
    return FileLock(folder / "queue.lock")


def enqueue(project: Project, job: Job, key: object, *arguments: int | str) -> None:
    """Asking twice with one `key` queues the job once."""
    name = f"{job.workflow}-{key}"
    _client(project.folder).enqueue(
        {
            "queue_name": job.queue,
            "workflow_name": job.workflow,
            "workflow_id": name,
            "deduplication_id": name,
            "duplication_policy": "return-existing",
            "app_version": VERSION,
        },
        *arguments,
    )


@cache
def _client(folder: Path) -> "DBOSClient":
    # DBOS takes a moment to import, which a page should spend only when it has a job.
    from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

    with migration_lock(folder):
        DBOS.migrate(queue_url(folder))
    serializer = DBOSPortableJSONSerializer()
    return DBOSClient(system_database_url=queue_url(folder), serializer=serializer, application_name=APPLICATION)
