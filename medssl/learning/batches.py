"""Working through batches of cases on all of a processor's cores, or on a GPU."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# More threads than this would mostly wait for Python's lock.
MAX_THREADS = 8
# Just under the largest block whose release teaches glibc to keep freed memory.
SCRATCH_BYTES = 31 * 2**20


def map_batches(work: Callable[[Batch], Result], batches: Iterable[Batch], device: torch.device) -> Iterator[Result]:
    """Yield the result of each batch in order, reading only a few batches ahead.

    The networks are too small to share one layer among cores, so on the CPU each thread takes whole batches.
    `work` must turn gradients off itself, since each thread has its own switch.
    """
    # Without this block, which is never touched, glibc hands each batch's memory back to the system, and to fault it
    # in again takes a quarter of the time.
    torch.empty(SCRATCH_BYTES, dtype=torch.uint8)
    n_cores = torch.get_num_threads()
    remaining = iter(batches)
    first = list(islice(remaining, min(n_cores, MAX_THREADS) if device.type == "cpu" else 1))
    n_threads = len(first)
    batches = chain(iter(first), remaining)
    del first
    if n_threads < 2:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(n_threads, initializer=_use_cores, initargs=(n_cores // n_threads,))
    started: deque[Future[Result]] = deque()
    try:
        for batch in batches:
            started.append(pool.submit(work, batch))
            if len(started) > 2 * n_threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        # Threads that start later would otherwise inherit the pool's number.
        torch.set_num_threads(n_cores)


def _use_cores(n_cores: int) -> None:
    # A thread's first use of torch resets its number to the one that any thread set last. So that use comes first.
    torch.get_num_threads()
    torch.set_num_threads(n_cores)
