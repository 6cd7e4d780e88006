"""Gives a worker a GPU that works and that no other worker of the project has, or else the CPU."""

import logging
import os
import re
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from filelock import FileLock, Timeout

from medssl.errors import MedsslError
from medssl.learning.devices.choice import choose_device, gpus_named, try_gpu
from medssl.store.project import Project
from medssl.store.workers import Worker

LOCKS = "workers"
MAX_CPU_WORKERS = 16


@contextmanager
def lock_device(project: Project, device: str, *, or_cpu: bool) -> Iterator[Worker]:
    """Yield a new worker on the first free device. Its lock is a file's, which the system frees however it dies.

    Args:
        or_cpu: Take the CPU whatever keeps the worker from a GPU, since the app needs some worker.
    """
    host = socket.gethostname()
    is_any_taken = False
    for gpu in _gpus(device, or_cpu=or_cpu):
        place, name = _card(gpu)
        with _try_lock(project, f"{host}-{place}") as lock_name:
            # Only a card that is ours is checked, since a check leaves this process's context on it.
            if lock_name and try_gpu(gpu):
                yield Worker(uuid.uuid4().hex, host, lock_name, str(gpu), name)
                return
            is_any_taken |= not lock_name
    if is_any_taken and not or_cpu:
        taken = "Every usable GPU here" if device in ("auto", "cuda") else f"The GPU {device}"
        raise MedsslError(f"{taken} already has a worker of this project. For one more, give --device cpu.")
    # Every GPU has failed by now, so this raises why if one was asked for by name.
    cpu = choose_device("cpu" if or_cpu else device)
    name = f"CPU, {os.cpu_count()} cores" + (f". {cpu.note}" if cpu.note else "")
    for number in range(MAX_CPU_WORKERS):
        with _try_lock(project, f"{host}-cpu-{number}") as lock_name:
            if lock_name:
                yield Worker(uuid.uuid4().hex, host, lock_name, "cpu", name)
                return
    raise MedsslError(f"This machine already runs {MAX_CPU_WORKERS} workers of this project.")


def _gpus(device: str, *, or_cpu: bool) -> list[torch.device]:
    try:
        return gpus_named(device)
    except MedsslError as error:
        if not or_cpu:
            raise
        logging.getLogger(__name__).warning("%s This worker takes the CPU.", error)
        return []


@contextmanager
def _try_lock(project: Project, place: str) -> Iterator[str | None]:
    """Hold a place's lock and yield its name, or yield None if another worker has it."""
    name = re.sub(r"[^\w.-]", "_", place)
    (project.folder / LOCKS).mkdir(exist_ok=True)
    try:
        held = FileLock(project.folder / LOCKS / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        yield None
        return
    with held:
        yield name


def _card(gpu: torch.device) -> tuple[str, str]:
    """Return a GPU's place on this machine, and its name."""
    # With too old a driver, nothing can be asked of a card. Its check then says so.
    if not torch.cuda.is_available():
        return str(gpu), str(gpu)
    card = torch.cuda.get_device_properties(gpu.index)
    # Its UUID, since CUDA_VISIBLE_DEVICES makes every card number 0 to someone.
    return f"gpu-{card.uuid}", f"{card.name}, {card.total_memory / 2**30:.0f} GB"
