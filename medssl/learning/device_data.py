"""The cases that a stage trains on, held on the device in their stored type."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from medssl.learning.networks.spec import NetworkSpec

# The images may take this much of a GPU's free memory. The rest is for five folds' steps.
GPU_FRACTION = 0.5
BYTES_PER_COPY = 2**28


@dataclass(frozen=True)
class DeviceData:
    """Each array has a row for every case that is held.

    Attributes:
        cases: Their rows in the pool.
        stands_for: How many of the pool's cases each represents. It is 1 where the whole pool fits.
    """

    spec: NetworkSpec
    cases: NDArray
    images: Tensor
    labels: NDArray
    round_chances: Tensor
    stands_for: NDArray

    @classmethod
    def load(
        cls,
        images: NDArray,
        labels: NDArray,
        spec: NetworkSpec,
        device: torch.device,
        rng: np.random.Generator,
        round_chances: NDArray | float = 0.0,
    ) -> "DeviceData":
        """The whole pool or, if that is too large, a random part whose weighted risk is unbiased for the whole."""
        cases, stands_for = _thinned(labels, capacity(images, device), rng)
        whole = torch.from_numpy(images)
        if len(cases) == len(images):
            held = whole.to(device)
        else:
            # In pieces, so that the host needs no second copy.
            held, step = (
                whole.new_empty((len(cases), *images.shape[1:]), device=device),
                BYTES_PER_COPY // images[0].nbytes + 1,
            )
            for part, rows in zip(held.split(step), torch.from_numpy(cases).split(step), strict=True):
                part.copy_(whole[rows])
        drawn = torch.tensor(np.broadcast_to(round_chances, len(images))[cases], dtype=torch.float32, device=device)
        return cls(spec, cases, held, labels[cases], drawn, stands_for)


def capacity(images: NDArray, device: torch.device) -> int:
    """How many of `images` the device can hold."""
    if device.type == "cpu":
        return len(images)
    # torch keeps what an earlier run has freed, and the driver counts that as taken.
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(GPU_FRACTION * free / images[0].nbytes)


def _thinned(labels: NDArray, n_held: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Only the largest groups lose cases, and as a rule that is just the unlabelled ones."""
    if n_held >= len(labels):
        return np.arange(len(labels)), np.ones(len(labels))
    groups = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len)
    stands_for = np.zeros(len(labels))
    for place, group in enumerate(groups):
        n_kept = int(np.clip(n_held // (len(groups) - place), 1, len(group)))
        stands_for[rng.choice(group, n_kept, replace=False)] = len(group) / n_kept
        n_held -= n_kept
    return np.flatnonzero(stands_for), stands_for[stands_for > 0]
