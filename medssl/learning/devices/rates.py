"""How many images a device trains on in a second, and how many MONAI's transforms in a DataLoader would feed it."""

import os
import time
from contextlib import suppress

import numpy as np
import torch
from monai import transforms
from monai.data import DataLoader, Dataset
from numpy.typing import NDArray
from torch.utils.data import RandomSampler

from medssl.learning.loop import train_folds
from medssl.learning.measurement.features import features_of
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import Risk
from medssl.learning.settings import MAX_STEPS, RunSettings
from medssl.learning.stages import StageTrainer
from medssl.stats.pool import UNLABELLED, Pool

BATCH = 48
MAX_LOADER_WORKERS = 8
SHAPES = {2: (64, 64), 3: (40, 40, 40)}


class _TimeIsUpError(Exception):
    """Ends a timed piece of training."""


def made_up_pool(n_cases: int, dims: int) -> tuple[NDArray, Pool]:
    """Return CT grids of noise, whose classes differ in their central density, and labels that favour class 1."""
    rng = np.random.default_rng(0)
    truth = rng.random(n_cases) < 0.32
    labels = np.where(rng.random(n_cases) < np.where(truth, 0.5, 0.1), truth, UNLABELLED)
    images = rng.integers(-1000, -400, (n_cases, 1, *SHAPES[dims]), np.int16)
    middle: tuple = (slice(None), 0, *[slice(side * 3 // 8, side * 5 // 8) for side in SHAPES[dims]])
    images[middle] += rng.normal(300 + 200 * truth, 100).astype(np.int16).reshape(-1, *[1] * dims)
    return images, Pool.of(labels, None, 2)


def measuring_rate(images: NDArray, device: torch.device) -> float:
    """Return how many grids a second the segmenter outlines, once it is warm."""
    features_of(images[:16], device)
    started = time.perf_counter()
    features_of(images, device)
    return len(images) / (time.perf_counter() - started)


def step_rate(images: NDArray, pool: Pool, network: str, device: str, *, seconds: float) -> float:
    """Return images a second over five folds' supervised steps. The clock starts once any graphs are captured."""
    settings = RunSettings(method="supervised", network=network, steps=MAX_STEPS, device=device)
    stage = StageTrainer(images, pool, settings, hounsfield=True, on_progress=lambda *_: None)
    trainers = stage.fold_trainers(Risk(settings, np.ones(pool.n_classes)))
    steps: list[int] = []
    times: list[float] = []

    def note(losses: NDArray) -> None:
        steps.append(len(losses))
        times.append(time.perf_counter())
        if times[-1] - times[0] > seconds:
            raise _TimeIsUpError

    with suppress(_TimeIsUpError):
        # Ten steps of a CPU can take longer than the whole timing.
        train_folds(trainers, note, graphs=stage.choice.graphs, stride=4 if trainers[0].device.type == "cpu" else None)
    return (steps[-1] - steps[0]) * len(trainers) * BATCH / (times[-1] - times[0])


def loader_rate(images: NDArray, device: torch.device, *, seconds: float) -> float:
    """Return images a second for `cnn`, fed like augmentations by MONAI, with the better of no workers and many."""
    counts = (0, min(os.cpu_count() or 1, MAX_LOADER_WORKERS))
    return max(_loader_rate(images, device, n_workers, seconds) for n_workers in counts)


def _loader_rate(images: NDArray, device: torch.device, n_workers: int, seconds: float) -> float:
    spec = NetworkSpec.of(images, "cnn", n_classes=2, hounsfield=True)
    network = spec.build_seeded(0).to(device)
    data = Dataset(list(spec.scaled(torch.from_numpy(images))), _augmentation(spec))
    # One long epoch, so that the workers never stand idle between two.
    sampler = RandomSampler(data, replacement=True, num_samples=BATCH * MAX_STEPS)
    batches = iter(DataLoader(data, n_workers, batch_size=BATCH, sampler=sampler))
    optimiser = torch.optim.AdamW(network.parameters())
    labels = torch.arange(BATCH, device=device) % 2

    def step() -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(next(batches).to(device)), labels).backward()
        optimiser.step()

    # These use up the batches that the workers made ahead while the first step was slow.
    for _ in range(2 + 2 * n_workers):
        step()
    n_steps = 0
    started = time.perf_counter()
    while time.perf_counter() - started < seconds:
        step()
        n_steps += 1
    # Reading a value waits for the device.
    labels[0].item()
    return n_steps * BATCH / (time.perf_counter() - started)


def _augmentation(spec: NetworkSpec) -> transforms.Compose:
    """Return the nearest that MONAI's transforms come to the weak augmentation."""
    return transforms.Compose(
        [
            transforms.RandAffine(
                prob=1,
                rotate_range=[np.pi] * (1 if spec.dims == 2 else 3),
                scale_range=[0.08] * spec.dims,
                translate_range=[1] * spec.dims,
                spatial_size=spec.points().shape[:-1],
                cache_grid=True,
            ),
            transforms.RandFlip(0.5, 0),
            transforms.RandShiftIntensity(0.03, prob=1),
            transforms.RandGaussianNoise(1, std=0.02),
            transforms.ToTensor(track_meta=False),
        ]
    )
