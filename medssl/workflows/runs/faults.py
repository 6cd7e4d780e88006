"""What can go wrong in a run, in plain words, and what a run does to be able to say so."""

import errno
import gc
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError, safe_message
from medssl.learning.devices.memory import is_out_of_memory

RESERVE_BYTES = 2**20


def explain(error: Exception) -> str:
    """Return why a run failed, with the remedy where there is one."""
    code = getattr(error, "errno", None)
    if code in (errno.ENOSPC, errno.EDQUOT):
        return "The disk that holds the project is full. Free some space, then start the run again."
    text = "" if isinstance(error, MedsslError | OSError) else str(error)
    if code == errno.ENOMEM or isinstance(error, MemoryError) or is_out_of_memory(error):
        if re.search("CUDA|CUBLAS|CUDNN", text):
            return "The GPU ran out of memory. Choose a smaller network, or the CPU."
        return "The run ran out of memory. Choose a smaller network, or a machine with more."
    if text:
        # A run opens no patient's file, so its errors can be logged in full.
        logging.getLogger(__name__).error("A run failed: %s", text)
        return f"{safe_message(error, 'run')} The worker's terminal has the details."
    return safe_message(error, "run")


@contextmanager
def reserve_space(path: Path) -> Iterator[None]:
    """Hold a little of the disk. If the rest fills, the database needs that much to record why the run ended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Random, since a file system that compresses would store zeros in no space.
    write_whole(path, os.urandom(RESERVE_BYTES))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def free_device(device: str) -> bool:
    """Give back what the last run held. Return False if a fault has spoilt the GPU for the rest of this process."""
    gc.collect()
    if device == "cpu":
        return True
    with suppress(RuntimeError), torch.cuda.device(device):
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return True
    return False
