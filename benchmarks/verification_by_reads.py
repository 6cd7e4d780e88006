"""Measure what the reads add to a run on outcomes, in simulated pools where ratings decide what is verified.

python -m benchmarks.verification_by_reads
"""

import numpy as np

from support.simulation.verification_by_reads import trial

N_POOLS = 100


def main() -> None:
    """Print each estimate's mean error, its coverage and its width."""
    for unread in (0.0, 0.3):
        trials = [trial(seed, unread=unread) for seed in range(N_POOLS)]
        truth = np.array([each.truth for each in trials])
        for name in ("with_reads", "without"):
            mechanisms = [getattr(each, name) for each in trials]
            for kind, estimates in (("primary", mechanisms), ("by looks", [m.by_appearance for m in mechanisms])):
                errors = np.array([each.prevalence[1] for each in estimates]) - truth
                low, high = np.array([each.prevalence_interval[1] for each in estimates]).T
                print(
                    f"{unread:.0%} unread, {name}, {kind}: bias {errors.mean():+.3f}, error {abs(errors).mean():.3f}, "
                    f"holds {((low <= truth) & (truth <= high)).mean():.0%}, width {(high - low).mean():.3f}"
                )


if __name__ == "__main__":
    main()
