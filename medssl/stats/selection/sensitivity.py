"""How a class's prevalence depends on the one thing that the labels cannot show.

That is the odds ratio of the class, labelled against unlabelled, among cases that look alike (Kosinski and Barnhart,
Biometrics 2003). At 1, only looks mattered.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.calibration import tilted
from medssl.stats.completion import hidden_offsets
from medssl.stats.pool import Pool

LOG_ODDS_RATIOS = np.linspace(-12, 12, 121)
# The curve is drawn through at most this many of the unlabelled cases, spread evenly over their probabilities.
MAX_CASES = 1000


@dataclass(frozen=True)
class Curve:
    """One class's prevalence at each of LOG_ODDS_RATIOS. It falls as they rise."""

    prevalence: NDArray

    @classmethod
    def of(cls, k: int, probabilities: NDArray, pool: Pool) -> "Curve":
        """Return the curve of class `k` on which the unlabelled cases have `probabilities` at an odds ratio of 1."""
        unlabelled = probabilities[~pool.labelled]
        places = np.linspace(0, len(unlabelled), min(len(unlabelled), MAX_CASES), endpoint=False)
        spread = unlabelled[unlabelled[:, k].argsort()[(places + len(unlabelled) / len(places) / 2).astype(int)]]
        offsets = -LOG_ODDS_RATIOS[:, None, None] * np.eye(pool.n_classes)[k]
        counts = pool.counts + pool.n_unlabelled * tilted(spread, offsets).mean(axis=1)
        return cls(pool.among_real(counts)[:, k])

    def at(self, log_odds_ratios: NDArray | float) -> NDArray:
        """Return the prevalence at each of these log odds ratios."""
        return np.asarray(np.interp(log_odds_ratios, LOG_ODDS_RATIOS, self.prevalence))

    def log_odds_ratio_for(self, prevalence: NDArray | float) -> NDArray:
        """Return the log odds ratio that gives this prevalence, or the end of the curve that comes nearest."""
        return np.asarray(np.interp(prevalence, self.prevalence[::-1], LOG_ODDS_RATIOS[::-1]))


def curves(probabilities: NDArray, prevalence: NDArray, pool: Pool) -> list[Curve]:
    """Return a curve for each real class. At an odds ratio of 1, they all give `prevalence`."""
    matched = tilted(probabilities, hidden_offsets(prevalence, probabilities, pool))
    return [Curve.of(k, matched, pool) for k in range(pool.n_real_classes)]


def worst_case_bounds(pool: Pool) -> NDArray:
    """Return each real class's prevalence if none and if all of the unlabelled cases were of it (Manski's bounds).

    >>> worst_case_bounds(Pool.of([0, 1, 1, -1], None, 2)).tolist()
    [[0.25, 0.5], [0.5, 0.75]]
    """
    counts = pool.counts[: pool.n_real_classes]
    return np.column_stack([counts, counts + pool.n_unlabelled]) / (counts.sum() + pool.n_unlabelled)
