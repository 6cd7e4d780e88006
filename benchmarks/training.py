"""Training speed beside MONAI's transforms in a DataLoader, and a warm default run. It uses a GPU if there is one.

It needs only torch, MONAI, safetensors, NumPy, SciPy and scikit-learn. Without a file, the CT is made up.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax

from medssl.learning.crossfit import cross_fit
from medssl.learning.devices.choice import choose_device
from medssl.learning.devices.diagnosis import rates_line
from medssl.learning.devices.rates import SHAPES, made_up_pool
from medssl.learning.settings import RunSettings
from medssl.stats.metrics import scores
from medssl.stats.pool import Pool

N_CASES = 900
SECONDS = 4


def load(path: Path | None) -> list[tuple[NDArray, Pool]]:
    """Return the images and the pool of the file, or else made-up ones in 2D and in 3D."""
    if not path:
        return [made_up_pool(N_CASES, dims) for dims in SHAPES]
    with np.load(path) as file:
        return [(file["images"][:, None].astype(np.int16), Pool.of(file["y"], None, file["y"].max() + 1))]


def default_run(images: NDArray, pool: Pool) -> tuple[float, NDArray]:
    """Return the seconds that a default run takes, measuring included, and its out-of-fold logits."""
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
    arrays = parser.parse_args().arrays
    choice = choose_device("auto")
    print(f"{choice.name}, torch {torch.__version__}. {choice.note}")
    for images, pool in load(arrays):
        name = f"{images.ndim - 2}D"
        cold, first = default_run(images, pool)
        print(rates_line(images, pool, choice.device, seconds=SECONDS))
        warm, second = default_run(images, pool)
        print(f"{name} default run: first {cold:.1f} s, warm {warm:.1f} s, AUC {auc(second, pool):.3f}")
        print(f"{name} largest change in a logit between the two runs: {np.abs(second - first).max():.2g}")
        if choice.graphs:
            with patch("medssl.learning.stages.choose_device", return_value=replace(choice, graphs=False)):
                seconds, eager = default_run(images, pool)
            print(f"{name} without graphs: {seconds:.1f} s, AUC {auc(eager, pool):.3f}")


if __name__ == "__main__":
    main()
