"""The DBOS queues between the app and the workers. Only ids pass through them."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import sqlalchemy as sa

from medssl.store import workers
from medssl.store.database.engines import sqlite_url
from medssl.store.database.transactions import explain
from medssl.store.project import Project
from medssl.store.runs import Run
from medssl.store.workers import Worker

if TYPE_CHECKING:
    from dbos import DBOSClient, WorkflowStatus

APPLICATION = "medssl"
# Pinned. By default DBOS hashes the source, so one edited comment would strand a waiting job.
VERSION = "1"
POLL_S = 0.1
QUEUE_FILE = "queue.db"

# The workflows. Each has queues of its own, so that a short errand never waits behind a run or an import.
TRAIN, ASK, START = "train", "ask", "start"


def training_queue(*, gpu: bool) -> str:
    """A worker listens to one of the two, so it trains one run at a time."""
    return "training-gpu" if gpu else "training"


def errand_queue(workflow: str, host: str) -> str:
    return f"{workflow}@{host}"


def queue_for(run: Run, alive: Sequence[Worker]) -> str:
    """While a GPU worker lives, a run waits for it: the server's CPU would take far longer."""
    device, kinds = run.settings["device"], {worker.has_gpu for worker in alive}
    return training_queue(gpu={"auto": True in kinds, "cpu": kinds == {True}}.get(device, True))


def enqueue_run(project: Project, run: Run, queue: str) -> None:
    """A run has one job in a queue at a time. A second job elsewhere is harmless, as only one can claim it."""
    with client(project) as queues:
        queues.enqueue(
            {
                "queue_name": queue,
                "workflow_name": TRAIN,
                "deduplication_id": f"{TRAIN}-{run.id}",
                "duplication_policy": "return-existing",
                "app_version": VERSION,
            },
            run.id,
        )


def enqueue_errand(project: Project, workflow: str, name: str, *arguments: int | str) -> None:
    """Once for each `name`. This machine's workers come first, since they see the scans that it sees."""
    with project.database.reading() as connection:
        hosts = [worker.host for worker in workers.alive(connection)]
    host = hosts[0] if hosts and socket.gethostname() not in hosts else socket.gethostname()
    with client(project) as queues:
        queue = errand_queue(workflow, host)
        queues.enqueue(
            {"queue_name": queue, "workflow_name": workflow, "workflow_id": name, "app_version": VERSION}, *arguments
        )


def unfinished(project: Project, *workflows: str) -> list["WorkflowStatus"]:
    with client(project) as queues:
        return queues.list_workflows(name=list(workflows), status=["ENQUEUED", "PENDING"], load_output=False)


def unfinished_errands(project: Project) -> dict[str, list]:
    """The arguments of each long errand under way, by its name."""
    if not project.database.is_postgres and not (project.folder / QUEUE_FILE).exists():
        return {}
    return {job.workflow_id: arguments_of(job) for job in unfinished(project, START)}


def enqueue_again(project: Project, errands: dict[str, list]) -> None:
    """Put the `unfinished_errands` of one queue into another."""
    for name, arguments in errands.items():
        enqueue_errand(project, START, name, *arguments)


def arguments_of(job: "WorkflowStatus") -> list:
    return list(job.input["args"]) if job.input else []


def queue_url(project: Project) -> str:
    """On PostgreSQL, the schema `dbos` beside the project's tables. It may hold the password."""
    if project.database.is_postgres:
        return project.database.engine.url.render_as_string(hide_password=False)
    # A file of its own, so that the workers' polling never makes a reader's commit wait.
    return sqlite_url(project.folder / QUEUE_FILE).render_as_string()


@contextmanager
def client(project: Project) -> Iterator["DBOSClient"]:
    try:
        yield _client(queue_url(project))
    except sa.exc.DatabaseError as error:
        raise explain(error) from None


@cache
def _client(url: str) -> "DBOSClient":
    # DBOS takes a moment to import, which a page should spend only when it has a job.
    from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

    DBOS.migrate(url)
    return DBOSClient(
        system_database_url=url,
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
        # A page shows the error. By default it would hang until the database came back.
        retry_connection_errors=False,
    )
