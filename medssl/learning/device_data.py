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
    """The cases that are held on the device. Each array has a row for every one of them.

    Attributes:
        cases: Their rows in the pool.
        sampling_weights: How many of the pool's cases each represents. It is 1 where the whole pool fits.
        features: The segmenter's, where the network uses them.
    """

    spec: NetworkSpec
    cases: NDArray
    images: Tensor
    labels: NDArray
    round_chances: Tensor
    sampling_weights: NDArray
    features: Tensor | None = None

    @classmethod
    def load(
        cls,
        images: NDArray,
        labels: NDArray,
        spec: NetworkSpec,
        device: torch.device,
        rng: np.random.Generator,
        round_chances: NDArray | float = 0.0,
        features: NDArray | None = None,
    ) -> "DeviceData":
        """Load the whole pool or, if it is too large, a random part whose weighted risk is unbiased."""
        cases, sampling_weights = _thinned(labels, capacity(images, device), rng)
        whole = torch.from_numpy(images)
        if len(cases) == len(images):
            held = whole.to(device)
        else:
            # In pieces, so that the host needs no second copy.
            held = whole.new_empty((len(cases), *images.shape[1:]), device=device)
            step = BYTES_PER_COPY // images[0].nbytes + 1
            for part, rows in zip(held.split(step), torch.from_numpy(cases).split(step), strict=True):
                part.copy_(whole[rows])
        chances = torch.tensor(np.broadcast_to(round_chances, len(images))[cases], dtype=torch.float32, device=device)
        held_features = None if features is None else torch.tensor(features[cases], device=device)
        return cls(spec, cases, held, labels[cases], chances, sampling_weights, held_features)


def capacity(images: NDArray, device: torch.device) -> int:
    """Return how many of `images` the device can hold."""
    if device.type == "cpu":
        return len(images)
    # torch keeps what an earlier run has freed, and the driver counts that as taken.
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(GPU_FRACTION * free / images[0].nbytes)


def _thinned(labels: NDArray, n_held: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Return the rows to keep and their sampling weights. Only the largest groups lose cases.

    As a rule, that is just the unlabelled ones.
    """
    if n_held >= len(labels):
        return np.arange(len(labels)), np.ones(len(labels))
    groups = sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len)
    sampling_weights = np.zeros(len(labels))
    for place, group in enumerate(groups):
        n_kept = int(np.clip(n_held // (len(groups) - place), 1, len(group)))
        sampling_weights[rng.choice(group, n_kept, replace=False)] = len(group) / n_kept
        n_held -= n_kept
    return np.flatnonzero(sampling_weights), sampling_weights[sampling_weights > 0]
