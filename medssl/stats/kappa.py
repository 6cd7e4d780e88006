"""Cohen's κ, plain and weighted, with intervals from a jackknife of patients.

A department of 50 readers has 1,225 pairs, which is too many to bootstrap each time that a page is drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from medssl.stats.agreement import MIN_PATIENTS
from medssl.stats.selection.significance import patient_blocks

Weighting = Literal["quadratic", "linear", "plain"]
_POWERS: dict[Weighting, int] = {"quadratic": 2, "linear": 1, "plain": 0}


@dataclass(frozen=True)
class Kappa:
    """The agreement of two readings of the same cases.

    Attributes:
        by_weighting: Each κ as (estimate, low, high), with NaN where the answers cannot give a figure.
    """

    n_cases: int
    by_weighting: dict[Weighting, NDArray]


def pairwise_kappas(
    answers: NDArray, patients: NDArray, n_answers: int, weightings: Sequence[Weighting]
) -> dict[tuple[int, int], Kappa]:
    """Return κ for each two readers who share a case, by their columns, on the cases that they share.

    Args:
        answers: Shape (n_cases, n_readers), as places on the scale from 0, with -1 where a reader gave none.

    >>> found = pairwise_kappas(np.array([[0, 0], [1, 2], [2, 2]]), np.arange(3), 3, ["quadratic"])
    >>> found[0, 1].by_weighting["quadratic"].round(2).tolist()
    [0.8, nan, nan]
    """
    blocks = patient_blocks(patients, np.random.default_rng(0))
    found = {}
    for reader in range(answers.shape[1] - 1):
        own = np.flatnonzero(answers[:, reader] >= 0)
        later = answers[own, reader + 1 :]
        rows, others = np.nonzero(later >= 0)
        both = (answers[own, reader][rows], later[rows, others])
        for other, kappa in _kappas(others, both, blocks[own][rows], n_answers, weightings).items():
            found[reader, reader + 1 + other] = kappa
    return found


def repeat_kappas(
    readers: NDArray, answers: NDArray, patients: NDArray, n_answers: int, weightings: Sequence[Weighting]
) -> dict[int, Kappa]:
    """Return each reader's κ with themselves, by the reader's number.

    Args:
        answers: The first answer and the repeat, shape (n_repeats, 2). A row with a -1 is left out.
    """
    whole = (answers >= 0).all(axis=1)
    blocks = patient_blocks(patients, np.random.default_rng(0))
    return _kappas(readers[whole], (answers[whole, 0], answers[whole, 1]), blocks[whole], n_answers, weightings)


def _kappas(
    groups: NDArray, answers: tuple[NDArray, NDArray], blocks: NDArray, n_answers: int, weightings: Sequence[Weighting]
) -> dict[int, Kappa]:
    """Return κ within each group that has a row. Each array has a row for each case of each group."""
    if not len(groups):
        return {}
    shape = (groups.max() + 1, blocks.max() + 1)
    cells = groups * shape[1] + blocks
    n_cells = shape[0] * shape[1]
    first, second = (
        np.bincount(cells * n_answers + each, minlength=n_cells * n_answers).reshape(*shape, n_answers)
        for each in answers
    )
    sizes = np.bincount(cells, minlength=n_cells).reshape(shape)
    n_cases = _whole_and_left_out(sizes)
    first = _whole_and_left_out(first)
    second = _whole_and_left_out(second)
    steps = np.abs(np.subtract.outer(np.arange(n_answers), np.arange(n_answers)))
    steps_apart = np.abs(answers[0] - answers[1])
    figures = {}
    for weighting in weightings:
        penalties = np.r_[0.0, np.arange(1, n_answers) ** _POWERS[weighting]]
        observed = np.bincount(cells, penalties[steps_apart], n_cells).reshape(shape)
        by_chance = np.einsum("gbk,gbk->gb", first @ penalties[steps], second)
        with np.errstate(invalid="ignore", divide="ignore"):
            figures[weighting] = _jackknife(1 - _whole_and_left_out(observed) * n_cases / by_chance, sizes > 0)
    return {
        group: Kappa(int(n_cases[group, 0]), {weighting: each[group] for weighting, each in figures.items()})
        for group in np.flatnonzero(n_cases[:, 0]).tolist()
    }


def _whole_and_left_out(by_block: NDArray) -> NDArray:
    """Return, along the second axis, the total and then the total without each block."""
    total = by_block.sum(axis=1, keepdims=True, dtype=float)
    return np.concatenate([total, total - by_block], axis=1)


def _jackknife(kappas: NDArray, present: NDArray) -> NDArray:
    """Return (estimate, low, high) for each group. Values that never vary give no interval, not a narrow one.

    Args:
        kappas: Each group's κ, and then its κ without each block, shape (n_groups, 1 + n_blocks).
        present: Whether the group has a case in the block, shape (n_groups, n_blocks).
    """
    estimate = kappas[:, 0]
    n_blocks = present.sum(axis=1)
    shifts = np.where(present, kappas[:, 1:] - estimate[:, None], 0)
    variance = (n_blocks - 1) * ((shifts**2).sum(axis=1) / n_blocks - (shifts.sum(axis=1) / n_blocks) ** 2)
    # On Fisher's scale, which keeps the interval within ±1 and lets it reach further away from the nearer bound.
    margin = stdtrit(n_blocks - 1, 0.975) * np.sqrt(variance) / (1 - estimate**2)
    margin[(n_blocks < MIN_PATIENTS) | (variance < 1e-16)] = np.nan
    centre = np.arctanh(estimate)
    return np.column_stack([estimate, np.tanh(centre - margin), np.tanh(centre + margin)])
