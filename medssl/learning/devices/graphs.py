"""One fold's steps on a CUDA stream of its own, replayed as a graph where that is possible."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from medssl.learning.devices.host_use import first_use_of_host
from medssl.learning.step import FoldTrainer

WARM_UP_STEPS = 3


class StreamedFold:
    """Steps eagerly until cuDNN's plans and any caches exist. Then it captures a step, unless that needs the host.

    Attributes:
        obstacle: The operation that keeps the step from being captured, once one is known.
    """

    def __init__(self, trainer: FoldTrainer, *, graphs: bool) -> None:
        self.trainer = trainer
        self.obstacle = trainer.objective.obstacle_to_capture if graphs else None
        self.may_capture = graphs and not self.obstacle
        self.stream = torch.cuda.Stream(trainer.device)
        self.graph: torch.cuda.CUDAGraph | None = None
        self.n_steps = 0

    def step(self) -> None:
        """Queue the next step on this fold's stream."""
        self.n_steps += 1
        with torch.cuda.stream(self.stream):
            if self.graph:
                self.graph.replay()
                return
            with _as_default(self.trainer.random.generator):
                if self.may_capture and self.n_steps == WARM_UP_STEPS:
                    self._last_warm_up_step()
                else:
                    self.trainer.step()

    def _last_warm_up_step(self) -> None:
        self.obstacle = first_use_of_host(self.trainer.step, self.trainer.device)
        if self.obstacle:
            return
        graph = torch.cuda.CUDAGraph()
        # A capture records the step and does not take it. Other threads may go on scoring meanwhile.
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            self.trainer.step()
        self.graph = graph


@contextmanager
def _as_default(generator: torch.Generator) -> Iterator[None]:
    """Make the current GPU's default generator share the state of this one.

    Every version of torch makes a graph follow the default generator, so each replay draws new numbers. A backbone's
    dropout then follows the fold's seed too.
    """
    default = torch.cuda.default_generators[torch.cuda.current_device()]
    former = default.graphsafe_get_state()
    default.graphsafe_set_state(generator)
    try:
        yield
    finally:
        default.graphsafe_set_state(former)
