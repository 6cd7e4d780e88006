"""Keeps a worker process running beside the app. DBOS runs inside a process, and starts none."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from medssl.store.project import Project

RESTART_PAUSE_S = 0.5
PAUSE_AFTER_ERROR_S = 10.0
STOP_WAIT_S = 5.0
# The worker takes a whole core to load torch, so the first page goes ahead of it.
HEAD_START_S = 1.5


@contextmanager
def running_worker(project: Project, device: str = "auto") -> Iterator[None]:
    """Keep a worker running until the block ends, starting it again if it dies."""
    # -P keeps the current folder off the worker's import path.
    command = [sys.executable, "-P", "-m", "medssl", "worker", str(project.folder), "--attached", "--device", device]
    stopping = threading.Event()

    def supervise() -> None:
        stopping.wait(HEAD_START_S)
        while not stopping.is_set():
            with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
                while worker.poll() is None and not stopping.wait(0.2):
                    pass
                # This closes the worker's input, which tells it to end.
                with suppress(subprocess.TimeoutExpired):
                    worker.communicate(timeout=STOP_WAIT_S)
                worker.kill()
            # An error that the worker printed would only be printed again.
            stopping.wait(PAUSE_AFTER_ERROR_S if worker.returncode == 1 else RESTART_PAUSE_S)

    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
