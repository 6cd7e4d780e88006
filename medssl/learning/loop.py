"""The training loop. It runs the folds side by side: as graphs on CUDA streams, or on CPU threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.devices.graphs import StreamedFold
from medssl.learning.step import FoldTrainer

STEPS_BETWEEN_REPORTS = {"cpu": 10, "cuda": 50}
# The ways of training.
THREADS = "CPU threads"
EAGER = "eager steps"
GRAPHS = "CUDA graphs"

Advance = Callable[[int], object]


def train_folds(
    trainers: Sequence[FoldTrainer], report: Callable[[NDArray], None], *, graphs: bool, stride: int | None = None
) -> str:
    """Take every trainer through its schedule, and return the way in which that was done.

    Args:
        report: Called every `stride` steps with each step's loss so far, averaged over the folds. It may raise to stop.
        graphs: Whether a GPU may replay captured steps.
    """
    device = trainers[0].device
    n_steps = len(trainers[0].losses)
    stride = stride or STEPS_BETWEEN_REPORTS[device.type]
    folds = [StreamedFold(trainer, graphs=graphs) for trainer in trainers if device.type == "cuda"]
    with _streams(folds) if folds else _threads(trainers) as advance:
        for done in range(0, n_steps, stride):
            advance(min(stride, n_steps - done))
            losses = torch.stack([each.losses[: done + stride] for each in trainers]).mean(dim=0).cpu().numpy()
            if not np.isfinite(losses).all():
                raise MedsslError("Training broke down: the loss is no longer a number. Try another seed or method.")
            report(losses)
    if not folds:
        return THREADS
    if obstacle := next((fold.obstacle for fold in folds if fold.obstacle), None):
        return f"{EAGER} (a graph cannot hold `{obstacle}`)"
    return GRAPHS if graphs else EAGER


@contextmanager
def _threads(trainers: Sequence[FoldTrainer]) -> Iterator[Advance]:
    """Give each fold a thread and its part of the cores, since small operations split badly across cores."""
    n_cores = torch.get_num_threads()
    cores_per_fold = max(1, n_cores // len(trainers))

    def run(trainer: FoldTrainer, n_steps: int) -> None:
        for _ in range(n_steps):
            trainer.step()

    try:
        with ThreadPoolExecutor(len(trainers), initializer=torch.set_num_threads, initargs=(cores_per_fold,)) as pool:
            yield lambda n_steps: list(pool.map(run, trainers, [n_steps] * len(trainers)))
    finally:
        torch.set_num_threads(n_cores)


@contextmanager
def _streams(folds: Sequence[StreamedFold]) -> Iterator[Advance]:
    """Run each fold on a CUDA stream of its own, since one small network cannot fill a GPU."""

    def advance(n_steps: int) -> None:
        for _ in range(n_steps):
            for fold in folds:
                fold.step()
        torch.cuda.synchronize()

    with torch.cuda.device(folds[0].trainer.device):
        # The trainers' tensors were filled on the default stream, which the others do not wait for.
        torch.cuda.synchronize()
        yield advance
