"""Training speed beside MONAI's transforms in a DataLoader, and a warm default run. It uses a GPU if there is one.

It needs only torch, MONAI, NumPy, SciPy and scikit-learn. Without a file, the CT is made up.
"""

import argparse
import os
import time
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from monai import transforms
from monai.data import DataLoader, Dataset
from numpy.typing import NDArray
from scipy.special import softmax

from medssl.learning.crossfit import cross_fit
from medssl.learning.loop import choose_device, train_folds
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import Risk
from medssl.learning.settings import RunSettings
from medssl.learning.stages import StageTrainer
from medssl.stats.metrics import scores
from medssl.stats.pool import Pool

N_CASES = 900
BATCH = 48


def ours(images: NDArray, pool: Pool, network: str, steps: int) -> float:
    """Return images a second over five folds' supervised steps, from the first report, when graphs are captured."""
    settings = RunSettings(method="supervised", network=network, steps=steps)
    stage = StageTrainer(images, pool, settings, hounsfield=True, on_progress=lambda *_: None)
    trainers = stage.fold_trainers(Risk(settings, np.ones(pool.n_classes)))
    marks = []
    train_folds(trainers, lambda losses: marks.append((len(losses), time.perf_counter())))
    return (marks[-1][0] - marks[0][0]) * len(trainers) * BATCH / (marks[-1][1] - marks[0][1])


def peer(images: NDArray, steps: int, n_workers: int) -> float:
    """Return images a second for the same small network, fed like augmentations one image at a time."""
    device = choose_device("auto")
    spec = NetworkSpec.of(images, "cnn", n_classes=2, hounsfield=True)
    dims = spec.dims
    network = spec.build().to(device)
    augment = transforms.Compose(
        [
            transforms.RandAffine(
                prob=1,
                rotate_range=[np.pi] * (1 if dims == 2 else 3),
                scale_range=[0.08] * dims,
                translate_range=[1] * dims,
                spatial_size=spec.points().shape[:-1],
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
    optimiser = torch.optim.AdamW(network.parameters())
    labels = torch.arange(BATCH, device=device) % 2
    for step, batch in enumerate(islice(chain.from_iterable(repeat(loader)), steps + 10)):
        if step == 10:
            started = time.perf_counter()
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(batch.to(device)), labels)
        loss.backward()
        optimiser.step()
    loss.item()
    return steps * BATCH / (time.perf_counter() - started)


def load(path: Path | None, rng: np.random.Generator) -> list[tuple[NDArray, NDArray]]:
    """Return (images, y) in 2D and 3D, or those of the file. The made-up classes differ in central density."""
    if path:
        with np.load(path) as file:
            return [(file["images"][:, None].astype(np.int16), file["y"])]
    truth = rng.random(N_CASES) < 0.32
    pools = []
    y = np.where(rng.random(N_CASES) < np.where(truth, 0.5, 0.1), truth, -1)
    for shape in ((64, 64), (40, 40, 40)):
        images = rng.integers(-1000, -400, (N_CASES, 1, *shape), np.int16)
        middle: tuple = (slice(None), 0, *[slice(side * 3 // 8, side * 5 // 8) for side in shape])
        images[middle] += rng.normal(300 + 200 * truth, 100).astype(np.int16).reshape(-1, *[1] * len(shape))
        pools.append((images, y))
    return pools


def default_run(images: NDArray, pool: Pool) -> tuple[float, NDArray]:
    """Return the seconds that a default run takes, and its out-of-fold logits."""
    started = time.perf_counter()
    fit = cross_fit(images, pool, RunSettings(), classes=range(pool.n_classes), hounsfield=True)
    return time.perf_counter() - started, fit.published.logits


def auc(logits: NDArray, pool: Pool) -> float:
    """Return the AUC on the labelled cases."""
    seen = pool.labelled
    return float(scores(softmax(logits[seen], axis=1), pool.one_hot[None, seen])["auc"][0])


def main() -> None:
    """Print the speeds on this machine."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arrays", type=Path, nargs="?", help="An .npz with `images` from medssl.ct_grids, and `y`.")
    on_gpu = torch.cuda.is_available()
    print(torch.cuda.get_device_name() if on_gpu else f"{os.cpu_count()} CPU cores", "torch", torch.__version__)
    for images, y in load(parser.parse_args().arrays, np.random.default_rng(0)):
        pool = Pool.of(y, None, y.max() + 1)
        name = f"{images.ndim - 2}D"
        cold, first = default_run(images, pool)
        speeds = {network: ours(images, pool, network, 1000 if on_gpu else 40) for network in ("rays", "cnn")}
        speeds["MONAI DataLoader, cnn"] = max(peer(images, 40, n) for n in (0, min(os.cpu_count() or 1, 8)))
        print(f"{name} images/s:", *(f"{network} {speed:,.0f};" for network, speed in speeds.items()))
        warm, second = default_run(images, pool)
        print(f"{name} default run: first {cold:.1f} s, warm {warm:.1f} s, AUC {auc(second, pool):.3f}")
        print(f"{name} largest change in a logit between the two runs: {np.abs(second - first).max():.2g}")
        if on_gpu:
            with patch("medssl.learning.stages.train_folds", partial(train_folds, graphs=False)):
                seconds, eager = default_run(images, pool)
            print(f"{name} without graphs: {seconds:.1f} s, AUC {auc(eager, pool):.3f}")


if __name__ == "__main__":
    main()
