"""The DBOS queues between the app and the workers. Only ids pass through them.

DBOS stores each job, hands it to one worker and limits how many run at once. It knows nothing of devices or machines,
so the choice of a job's queue is made here.
"""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from medssl.store import workers
from medssl.store.database.engines import sqlite_url
from medssl.store.database.transactions import explained_errors
from medssl.store.project import Project
from medssl.store.runs import Run
from medssl.store.workers import Worker

if TYPE_CHECKING:
    from dbos import DBOSClient, WorkflowStatus

APPLICATION = "medssl"
# Pinned. By default DBOS hashes the source, so one edited comment would strand a waiting job.
VERSION = "1"
QUEUE_FILE = "queue.db"

# The DBOS workflows, by the names that existing queues and backups store.
TRAIN = "train"
CALL = "ask"
SUBMIT = "start"
# A worker listens to one of these two, so it trains one run at a time.
CPU_QUEUE = "training"
GPU_QUEUE = "training-gpu"


def task_queue(workflow: str, host: str) -> str:
    """Return a machine's queue for CALL or for SUBMIT. They are apart, so that a call never waits behind an import."""
    return f"{workflow}@{host}"


def run_queue(run: Run, alive: Sequence[Worker], *, expects_gpu: bool) -> str:
    """Return the queue for a run. It waits for a GPU worker that is busy or restarting, as a CPU takes far longer."""
    # A run that asks for the CPU takes a GPU worker's only if there is no other.
    has_only_gpus = {worker.has_gpu for worker in alive} == {True}
    needs_gpu_worker = {"auto": expects_gpu, "cpu": has_only_gpus}.get(run.settings["device"], True)
    return GPU_QUEUE if needs_gpu_worker else CPU_QUEUE


def enqueue_run(project: Project, run: Run, queue: str) -> None:
    """Queue a job for the run. A second job is harmless, as only one can claim the run."""
    with client(project) as dbos:
        dbos.enqueue({"queue_name": queue, "workflow_name": TRAIN, "app_version": VERSION}, run.id)


def enqueue_task(project: Project, workflow: str, job_id: str, *arguments: int | str) -> None:
    """Queue a task once for each `job_id`. This machine's workers come first, as they see the scans that it sees."""
    with project.database.reading() as connection:
        hosts = [worker.host for worker in workers.alive(connection)]
    host = hosts[0] if hosts and socket.gethostname() not in hosts else socket.gethostname()
    queue = task_queue(workflow, host)
    with client(project) as dbos:
        dbos.enqueue(
            {"queue_name": queue, "workflow_name": workflow, "workflow_id": job_id, "app_version": VERSION}, *arguments
        )


def unfinished(project: Project, *workflows: str) -> list["WorkflowStatus"]:
    """Return the jobs of these workflows that are waiting or running."""
    with client(project) as dbos:
        return dbos.list_workflows(name=list(workflows), status=["ENQUEUED", "PENDING"], load_output=False)


def unfinished_tasks(project: Project) -> dict[str, list]:
    """Return the arguments of each submitted task that has not ended, by its job's id."""
    if not project.database.is_postgres and not (project.folder / QUEUE_FILE).exists():
        return {}
    return {job.workflow_id: arguments_of(job) for job in unfinished(project, SUBMIT)}


def resubmit(project: Project, tasks: dict[str, list]) -> None:
    """Put the `unfinished_tasks` of one database into another's queue."""
    for job_id, arguments in tasks.items():
        enqueue_task(project, SUBMIT, job_id, *arguments)


def arguments_of(job: "WorkflowStatus") -> list:
    """Return the arguments that a job was queued with."""
    return list(job.input["args"]) if job.input else []


def queue_url(project: Project) -> str:
    """Return the address of the queues, which may hold a password. On PostgreSQL they are in the schema `dbos`."""
    if project.database.is_postgres:
        return project.database.engine.url.render_as_string(hide_password=False)
    # A file of its own, so that the workers' polling never makes a reader's commit wait.
    return sqlite_url(project.folder / QUEUE_FILE).render_as_string()


@contextmanager
def client(project: Project) -> Iterator["DBOSClient"]:
    """Yield the project's DBOS client. A fault of its database is raised as a `MedsslError`."""
    with explained_errors():
        yield _client(queue_url(project))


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
