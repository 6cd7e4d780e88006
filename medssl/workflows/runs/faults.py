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
from medssl.errors import MedsslError

RESERVE_BYTES = 2**20
# Only CUDA's own allocator has an error class. The CPU's, the driver and cuBLAS raise a RuntimeError.
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|ALLOC_FAILED|bad_alloc")

logger = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    if isinstance(error, MedsslError):
        return str(error)
    if _is_out_of_memory(error):
        if re.search("CUDA|CUBLAS|CUDNN", str(error)):
            return "The GPU ran out of memory. Choose a smaller network, or the CPU."
        return "The run ran out of memory. Choose a smaller network, or a machine with more."
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "The disk that holds the project is full. Free some space, then start the run again."
        return f"The run could not read or write the project's files: {error.strerror}."
    logger.error("A run failed", exc_info=error)
    return f"The run failed unexpectedly ({type(error).__name__}). The worker's terminal has the details."


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(_NO_MEMORY.search(str(error)))


@contextmanager
def reserve_space(path: Path) -> Iterator[None]:
    """Holds a little of the disk. If the rest fills, the database needs that much to record why the run ended."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Random, since a file system that compresses would store zeros in no space.
    write_whole(path, os.urandom(RESERVE_BYTES))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def free_device(device: str) -> bool:
    """Give back what the last run held. False if a fault has spoilt the GPU for the rest of this process."""
    gc.collect()
    if device == "cpu":
        return True
    with suppress(RuntimeError), torch.cuda.device(device):
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        return True
    return False
