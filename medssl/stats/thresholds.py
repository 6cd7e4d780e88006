"""What calling a class at some probability would do in the whole pool."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.stats.estimate import interval
from medssl.stats.selection_tests import patient_blocks

N_RESAMPLES = 2000
ROC_POINTS = 200


@dataclass(frozen=True)
class Scored:
    """The labelled cases: the probability of one class, whether each is of it, and how many cases it stands for."""

    probability: NDArray
    positive: NDArray
    weights: NDArray
    patients: NDArray

    def roc(self) -> NDArray:
        """(false positive rate, sensitivity, threshold) at up to ROC_POINTS thresholds, shape (n, 3)."""
        order = np.argsort(-self.probability)
        rates = [np.cumsum((self.weights * side)[order]) for side in (~self.positive, self.positive)]
        points = np.column_stack([*(each / each[-1] for each in rates), self.probability[order]])
        points = points[np.r_[np.diff(points[:, 2]) < 0, True]]
        return np.vstack([[0, 0, 1], points[np.unique(np.linspace(0, len(points) - 1, ROC_POINTS).astype(int))]])

    def at(self, threshold: float, share: tuple[float, float, float], *, seed: int = 0) -> dict[str, NDArray]:
        """Each figure as (estimate, low, high), from a Bayesian bootstrap of patients.

        Args:
            share: The class's share of the pool as (estimate, low, high). Predictive values inherit its doubt.
        """
        rng = np.random.default_rng(seed)
        blocks, cells = patient_blocks(self.patients, rng), 2 * self.positive + (self.probability >= threshold)
        table = np.bincount(4 * blocks + cells, self.weights, 4 * blocks.max() + 4).reshape(-1, 4)
        # Jeffreys's half a case in each cell, or a sample without one miss would claim certainty.
        one_case = np.repeat([self.weights[side].mean() for side in (~self.positive, self.positive)], 2)
        drawn = rng.exponential(size=(N_RESAMPLES, len(table))) @ table + one_case * rng.gamma(
            0.5, size=(N_RESAMPLES, 4)
        )
        passed, false_alarms, missed, found = np.vstack([table.sum(axis=0), drawn]).T
        sensitivity, specificity = found / (found + missed), passed / (passed + false_alarms)
        z = np.r_[0, rng.normal(size=N_RESAMPLES)] / scipy.special.ndtri(0.975)
        shares = np.clip(share[0] + z * np.where(z < 0, share[0] - share[1], share[2] - share[0]), 0, 1)
        hits, clear = shares * sensitivity, (1 - shares) * specificity
        called = hits + (1 - shares) * (1 - specificity)
        # With no case on one side of the threshold, its predictive value is undefined.
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = {
                "sensitivity": sensitivity,
                "specificity": specificity,
                "ppv": hits / called,
                "npv": clear / (clear + shares * (1 - sensitivity)),
            }
        return {name: np.r_[values[0], interval(values[1:], values[0])] for name, values in figures.items()}
