"""The process that takes jobs off the queues."""

import logging
import os
import shutil
import sys
import threading
import time
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer
from filelock import FileLock

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.workflows import errands, jobs, upkeep

# A run that has killed its worker twice will do so again.
MAX_RECOVERIES = 2
TICK_S = 2.0

logger = logging.getLogger(__name__)


def work(project: Project, *, attached: bool) -> None:
    """Do whatever is queued, until stopped.

    Args:
        attached: End when standard input closes, which it does however the parent process dies.
    """
    if attached:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        # Readers come first when both want the same cores.
        os.nice(5)
    # Imported before the queue opens, so that the first run finds torch loaded.
    from medssl.workflows.runner import execute

    @DBOS.step()
    def train_step(run_id: int) -> None:
        # The run's own record keeps the cause, and the Train page shows it.
        with suppress(MedsslError):
            execute(project, run_id)

    @DBOS.workflow(name=jobs.TRAIN.workflow, max_recovery_attempts=MAX_RECOVERIES)
    def train(run_id: int) -> None:
        train_step(run_id)

    @DBOS.workflow(name=jobs.ASK.workflow, max_recovery_attempts=0)
    def ask(request: str, errand: str, *arguments: int | str) -> None:
        errands.reply_to(project, request, errand, *arguments)

    @DBOS.workflow(name=jobs.START.workflow, max_recovery_attempts=MAX_RECOVERIES)
    def start(errand: str, *arguments: int | str) -> None:
        errands.run(project, errand, *arguments)

    # Workers share one executor id, so that a new one resumes a dead one's run. A second live one would
    # run it twice, so it waits here instead.
    with FileLock(project.folder / "worker.lock"):
        # Replies that nobody waited for.
        shutil.rmtree(project.folder / errands.REPLIES, ignore_errors=True)
        DBOS(
            config={
                "name": jobs.APPLICATION,
                "system_database_url": jobs.queue_url(project.folder),
                "application_version": jobs.VERSION,
                "executor_id": "local",
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
            }
        )
        with jobs.migration_lock(project.folder):
            DBOS.launch()
        for job in (jobs.TRAIN, jobs.ASK, jobs.START):
            DBOS.register_queue(job.queue, worker_concurrency=1, polling_interval_sec=jobs.POLL_S)
        with suppress(KeyboardInterrupt):
            while True:
                try:
                    upkeep.tick(project)
                except Exception:
                    logger.exception("The project's upkeep failed")
                time.sleep(TICK_S)
        # A run in progress is resumed by the next worker, so there is nothing to wait for.
        os._exit(0)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
