"""The three DBOS workflows that a worker executes: a run, a called task and a submitted task."""

import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer

from medssl.errors import MedsslError, safe_message
from medssl.jobs import queue
from medssl.jobs.client import Reply, TaskName, reply_file
from medssl.store import runs, workers
from medssl.store.folder.arrays import write_arrays
from medssl.store.project import Project
from medssl.store.workers import Worker
from medssl.worker.recovery import MAX_WORKERS_LOST
from medssl.worker.tasks import tasks_on
from medssl.workflows.runs import faults, runner

CALLS_AT_ONCE = 8
POLL_S = 0.1


def listen(refreshed: Callable[[], Project], worker: Worker, *, stop: Callable[[int], object]) -> None:
    """Begin to take jobs off this worker's queues, on DBOS's threads.

    Args:
        refreshed: Returns the project with its present settings, which each job takes as it begins.
        stop: Ends the process with an exit status.
    """
    project = refreshed()
    tasks = tasks_on(worker.device)
    # Calls of different tasks run side by side, so that a slow search never holds up a reader's slice.
    one_at_a_time: defaultdict[TaskName, threading.Lock] = defaultdict(threading.Lock)

    # No limit here, since the run's own row counts the workers that it has lost.
    @DBOS.workflow(name=queue.TRAIN, max_recovery_attempts=None)
    def train(run_id: int) -> None:
        with project.database.writing() as connection:
            if worker.id not in workers.registered(connection) or not runs.claim(connection, run_id, worker.id):
                return
        # The run's own record keeps the cause, and the Train page shows it.
        with suppress(MedsslError):
            runner.execute(refreshed(), run_id, worker=worker)
        if not faults.free_device(worker.device):
            print(f"Error: {worker.device} no longer answers this process, so it ends.", file=sys.stderr, flush=True)
            stop(1)

    @DBOS.workflow(name=queue.CALL, max_recovery_attempts=0)
    def call(request: str, task: TaskName, *arguments: int | str) -> None:
        try:
            with one_at_a_time[task]:
                reply = tasks[task](refreshed(), *arguments)
        except Exception as error:
            reply = Reply(notes={"error": safe_message(error)})
        write_arrays(project.folder, reply_file(request), reply.arrays, reply.notes)

    # A task that is run again has its own submissions skipped by their order, so a periodic task must back them up.
    @DBOS.workflow(name=queue.SUBMIT, max_recovery_attempts=MAX_WORKERS_LOST)
    def submit(task: TaskName, *arguments: int | str) -> None:
        try:
            tasks[task](refreshed(), *arguments)
        except Exception as error:
            # DBOS would log the error's own text, and keep it in the queue's database.
            logging.getLogger(__name__).error("The task %s has ended. %s", task, safe_message(error))

    concurrency = {
        queue.GPU_QUEUE if worker.has_gpu else queue.CPU_QUEUE: 1,
        queue.task_queue(queue.CALL, worker.host): CALLS_AT_ONCE,
        queue.task_queue(queue.SUBMIT, worker.host): 1,
    }
    DBOS(
        config={
            "name": queue.APPLICATION,
            "system_database_url": queue.queue_url(project),
            "sys_db_pool_size": 5,
            "use_listen_notify": False,
            "application_version": queue.VERSION,
            # Two workers with one id would each take the other's jobs for their own unfinished ones.
            "executor_id": worker.id,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "ERROR",
        }
    )
    DBOS.listen_queues(list(concurrency))
    # Registered first, or the worker would find them only at its next look, a second later.
    with queue.client(project) as dbos:
        for name, at_once in concurrency.items():
            dbos.register_queue(name, worker_concurrency=at_once, polling_interval_sec=POLL_S)
    DBOS.launch()
