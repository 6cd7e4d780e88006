"""What scoring and measuring do when a GPU is full, as it may be while a run trains beside them."""

import re
from collections.abc import Callable
from typing import TypeVar

import torch

T = TypeVar("T")

# Only CUDA's own allocator has an error class. The CPU's, the driver, cuBLAS and cuDNN raise a RuntimeError.
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|ALLOC(ATION)?_FAILED|bad_alloc")


def is_out_of_memory(error: Exception) -> bool:
    """Tell whether torch raised this error for want of memory, on any device."""
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )


def on_cpu_if_full(device: torch.device, work: Callable[[torch.device], T]) -> T:
    """Do some work on a device. If that is a GPU and runs out of memory, do the work again on the CPU."""
    try:
        return work(device)
    except RuntimeError as error:
        if device.type == "cpu" or not is_out_of_memory(error):
            raise
    # Outside the handler, whose traceback would keep the GPU's tensors alive.
    return work(torch.device("cpu"))
