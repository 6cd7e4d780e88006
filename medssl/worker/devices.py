"""Gives a worker a GPU that no other worker of the project has, or else the CPU."""

import os
import re
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
from filelock import FileLock, Timeout

from medssl.errors import MedsslError
from medssl.learning.loop import choose_device
from medssl.learning.settings import RunSettings
from medssl.store.project import Project
from medssl.store.workers import Worker

LOCKS = "workers"
MAX_CPU_WORKERS = 16


@contextmanager
def lock_device(project: Project, device: str, *, or_cpu: bool) -> Iterator[Worker]:
    """Yield a new worker on the first free device. Its lock is a file's, which the system frees however it dies.

    Args:
        or_cpu: Take the CPU if every GPU has a worker.
    """
    host = socket.gethostname()
    gpus = _gpus(device)
    cpus = ((f"cpu-{n}", "cpu", f"CPU, {os.cpu_count()} cores") for n in range(MAX_CPU_WORKERS))
    (project.folder / LOCKS).mkdir(exist_ok=True)
    for place, own_device, device_name in chain(gpus, cpus if or_cpu or not gpus else ()):
        lock_name = re.sub(r"[^\w.-]", "_", f"{host}-{place}")
        lock = FileLock(project.folder / LOCKS / f"{lock_name}.lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield Worker(uuid.uuid4().hex, host, lock_name, own_device, device_name)
        return
    if gpus:
        taken = "Every GPU here" if device in ("auto", "cuda") else f"The GPU {device}"
        raise MedsslError(f"{taken} already has a worker of this project. For one more, give --device cpu.")
    raise MedsslError(f"This machine already runs {MAX_CPU_WORKERS} workers of this project.")


def _gpus(device: str) -> list[tuple[str, str, str]]:
    """Return the place, device and name of each GPU that `device` allows."""
    chosen = choose_device(RunSettings(device=device).device)
    if chosen.type == "cpu":
        return []
    indices = [chosen.index] if ":" in device else range(torch.cuda.device_count())
    found = {index: torch.cuda.get_device_properties(index) for index in indices}
    # Named by its UUID, since CUDA_VISIBLE_DEVICES makes every card number 0 to someone.
    return [
        (f"gpu-{gpu.uuid}", f"cuda:{index}", f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GB")
        for index, gpu in found.items()
    ]
