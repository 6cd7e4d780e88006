"""How often the subgroups' intervals hold the truth, in simulated pools: `python -m benchmarks.subgroups`."""

import argparse

import numpy as np

from medssl.report.text_tables import markdown_table
from support.simulation.subgroups import SELECTIONS, is_covered, one_pool


def main() -> None:
    """Print a row for each way of choosing the labels. Each cell has a figure for each of the three subgroups."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=60)
    n_pools = parser.parse_args().pools
    rows = []
    for name, selection in SELECTIONS.items():
        results = np.array([one_pool(selection, seed, with_auc=True) for seed in range(n_pools)])
        covered = is_covered(results).mean(axis=0)
        truth, estimate, low, high = results[:, :, 0].mean(axis=0).T
        figures = (covered[:, 0], estimate - truth, high - low, covered[:, 1])
        rows.append([name, *(", ".join(f"{100 * value:.0f}" for value in each) for each in figures)])
    headings = ("Labels chosen", "Prevalence covered (%)", "Bias (points)", "Width (points)", "AUC covered (%)")
    print(markdown_table(headings, rows))


if __name__ == "__main__":
    main()
