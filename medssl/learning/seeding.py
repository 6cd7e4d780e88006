"""Random numbers: each fold's own, and the lock on torch's one generator."""

import threading
from dataclasses import dataclass

import torch
from torch import Tensor

# New networks draw on that generator, so loading a model in another thread would change a run's start.
GLOBAL_GENERATOR = threading.Lock()


@dataclass(frozen=True)
class RandomSource:
    """A generator, and the device that its numbers are for.

    The generator may lie on another device. That is how a CPU repeats a GPU's batches, to check its results.
    """

    generator: torch.Generator
    device: torch.device

    @classmethod
    def seeded(cls, seed: int, device: torch.device, *, drawn_on: torch.device | None = None) -> "RandomSource":
        """Return a new source for `device`."""
        return cls(torch.Generator(drawn_on or device).manual_seed(seed), device)

    def uniform(
        self, shape: tuple[int, ...], low: float = 0.0, high: float = 1.0, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """Return numbers that are uniform between `low` and `high`."""
        numbers = torch.empty(shape, dtype=dtype, device=self.generator.device)
        return numbers.uniform_(low, high, generator=self.generator).to(self.device)

    def around_zero(self, shape: tuple[int, ...], limit: float) -> Tensor:
        """Return numbers that are uniform between `-limit` and `limit`."""
        return self.uniform(shape, -limit, limit)

    def normal(self, shape: tuple[int, ...]) -> Tensor:
        """Return standard normal numbers."""
        return torch.randn(shape, generator=self.generator, device=self.generator.device).to(self.device)
