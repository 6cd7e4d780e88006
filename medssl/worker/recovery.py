"""Passes on the work of workers that have died. Every worker does this, so any step may be taken twice.

DBOS queues a dead worker's jobs again once it is told who has died. This module has what it cannot do:

- Notice a death. That takes the heartbeats in `store.workers`.
- Tell a death from an orderly stop. It counts both as attempts, so a run's own row counts the deaths.
- Move a job from a queue that no worker listens to.
- Say that it has given up on a job. It calls nothing then, so an import's own row gives up first, with a message.
"""

from dbos import DBOS

from medssl.jobs import queue
from medssl.store import runs, workers
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.workers import Worker

# Work that has outlived three workers is probably what killed them.
MAX_WORKERS_LOST = 3
LOST = (
    f"The run's worker died {MAX_WORKERS_LOST} times. Most often the system ends it for want of memory: "
    "choose a smaller network, or a machine with more."
)


def deregister_dead(connection: Connection, *, by_silence: bool) -> None:
    """Deregister the silent workers, and queue again each run whose worker is gone.

    Args:
        by_silence: Whether silence proves anything. It does not after a pause that held everyone up.
    """
    if by_silence:
        workers.deregister(connection, workers.registered(connection) - {each.id for each in workers.alive(connection)})
    registered = workers.registered(connection)
    for run in runs.under_way(connection):
        if run.worker and (run.worker not in registered or (by_silence and run.silent)):
            if run.n_workers_lost + 1 < MAX_WORKERS_LOST:
                runs.requeue(connection, run, lost=True)
            else:
                runs.update_if_held(connection, run.id, run.worker, status="failed", error=LOST)


def leave(project: Project, worker: Worker) -> None:
    """Deregister a worker that is told to stop, and hand its run back. That does not count against the run."""
    with project.database.writing() as connection:
        workers.deregister(connection, {worker.id})
        for run in runs.under_way(connection):
            if run.worker == worker.id:
                runs.requeue(connection, run, lost=False)


def reconcile(project: Project, worker: Worker) -> None:
    """Bring the queues in line with the project's own record of its runs and workers."""
    # Read first: a worker registers before it takes a job, so none that is alive can look dead below.
    jobs = queue.unfinished(project, queue.TRAIN, queue.CALL, queue.SUBMIT)
    with project.database.reading() as connection:
        registered = workers.registered(connection)
        alive = workers.alive(connection)
        expects_gpu = workers.expects_gpu(connection, project.folder)
        under_way = runs.under_way(connection)
    if dead := {job.executor_id for job in jobs if job.status == "PENDING" and job.executor_id} - registered:
        DBOS.recover_workflows(list(dead))

    # A waiting run lacks a job if the server died between the two, if its kind of worker has come or gone since, or
    # if the job was taken while a full disk kept the claim from being written.
    waiting = [job for job in jobs if job.status == "ENQUEUED"]
    covered = {(job.queue_name, *queue.arguments_of(job)) for job in waiting}
    for run in under_way:
        name = queue.run_queue(run, alive, expects_gpu=expects_gpu)
        if run.status == "queued" and (name, run.id) not in covered:
            queue.enqueue_run(project, run, name)

    served = {queue.task_queue(workflow, each.host) for workflow in (queue.CALL, queue.SUBMIT) for each in alive}
    if any(job.name != queue.TRAIN and job.queue_name not in served for job in waiting):
        # Under the lock and read afresh, because resuming a job that has just been taken would run it twice.
        with project.database.writing(), queue.client(project) as dbos:
            for job in queue.unfinished(project, queue.CALL, queue.SUBMIT):
                if job.status == "ENQUEUED" and job.queue_name not in served:
                    dbos.resume_workflow(job.workflow_id, queue_name=queue.task_queue(job.name, worker.host))
