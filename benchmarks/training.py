"""Training speed beside MONAI's transforms in a DataLoader, and a warm default run. It uses a GPU if there is one.

It needs only torch, MONAI, NumPy, SciPy and scikit-learn. The CT is random, which does not change the work.
"""

import argparse
import os
import time
from itertools import chain, islice, repeat

import numpy as np
import torch
from monai import transforms
from monai.data import DataLoader, Dataset
from numpy.typing import NDArray

from medssl.learning.crossfit import cross_fit
from medssl.learning.loop import choose_device, train_folds
from medssl.learning.networks import Blueprint
from medssl.learning.objectives import Risk
from medssl.learning.settings import RunSettings
from medssl.learning.stages import StageTrainer
from medssl.stats.pool import Pool

N_CASES, BATCH = 900, 48


def ours(images: NDArray, pool: Pool, network: str, steps: int) -> float:
    """Images a second over five folds' supervised steps, after the first report, by when graphs are captured."""
    settings = RunSettings(method="supervised", network=network, steps=steps)
    stage = StageTrainer(images, pool, settings, hounsfield=True, on_progress=lambda *_: None)
    trainers, marks = stage.fold_trainers(Risk(settings, np.ones(2))), []
    train_folds(trainers, lambda losses: marks.append((len(losses), time.perf_counter())))
    return (marks[-1][0] - marks[0][0]) * len(trainers) * BATCH / (marks[-1][1] - marks[0][1])


def peer(images: NDArray, steps: int, n_workers: int) -> float:
    """The same small convolutional network, fed the same kinds of augmentation one image at a time."""
    device, blueprint = choose_device("auto"), Blueprint.of(images, "cnn", n_classes=2, hounsfield=True)
    dims, network = blueprint.dims, blueprint.build().to(device)
    augment = transforms.Compose(
        [
            transforms.RandAffine(
                prob=1,
                rotate_range=[np.pi] * (1 if dims == 2 else 3),
                scale_range=[0.08] * dims,
                translate_range=[1] * dims,
                spatial_size=blueprint.points().shape[:-1],
                cache_grid=True,
            ),
            transforms.RandFlip(0.5, 0),
            transforms.RandShiftIntensity(0.03, prob=1),
            transforms.RandGaussianNoise(1, std=0.02),
            transforms.ToTensor(track_meta=False),
        ]
    )
    data = Dataset(list(images.astype(np.float32) / 1000), augment)
    loader = DataLoader(data, n_workers, batch_size=BATCH, drop_last=True, persistent_workers=n_workers > 0)
    optimiser, labels = torch.optim.AdamW(network.parameters()), torch.arange(BATCH, device=device) % 2
    for step, batch in enumerate(islice(chain.from_iterable(repeat(loader)), steps + 10)):
        if step == 10:
            started = time.perf_counter()
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(batch.to(device)), labels)
        loss.backward()
        optimiser.step()
    loss.item()
    return steps * BATCH / (time.perf_counter() - started)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rng, on_gpu = np.random.default_rng(0), torch.cuda.is_available()
    pool = Pool.of(rng.choice([-1, 0, 1], N_CASES, p=[0.77, 0.07, 0.16]), None, 2)
    print(torch.cuda.get_device_name() if on_gpu else f"{os.cpu_count()} CPU cores", "torch", torch.__version__)
    for shape in ((64, 64), (40, 40, 40)):
        images = rng.integers(-1000, 200, (N_CASES, 1, *shape), np.int16)
        speeds = {name: ours(images, pool, name, 1000 if on_gpu else 40) for name in ("rays", "cnn")}
        speeds["MONAI DataLoader, cnn"] = max(peer(images, 40, n) for n in (0, min(os.cpu_count() or 1, 8)))
        print(f"{len(shape)}D images/s:", *(f"{name} {speed:,.0f};" for name, speed in speeds.items()), flush=True)
        for warmth in ("first", "warm"):
            started = time.perf_counter()
            cross_fit(images, pool, RunSettings(), classes=range(2), hounsfield=True)
            print(f"{len(shape)}D default run, {warmth}: {time.perf_counter() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main()
