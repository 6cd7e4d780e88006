"""A worker's process: its start, its heartbeat and its end."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from medssl.errors import MedsslError, safe_message
from medssl.store import workers
from medssl.store.database.transactions import NEWER, is_current
from medssl.store.project import Project
from medssl.store.workers import Worker
from medssl.worker import periodic, recovery
from medssl.workflows.admin import study
from medssl.workflows.cases.measuring import Backlog

HEARTBEAT_S = 2.0
LEAVE_WAIT_S = 3.0

logger = logging.getLogger(__name__)


def work(project: Project, *, device: str = "auto", attached: bool = False) -> NoReturn:
    """Do whatever is queued, until stopped.

    Args:
        attached: End when standard input closes, which it does however the parent process dies.
    """
    process = _WorkerProcess(project)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: process.stop())
    if attached:
        threading.Thread(target=process.end_with_parent, args=[_take_standard_input()], daemon=True).start()
    if hasattr(os, "nice"):
        # Readers come first when both want the same cores.
        os.nice(5)
    # These load torch, which takes seconds, so they come after the means of stopping.
    from medssl.worker import devices, executor

    with devices.lock_device(project, device, or_cpu=attached) as worker:
        process.register(worker)
        executor.listen(process.refreshed, worker, stop=process.stop)
        if not attached:
            print(f"This worker trains on {worker.device} ({worker.device_name}). Press Ctrl+C to stop it.", flush=True)
        _repeat(lambda: recovery.reconcile(process.refreshed(), worker), every_s=1)
        _repeat(lambda: periodic.keep_results_current(process.refreshed()), every_s=2)
        _repeat(lambda: study.follow_file(process.refreshed()), every_s=2)
        backlog = Backlog(project, worker.device)
        _repeat(lambda: periodic.measure_new_cases(backlog), every_s=2)
        _repeat(lambda: periodic.finish_interrupted(process.refreshed()), every_s=60)
        _repeat(lambda: periodic.forget_old_jobs(project), every_s=300)
        while True:
            # Windows delivers Ctrl+C only between waits.
            time.sleep(HEARTBEAT_S)


class _WorkerProcess:
    """Keeps this worker registered, from its first heartbeat until it stops."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.worker: Worker | None = None
        self.stopping = False
        self.doubts_silence_until = 0.0

    def refreshed(self) -> Project:
        """Return the project with the study's present settings."""
        self.project = self.project.refreshed()
        return self.project

    def register(self, worker: Worker) -> None:
        """Begin the heartbeat, unless this machine cannot share the project with the workers that are alive."""
        with self.project.database.writing() as connection:
            elsewhere = {each.host for each in workers.alive(connection)} - {worker.host}
            if self.project.database.is_postgres and workers.is_a_copy(connection, self.project.folder):
                raise MedsslError(
                    "The project's other workers use another folder. Mount that one here, and not a copy."
                )
        if elsewhere and not self.project.database.is_postgres:
            raise MedsslError(
                f"The project is in use on {elsewhere.pop()}, and machines cannot share SQLite. Run `medssl move`."
            )
        self.worker = worker
        self.last_beat = time.time()
        self.beat(worker)
        _repeat(lambda: self.beat(worker), every_s=HEARTBEAT_S)

    def beat(self, worker: Worker) -> None:
        """Record that this worker is alive, and deregister those that are not."""
        with self.project.database.writing() as connection:
            # Only a newer medssl changes the tables under a running one.
            if not is_current(connection):
                print(f"Error: {NEWER}", file=sys.stderr, flush=True)
                os._exit(1)
            if self.stopping:
                return
            # The wall clock, which goes on while a laptop sleeps. Whatever held this beat up, be it that, a long
            # import or a restart of the database, may have held up the others'.
            if time.time() - self.last_beat > 3 * HEARTBEAT_S:
                self.doubts_silence_until = time.time() + 3 * HEARTBEAT_S
            workers.beat(connection, worker)
            workers.leave_trace(connection, self.project.folder, worker)
            recovery.deregister_dead(connection, by_silence=time.time() > self.doubts_silence_until)
            self.last_beat = time.time()

    def end_with_parent(self, pipe: int) -> None:
        """Wait until the parent's pipe closes, and then stop."""
        os.read(pipe, 1)
        self.stop()

    def stop(self, status: int = 0) -> NoReturn:
        """End the process. A run in progress starts again with the next worker, so there is nothing to wait for."""
        self.stopping = True
        if worker := self.worker:
            # On a thread, so that a database that is away cannot keep the process alive.
            leaving = threading.Thread(target=_attempt, args=[lambda: recovery.leave(self.project, worker)])
            leaving.start()
            leaving.join(LEAVE_WAIT_S)
        # A decoder that is busy would not notice that its parent had gone.
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(status)


def _take_standard_input() -> int:
    """Move standard input to a new descriptor. On Windows, a read that waits on the old one blocks NumPy's import."""
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def _repeat(task: Callable[[], None], *, every_s: float) -> None:
    """Run a task again and again on a thread of its own, so that a slow one never delays the heartbeat."""

    def loop() -> None:
        last_error = ""
        while True:
            last_error = _attempt(task, last_error)
            time.sleep(every_s)

    threading.Thread(target=loop, daemon=True).start()


def _attempt(task: Callable[[], None], last_error: str = "") -> str:
    """Run a task and return its error, if any, which is logged unless it is the same as the last."""
    try:
        task()
    except Exception as error:
        if repr(error) != last_error:
            logger.error("The worker will try again: %s", safe_message(error))
        return repr(error)
    return ""
