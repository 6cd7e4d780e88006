"""The estimate from the random queue or from rounds, with the cases that they leave out counted from images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.stats.completion import PoolFit
from medssl.stats.design.samples import Sample, count_classes
from medssl.stats.estimate import Estimate
from medssl.stats.mechanism import Mechanism
from medssl.stats.moments import HiddenCounts, possible_counts
from medssl.stats.selection.imputation import with_worst_cases


@dataclass(frozen=True)
class Sampled:
    """A random sample's estimate, and how many cases it left to their images."""

    estimate: Estimate
    n_unsampled: int


def from_samples(
    samples: Sequence[Sample], mechanism: Mechanism, fit: PoolFit, rng: np.random.Generator, *, is_queue: bool
) -> Sampled | None:
    """Return the samples' estimate, or None if they have too few answers.

    Cases that they do not speak for are counted from their images, however they came to be left out.

    Args:
        is_queue: So are the skipped cases. A round must not rest on that, and lets its own be of any class.
    """
    pool = fit.pool
    if not samples or not (counted := count_classes(samples, pool, fit.memberships, rng)):
        return None
    imputed = counted.uncovered + is_queue * counted.unanswered
    bounded = (not is_queue) * counted.unanswered
    counts = counted.known + bounded @ fit.memberships
    scenarios = (counted.known + counted.errors)[None]
    if imputed.any():
        hidden = mechanism.imputer.count(imputed, rng)
        counts = counts + hidden.estimate
        scenarios = np.stack([_added(scenarios[0], each) for each in hidden.draws])
    counts, draws = (
        possible_counts(each, pool) - mechanism.evidence.pool.counts
        for each in (counts, with_worst_cases(scenarios, bounded.sum()))
    )
    estimate = mechanism.evidence.estimate(HiddenCounts(counts, draws), mechanism.calibration, rng)
    return Sampled(estimate, int((imputed > 0).sum()))


def _added(first: NDArray, second: NDArray) -> NDArray:
    """Add two sets of draws as if their errors were fully correlated. They may come from the same labels."""
    spreads = [float(np.linalg.norm(each.std(axis=0))) for each in (first, second)]
    centre = (first + second).mean(axis=0)
    return centre + (first + second - centre) * sum(spreads) / (math.hypot(*spreads) + 1e-12)


def with_predictions(queue: Sample, mechanism: Mechanism, fit: PoolFit) -> Sample:
    """Give the queue, which froze no predictions, the out-of-fold ones, calibrated to its own cases."""
    logits = mechanism.evidence.logits
    counts = fit.memberships[queue.drawn].sum(axis=0) + 0.5
    calibration = mechanism.uncorrected.shifted_to(counts / counts.sum(), logits[queue.drawn])
    return replace(queue, predictions=calibration.probabilities(logits))
