"""The one training step. A CPU calls it, and a GPU records it once as a CUDA graph and replays that."""

import math
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning.augmentation import STRONG, WEAK, Strength, random_errors, random_intensity, random_sample
from medssl.learning.device_data import DeviceData
from medssl.learning.devices.precision import mixed_precision
from medssl.learning.measurement.features import TRAITS, centres_of
from medssl.learning.objectives import BatchLogits, Objective
from medssl.learning.optimiser import AdamW
from medssl.learning.schedule import Schedule
from medssl.learning.seeding import RandomSource
from medssl.stats.pool import UNLABELLED

WEIGHT_DECAY = 0.05
WARM_UP_FRACTION = 0.1
# φ has few parameters and far to go, so it learns faster than the network.
PHI_RATE_FACTOR = 20


class Sampler:
    """Draws batches from one fold's training cases, each row weighted by the fraction that it represents.

    Rarely labelled classes are drawn more often and weighted down to match. They carry the largest 1/φ, so
    this steadies the gradient without changing its mean.
    """

    def __init__(self, data: DeviceData, cases: NDArray, n_labelled: int, n_unlabelled: int) -> None:
        seen = data.labels[cases] != UNLABELLED
        self.n_labelled = n_labelled
        n_unlabelled = 0 if seen.all() else n_unlabelled
        cases = np.r_[cases[seen], cases[~seen]]
        labels = data.labels[cases]
        known = labels[: seen.sum()]
        chance = np.bincount(known)[known] ** -0.5
        chance = np.r_[chance / chance.sum(), np.full((~seen).sum(), 1 / max((~seen).sum(), 1))]
        rows = np.where(labels != UNLABELLED, n_labelled, max(n_unlabelled, 1))
        weights = data.sampling_weights[cases]
        on_device = partial(torch.tensor, device=data.images.device)
        self.cases = on_device(cases, dtype=torch.int64)
        self.labels = on_device(labels, dtype=torch.int64)
        self.weights = on_device(weights / (weights.sum() * chance * rows), dtype=torch.float32)
        # Labelled cases fill the line from 0 to 1 and the others from 1 to 2, so one search draws both.
        self.edges = on_device(chance.cumsum()[:-1], dtype=torch.float64)
        self.starts = on_device(np.repeat([0, 1], [n_labelled, n_unlabelled]), dtype=torch.float64)

    def draw(self, random: RandomSource) -> tuple[Tensor, Tensor, Tensor]:
        """Return the cases of one batch, labelled first, with their labels and weights."""
        chance = random.uniform(self.starts.shape, dtype=torch.float64)
        rows = torch.searchsorted(self.edges, self.starts + chance)
        return self.cases[rows], self.labels[rows], self.weights[rows]


class FoldTrainer:
    """One fold's network, loss and optimiser. Whatever changes between steps lives in a device tensor."""

    def __init__(
        self,
        network: nn.Module,
        objective: Objective,
        data: DeviceData,
        cases: NDArray,
        schedule: Schedule,
        random: RandomSource,
    ) -> None:
        device = self.device = data.images.device
        self.network = network.to(device).train()
        self.objective = objective.to(device)
        self.data = data
        self.sampler = Sampler(data, cases, schedule.n_labelled, schedule.n_unlabelled * objective.uses_unlabelled)
        self.random = random
        self.points = data.spec.points().to(device)
        progress = (torch.arange(schedule.steps, device=device) + 0.5) / schedule.steps
        shape = (progress / WARM_UP_FRACTION).clamp(max=1) * (1 + (math.pi * progress).cos()) / 2
        self.rates = schedule.learning_rate * shape[:, None] * torch.tensor([1, PHI_RATE_FACTOR], device=device)
        self.losses = torch.zeros(schedule.steps, device=device)
        self.clock = torch.zeros(1, dtype=torch.int64, device=device)
        self.optimisers = (
            AdamW(network.parameters(), weight_decay=WEIGHT_DECAY),
            AdamW(objective.parameters(), weight_decay=0.0),
        )

    def step(self) -> None:
        """Draw a batch, augment it and learn from it, without ever waiting for the device."""
        loss = self.loss()
        loss.backward()
        for optimiser, rate in zip(self.optimisers, self.rates[self.clock][0], strict=True):
            optimiser.step(rate)
        self.losses.index_copy_(0, self.clock, loss.detach()[None])
        self.clock += 1

    def loss(self) -> Tensor:
        """Return the loss of one new, augmented batch."""
        cases, labels, weights = self.sampler.draw(self.random)
        images = self.data.images.index_select(0, cases).float()
        strengths = (WEAK, STRONG) if self.objective.uses_strong_view else (WEAK,)
        views = [self._inputs(images, cases, strength) for strength in strengths]
        with mixed_precision(self.device):
            logits = self.network(*map(torch.cat, zip(*views, strict=True)))
        weak, *others = logits.float().chunk(len(strengths))
        strong = others[0] if others else None
        round_chances = self.data.round_chances.index_select(0, cases)
        return self.objective(BatchLogits(weak, strong, labels, weights, self.sampler.n_labelled, round_chances))

    def _inputs(self, images: Tensor, cases: Tensor, strength: Strength) -> tuple[Tensor, ...]:
        if self.data.features is None:
            return (self._view(images, strength, 0.0),)
        features = self.data.features.index_select(0, cases)
        view = self._view(images, strength, centres_of(features, self.data.spec.dims))
        errors = random_errors((len(cases), len(TRAITS)), strength, self.random)
        weight_of_rays = self.random.uniform((len(cases), 1)).round()
        return view, features, errors, weight_of_rays

    def _view(self, images: Tensor, strength: Strength, centres: Tensor | float) -> Tensor:
        values = random_sample(images, self.points, strength, self.random, centres)
        return random_intensity(self.data.spec.scaled(values), strength, self.random)
