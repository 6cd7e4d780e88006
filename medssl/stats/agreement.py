"""How well readers agree, with intervals from a bootstrap of patients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.stats.estimate import interval
from medssl.stats.pool import sum_by
from medssl.stats.selection.significance import patient_blocks, resample_counts

N_RESAMPLES = 1000
# A bootstrap of fewer patients gives intervals that are far too narrow.
MIN_PATIENTS = 15


@dataclass(frozen=True)
class Agreement:
    """How well readers agree. Each figure is (estimate, low, high), and NaN where the answers cannot give it.

    Attributes:
        alpha: Krippendorff's α for nominal answers.
        ordinal_alpha: The same where the answers are in order, so that a near miss counts for less.
        pairs: How many pairs of readers gave each two answers to one case, shape (K, K).
        with_rest: For each reader, the fraction of the other readers' answers that matched, shape (n_readers, 3).
        n_shared: For each reader, the cases that someone else answered too.
    """

    n_cases: int
    alpha: NDArray
    ordinal_alpha: NDArray
    pairs: NDArray
    with_rest: NDArray
    n_shared: NDArray


def measure_agreement(answers: NDArray, patients: NDArray, n_answers: int) -> Agreement | None:
    """Return Krippendorff's α and each reader's agreement, or None if no case has two answers.

    Args:
        answers: Shape (n_cases, n_readers), numbered from 0, with -1 where a reader gave none.
    """
    shared = (answers >= 0).sum(axis=1) > 1
    if not shared.any():
        return None
    answers = answers[shared]
    patients = patients[shared]
    given = answers >= 0
    votes = np.stack([(answers == k).sum(axis=1) for k in range(n_answers)], axis=1)
    n_others = given.sum(axis=1, keepdims=True) - 1
    totals = _resampler(patients)
    ordered_pairs = votes[:, :, None] * (votes[:, None] - np.eye(n_answers, dtype=int))
    coincidences = totals(ordered_pairs / n_others[..., None])
    margins = coincidences.sum(axis=2)
    by_chance = margins[:, :, None] * margins[:, None] / (margins.sum(axis=1) - 1)[:, None, None]
    ranks = margins.cumsum(axis=1) - margins / 2
    matches = (np.take_along_axis(votes, answers.clip(0), axis=1) - 1) * given
    with np.errstate(invalid="ignore", divide="ignore"):
        nominal, ordinal = (
            _summary(1 - (coincidences * apart).sum(axis=(1, 2)) / (by_chance * apart).sum(axis=(1, 2)), patients)
            for apart in (1 - np.eye(n_answers), (ranks[:, :, None] - ranks[:, None]) ** 2)
        )
        with_rest = totals(matches) / totals(n_others * given)
    by_reader = np.array([_summary(rate, patients[own]) for rate, own in zip(with_rest.T, given.T, strict=True)])
    pairs = ordered_pairs.sum(axis=0) // (1 + np.eye(n_answers, dtype=int))
    return Agreement(len(answers), nominal, ordinal, pairs, by_reader, given.sum(axis=0))


def nominal_alpha(cases: NDArray, values: NDArray, patients: NDArray) -> NDArray:
    """Return Krippendorff's α of answers that are either the same or not, as (estimate, low, high).

    Args:
        cases: The case of each value, numbered from 0. Every case has two values or more.
        patients: Shape (n_cases,).
    """
    kinds, numbers = np.unique(values, return_inverse=True)
    votes = np.bincount(cases * len(kinds) + numbers, minlength=len(patients) * len(kinds)).reshape(len(patients), -1)
    return _alpha(votes, lambda sums: sums.sum(axis=1) ** 2 - (sums**2).sum(axis=1), votes.sum(axis=1), patients)


def interval_alpha(cases: NDArray, values: NDArray, patients: NDArray) -> NDArray:
    """Return Krippendorff's α of measurements, where a miss counts by its square. It is called as `nominal_alpha` is.

    >>> interval_alpha(np.array([0, 0, 1, 1]), np.array([4.0, 5.0, 9.0, 9.0]), np.arange(2)).round(2).tolist()
    [0.96, nan, nan]
    """
    # α ignores the unit and the origin, and these keep the squares from overflowing or cancelling.
    scaled = values / (np.abs(values).max() or 1)
    centred = scaled - np.median(scaled)
    moments = np.stack([np.bincount(cases, centred**power) for power in range(3)], axis=1)
    return _alpha(moments, lambda sums: sums[:, 0] * sums[:, 2] - sums[:, 1] ** 2, moments[:, 0], patients)


def _alpha(sums: NDArray, spread: Callable[[NDArray], NDArray], sizes: NDArray, patients: NDArray) -> NDArray:
    """Return α, which compares the distances between one case's values with those between any two values.

    Args:
        sums: What `spread` needs of each case's values. It adds up over cases.
        spread: Gives the total distance between every two values, for each row of sums.
        sizes: How many values each case has.
    """
    totals = _resampler(patients)
    within = totals(spread(sums) / (sizes - 1))
    by_chance = spread(totals(sums)) / (totals(sizes) - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return _summary(1 - within / by_chance, patients)


def _resampler(patients: NDArray) -> Callable[[NDArray], NDArray]:
    """Return a function that sums values over the cases, and then over each resample of their patients."""
    rng = np.random.default_rng(0)
    blocks = patient_blocks(patients, rng)
    times = resample_counts(blocks.max() + 1, N_RESAMPLES, rng)
    return lambda values: (times @ sum_by(blocks, values.reshape(len(values), -1))).reshape(-1, *values.shape[1:])


def _summary(values: NDArray, patients: NDArray) -> NDArray:
    """Return (estimate, low, high), where the first of `values` is the estimate and the rest are resamples.

    Resamples that never vary give no interval, not a narrow one.
    """
    draws = values[np.isfinite(values)]
    if not np.isfinite(values[0]) or len(np.unique(patients)) < MIN_PATIENTS or np.ptp(draws) < 1e-12:
        return np.array([values[0], np.nan, np.nan])
    return np.r_[values[0], interval(draws, values[0])]
