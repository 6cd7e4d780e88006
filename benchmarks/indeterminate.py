"""A simulated reader who avoids only the indeterminate nodules must not seem to prefer malignant to benign."""

import argparse
from pathlib import Path

import numpy as np

from medssl import MNARClassifier
from medssl.stats.mechanism import Mechanism
from medssl.workflows.benchmark.datasets import Dataset, load_dataset

CLASSES, CHANCES = ["benign", "indeterminate", "malignant"], np.array([0.4, 0.08, 0.4])


def read_and_fit(data: Dataset, seed: int) -> Mechanism:
    truth = np.searchsorted(CLASSES, data.labels)
    labelled = np.random.default_rng(seed).random(len(truth)) < CHANCES[truth]
    return MNARClassifier().fit(data.images, np.where(labelled, truth, -1), data.patients).mechanism_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lidc2d", type=Path)
    data = load_dataset(parser.parse_args().lidc2d)
    for seed in range(10):
        found = read_and_fit(data, seed)
        ratios = (
            f"malignant / {CLASSES[k]} {found.ratio[2, k]:.2f} {found.ratio_interval[2, k].round(2)}" for k in (0, 1)
        )
        print(f"draw {seed}", *ratios, f"informative_p {found.informative_p:.4f}", found.basis, sep="  ", flush=True)


if __name__ == "__main__":
    main()
