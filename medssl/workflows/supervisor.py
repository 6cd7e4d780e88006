"""Keeps a worker process running beside the app."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from medssl.store.project import Project

RESTART_PAUSE_S = 2.0


@contextmanager
def running_worker(project: Project) -> Iterator[None]:
    """A worker that is started again if it dies, and that ends with the block."""
    # -P keeps the current folder off the worker's import path.
    command = [sys.executable, "-P", "-m", "medssl", "worker", str(project.folder), "--attached"]
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            # Leaving this block closes the worker's input, which tells it to end, and waits until it has.
            with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
                while worker.poll() is None and not stopping.wait(0.2):
                    pass
            stopping.wait(RESTART_PAUSE_S)

    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
