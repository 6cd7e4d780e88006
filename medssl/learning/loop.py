"""The training loop. It runs the folds side by side: as graphs on CUDA streams, or on CPU threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.step import FoldTrainer

WARM_UP_STEPS = 3
STEPS_BETWEEN_REPORTS = {"cpu": 10, "cuda": 50}

Advance = Callable[[int], object]


def choose_device(name: str) -> torch.device:
    """Return the device of that name. `auto` is a GPU where there is one."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise MedsslError(f"There is no device '{name}': PyTorch finds {torch.cuda.device_count()} GPUs. Use cpu.")
    return torch.device("cuda", index)


def train_folds(trainers: Sequence[FoldTrainer], report: Callable[[NDArray], None], *, graphs: bool = True) -> None:
    """Take every trainer through its schedule.

    Args:
        report: Called now and then with each step's loss so far, averaged over the folds. It may raise to stop.
        graphs: Whether a GPU may replay captured steps.
    """
    device = trainers[0].device
    n_steps = len(trainers[0].losses)
    stride = STEPS_BETWEEN_REPORTS[device.type]
    runner = _threads(trainers) if device.type == "cpu" else _streams(trainers, graphs=graphs)
    with runner as advance:
        for done in range(0, n_steps, stride):
            advance(min(stride, n_steps - done))
            losses = torch.stack([each.losses[: done + stride] for each in trainers]).mean(dim=0).cpu().numpy()
            if not np.isfinite(losses).all():
                raise MedsslError("Training broke down: the loss is no longer a number. Try another seed or method.")
            report(losses)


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
def _streams(trainers: Sequence[FoldTrainer], *, graphs: bool) -> Iterator[Advance]:
    """Run each fold on a CUDA stream of its own, since one small network cannot fill a GPU."""
    with torch.cuda.device(trainers[0].device):
        folds = [_GraphedFold(trainer, capture=graphs and trainer.objective.capturable) for trainer in trainers]

        def advance(n_steps: int) -> None:
            for _ in range(n_steps):
                for fold in folds:
                    fold.step()
            torch.cuda.synchronize()

        # The trainers' tensors were filled on the default stream, which the others do not wait for.
        torch.cuda.synchronize()
        yield advance


class _GraphedFold:
    """Steps eagerly until the optimiser's state and cuDNN's plans exist, then captures a step and replays it."""

    def __init__(self, trainer: FoldTrainer, *, capture: bool) -> None:
        self.trainer = trainer
        self.capture = capture
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.n_eager_steps = 0

    def step(self) -> None:
        if self.capture and self.graph is None and self.n_eager_steps == WARM_UP_STEPS:
            self.graph = torch.cuda.CUDAGraph()
            self.graph.register_generator_state(self.trainer.generator)
            self.trainer.optimiser.zero_grad()
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.trainer.step()
        with torch.cuda.stream(self.stream):
            if self.graph:
                self.graph.replay()
            else:
                self.trainer.step()
                self.n_eager_steps += 1
