"""Starting other processes, and waiting for what they do."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

PATIENCE_S = 120

T = TypeVar("T")


def free_port() -> int:
    """Return a loopback port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], T | None], sleep: Callable[[float], object] = time.sleep) -> T:
    """Return the first true value of `condition`, or raise TimeoutError if there is none in two minutes."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition still fails after {PATIENCE_S} s.")
        sleep(0.05)
    return found


def worker_of(server: psutil.Process) -> psutil.Process:
    """Return the server's worker, which starts a moment after the server does, and again if it dies."""
    return wait_until(server.children)[0]


@contextmanager
def running(*arguments: object, project: Path) -> Iterator[tuple[psutil.Process, str]]:
    """Run a Python module as a server, and yield it with the first link that it prints."""
    command = [sys.executable, "-u", "-m", *map(str, arguments)]
    environment = {"MEDSSL_PROJECT": str(project)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[1], env=os.environ | environment
    ) as server:
        try:
            links = (link[0] for line in server.stdout or () if (link := re.search(r"http://127\S+", line)))
            yield psutil.Process(server.pid), next(links)
        finally:
            server.kill()


def cost_of(process: psutil.Popen) -> str:
    """Wait for a process, and return its seconds, its seconds of CPU and its peak MB. Its children count too."""
    started = time.perf_counter()
    peak = 0
    cpu = 0.0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            cpu = max(cpu, sum(sum(each.cpu_times()[:4]) for each in family))
        time.sleep(0.05)
    return f"{time.perf_counter() - started:6.1f} s{cpu:6.1f} s of CPU{peak / 2**20:7,.0f} MB"
