"""Passes on the work of workers that have died. Every worker does this, so any step may be taken twice."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from dbos import DBOS, WorkflowStatus

from medssl.jobs import client
from medssl.jobs import queue as jobs
from medssl.store import runs, workers
from medssl.store.project import Project
from medssl.store.workers import Worker

# Work that has outlived three workers is probably what killed them.
MAX_WORKERS_LOST = 3
LOST = (
    f"The run's worker died {MAX_WORKERS_LOST} times. Most often the system ends it for want of memory: "
    "choose a smaller network, or a machine with more."
)
KEEP_FINISHED = timedelta(hours=1)


def strike_off_the_dead(connection: sa.Connection, *, by_silence: bool) -> None:
    """Queue again each run whose worker is gone.

    Args:
        by_silence: Whether silence proves anything. It does not after a pause that held everyone up.
    """
    if by_silence:
        workers.strike_off(connection, workers.entered(connection) - {each.id for each in workers.alive(connection)})
    entered = workers.entered(connection)
    for run in runs.under_way(connection):
        if run.worker and (run.worker not in entered or (by_silence and run.silent)):
            if run.n_workers_lost + 1 < MAX_WORKERS_LOST:
                runs.put_back(connection, run, lost=True)
            else:
                runs.update_if_held(connection, run.id, run.worker, status="failed", error=LOST)


def leave(project: Project, worker: Worker) -> None:
    """A worker that is told to stop hands its run back at once, and that does not count against the run."""
    with project.database.writing() as connection:
        workers.strike_off(connection, {worker.id})
        for run in runs.under_way(connection):
            if run.worker == worker.id:
                runs.put_back(connection, run, lost=False)


def mend_queues(project: Project, me: Worker) -> None:
    """Bring the queues in line with the project's own record of its runs and workers."""
    # Read first: a worker enters itself before it takes a job, so none that is alive can look dead below.
    unfinished = jobs.unfinished(project, jobs.TRAIN, jobs.ASK, jobs.START)
    with project.database.reading() as connection:
        entered, alive, under_way = workers.entered(connection), workers.alive(connection), runs.under_way(connection)
    if dead := {job.executor_id for job in unfinished if job.status == "PENDING" and job.executor_id} - entered:
        DBOS.recover_workflows(list(dead))

    # A run lacks a job if the server died between the two, or if its kind of worker has come or gone since.
    queued = {(job.queue_name, *jobs.arguments_of(job)): job for job in unfinished if job.name == jobs.TRAIN}
    for run in (run for run in under_way if run.status == "queued"):
        queue = jobs.queue_for(run, alive)
        if not (job := queued.get((queue, run.id))):
            jobs.enqueue_run(project, run, queue)
        elif job.status == "PENDING" and job.executor_id in entered and _is_stuck(job, run):
            with jobs.client(project) as queues:
                queues.cancel_workflow(job.workflow_id)

    served = {jobs.errand_queue(workflow, each.host) for workflow in (jobs.ASK, jobs.START) for each in alive}
    if any(job.name != jobs.TRAIN and job.queue_name not in served for job in unfinished):
        # Under the lock and read afresh, because resuming a job that has just been taken would run it twice.
        with project.database.writing(), jobs.client(project) as queues:
            for job in jobs.unfinished(project, jobs.ASK, jobs.START):
                if job.status == "ENQUEUED" and job.queue_name not in served:
                    queues.resume_workflow(job.workflow_id, queue_name=jobs.errand_queue(job.name, me.host))


def _is_stuck(job: WorkflowStatus, run: runs.Run) -> bool:
    """Taken long ago, yet the run waits: a full disk kept both its claim and the job's failure from being written."""
    taken_at = datetime.fromtimestamp((job.dequeued_at or 0) / 1000, UTC)
    return run.read_at.replace(tzinfo=UTC) - taken_at > runs.SILENCE_LIMIT


def tidy(project: Project) -> None:
    """Forget old jobs, and the replies that nobody waited for. A long errand's record stays, as it runs only once."""
    before = (datetime.now(UTC) - KEEP_FINISHED).isoformat()
    with jobs.client(project) as queues:
        old = queues.list_workflows(name=[jobs.TRAIN, jobs.ASK], completed_before=before, load_input=False, limit=5000)
        queues.delete_workflows([job.workflow_id for job in old])
    for path in (project.folder / client.REPLIES).glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > 10 * client.WAIT_S:
                path.unlink()
