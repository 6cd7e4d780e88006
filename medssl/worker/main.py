"""The process that takes jobs off the queues."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import psutil
from dbos import DBOS, DBOSPortableJSONSerializer

from medssl.errors import MedsslError
from medssl.jobs import client as errands
from medssl.jobs import queue
from medssl.store import runs, workers
from medssl.store.database.transactions import NEWER, revision_of
from medssl.store.project import Project
from medssl.store.schema import REVISION
from medssl.store.workers import Worker
from medssl.worker import periodic, recovery

TICK_S, TIDY_S, LEAVE_S = 2.0, 300.0, 3.0
ERRANDS_AT_ONCE = 8

logger = logging.getLogger(__name__)


def work(project: Project, *, device: str = "auto", attached: bool = False) -> NoReturn:
    """Do whatever is queued, until stopped.

    Args:
        attached: End when standard input closes, which it does however the parent process dies.
    """
    process = _Process(project)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: process.stop())
    if attached:
        threading.Thread(target=process.end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        # Readers come first when both want the same cores.
        os.nice(5)
    # This loads torch, which takes seconds, so it comes after the means of stopping.
    from medssl.worker.devices import take_seat

    with take_seat(project, device, or_cpu=attached) as me:
        process.enter(me)
        _listen(process, me)
        if not attached:
            print(f"This worker trains on {me.device} ({me.device_name}). Press Ctrl+C to stop it.", flush=True)
        _repeat(lambda: recovery.mend_queues(project, me), TICK_S / 2)
        _repeat(lambda: periodic.tick(project), TICK_S)
        _repeat(lambda: recovery.tidy(project), TIDY_S)
        while True:
            # Windows delivers Ctrl+C only between waits.
            time.sleep(TICK_S)


class _Process:
    """This worker's entry among the project's workers, from its first heartbeat until it stops."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.me: Worker | None = None
        self.stopping = False
        self.last_beat, self.doubts_silence_until = time.time(), 0.0

    def enter(self, me: Worker) -> None:
        with self.project.database.writing() as connection:
            elsewhere = {each.host for each in workers.alive(connection)} - {me.host}
            if self.project.database.is_postgres and workers.is_a_copy(connection, self.project.folder):
                raise MedsslError(
                    "The project's other workers use another folder. Mount that one here, and not a copy."
                )
        if elsewhere and not self.project.database.is_postgres:
            raise MedsslError(
                f"The project is in use on {elsewhere.pop()}, and machines cannot share SQLite. Run `medssl move`."
            )
        self.me, self.last_beat = me, time.time()
        self.beat(me)
        _repeat(lambda: self.beat(me), TICK_S)

    def beat(self, me: Worker) -> None:
        with self.project.database.writing() as connection:
            # Only a newer medssl changes the tables under a running one.
            is_current = revision_of(connection) == REVISION
            if is_current and not self.stopping:
                # The wall clock, which goes on while a laptop sleeps. Whatever held this beat up, be it that,
                # a long import or a restart of the database, may have held up the others'.
                if time.time() - self.last_beat > 3 * TICK_S:
                    self.doubts_silence_until = time.time() + 3 * TICK_S
                workers.beat(connection, me)
                workers.leave_trace(connection, self.project.folder)
                recovery.strike_off_the_dead(connection, by_silence=time.time() > self.doubts_silence_until)
                self.last_beat = time.time()
        if not is_current:
            print(f"Error: {NEWER}", file=sys.stderr, flush=True)
            os._exit(1)

    def end_with_parent(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self.stop()

    def stop(self, status: int = 0) -> NoReturn:
        """A run in progress starts again with the next worker, so there is nothing to wait for."""
        self.stopping = True
        if me := self.me:
            leaving = threading.Thread(target=_surviving, args=(lambda: recovery.leave(self.project, me),), daemon=True)
            leaving.start()
            leaving.join(LEAVE_S)
        # A decoder that is busy would not notice that its parent had gone.
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(status)


def _listen(process: _Process, me: Worker) -> None:
    # Imported before the queues open, so that the first run finds it loaded.
    from medssl.workflows.runs import faults, runner

    project = process.project

    @DBOS.step()
    def train_step(run_id: int) -> None:
        with project.database.writing() as connection:
            is_mine = me.id in workers.entered(connection) and runs.claim(connection, run_id, me.id)
        if is_mine:
            # The run's own record keeps the cause, and the Train page shows it.
            with suppress(MedsslError):
                runner.execute(project, run_id, worker=me)
            if not faults.free_device(me.device):
                print(f"Error: {me.device} no longer answers this process, so it ends.", file=sys.stderr, flush=True)
                process.stop(1)

    # DBOS counts orderly stops too. The run's own row counts the deaths, and ends it long before this.
    @DBOS.workflow(name=queue.TRAIN, max_recovery_attempts=10 * recovery.MAX_WORKERS_LOST)
    def train(run_id: int) -> None:
        train_step(run_id)

    @DBOS.workflow(name=queue.ASK, max_recovery_attempts=0)
    def ask(request: str, errand: str, *arguments: int | str) -> None:
        errands.reply_to(project, request, errand, *arguments)

    @DBOS.workflow(name=queue.START, max_recovery_attempts=recovery.MAX_WORKERS_LOST)
    def start(errand: str, *arguments: int | str) -> None:
        errands.run(project, errand, *arguments)

    queues = {
        queue.training_queue(gpu=me.has_gpu): 1,
        queue.errand_queue(queue.ASK, me.host): ERRANDS_AT_ONCE,
        queue.errand_queue(queue.START, me.host): 1,
    }
    DBOS(
        config={
            "name": queue.APPLICATION,
            "system_database_url": queue.queue_url(project),
            "sys_db_pool_size": 5,
            "use_listen_notify": False,
            "application_version": queue.VERSION,
            # Two workers with one id would each take the other's jobs for their own unfinished ones.
            "executor_id": me.id,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "ERROR",
        }
    )
    DBOS.listen_queues(list(queues))
    # Registered first, or the worker would find them only at its next look, a second later.
    with queue.client(project) as client:
        for name, at_once in queues.items():
            client.register_queue(name, worker_concurrency=at_once, polling_interval_sec=queue.POLL_S)
    DBOS.launch()


def _repeat(task: Callable[[], None], pause_s: float) -> None:
    """On a thread of its own, so that a slow task never delays the heartbeat."""

    def loop() -> None:
        complaint = ""
        while True:
            complaint = _surviving(task, complaint)
            time.sleep(pause_s)

    threading.Thread(target=loop, daemon=True).start()


def _surviving(task: Callable[[], None], last_complaint: str = "") -> str:
    """Returns what went wrong, which is logged unless it was the last time too."""
    try:
        task()
    except Exception as error:
        if str(error) != last_complaint:
            logger.error("The worker will try again: %s", error, exc_info=not isinstance(error, MedsslError))
        return str(error)
    return ""
