"""A simulated reader who avoids only the indeterminate nodules must not seem to prefer malignant to benign."""

import argparse
from pathlib import Path

from medssl.workflows.benchmark.datasets import load_dataset
from support.simulation.indeterminate import CLASSES, read_and_fit


def main() -> None:
    """Print the ratios that ten draws give."""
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
