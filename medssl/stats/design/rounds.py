"""Planning a round, and drawing its cases."""

from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np
import scipy
from numpy.typing import NDArray

Kind = Literal["audit", "learning", "follow-up"]
# In a learning round, every case keeps at least this fraction of the chance that an audit would give it.
UNIFORM_FLOOR = 0.3
WIDTH_IN_ERRORS = 4.0


def draw_chances(kind: Kind, predictions: NDArray, frozen: NDArray, n_reads: int) -> NDArray:
    """Return each case's chance of being drawn. Over the `frozen` cases they add up to `n_reads`.

    >>> draw_chances("learning", np.array([[0.5, 0.5], [1, 0], [1, 0]]), np.ones(3, bool), 1).round(2).tolist()
    [0.8, 0.1, 0.1]
    """
    if kind != "learning" or n_reads >= frozen.sum():
        return np.full(len(frozen), min(n_reads / frozen.sum(), 1.0))
    doubt = 1 - predictions.max(axis=1).astype(float) + 1e-9
    sizes = UNIFORM_FLOOR + (1 - UNIFORM_FLOOR) * doubt / doubt[frozen].mean()
    scale = scipy.optimize.brentq(lambda s: np.minimum(s * sizes[frozen], 1).sum() - n_reads, 0, 2 / UNIFORM_FLOOR)
    return np.minimum(scale * sizes, 1)


def draw(chances: NDArray, predictions: NDArray, frozen: NDArray, rng: np.random.Generator) -> NDArray:
    """Return the drawn cases in random order, so that any first part of them is a random sample too.

    This is Deville and Tillé's pivotal method, on the cases in order of their predictions. Each keeps exactly
    its chance, and the sample spreads evenly over the predictions, which cancels most of any miscalibration.
    """
    cases = rng.permutation(np.flatnonzero(frozen))
    cases = cases[np.lexsort((predictions[cases].max(axis=1), predictions[cases].argmax(axis=1)))]
    drawn = []
    holder = -1
    held = 0.0
    uniforms = rng.random(len(cases)).tolist()
    for case, chance, luck in zip(cases.tolist(), chances[cases].tolist(), uniforms, strict=True):
        held += chance
        if held < 1:
            holder = case if luck * held <= chance else holder
            continue
        held -= 1
        winner, holder = (holder, case) if luck * (1 - held) < 1 - chance else (case, holder)
        drawn.append(winner)
    # Rounding can leave the last draw a hair short of certain.
    return rng.permutation(drawn + [holder] * (held > 0.5))


def regrouped(predictions: NDArray, old: Sequence[Collection[str]], new: Sequence[Collection[str]]) -> NDArray:
    """Return frozen predictions for other classes than they were made for. The last column is no class, and stays.

    A merged class's chance is divided equally among its members, and a class that did not exist gets 1 / K. No
    answer goes into that, so the round's estimate stays unbiased. Rows may no longer add up to one.

    Args:
        old: For each column but the last, the project's classes that it holds.
        new: The same for the columns that are returned.

    >>> regrouped(np.array([[0.6, 0.3, 0.1]]), ["123", "45"], ["12", "345"]).round(2).tolist()
    [[0.4, 0.5, 0.1]]
    """
    fractions = np.array([[len({*before} & {*after}) / len(before) for after in new] for before in old])
    real = predictions[:, :-1] @ fractions + ~fractions.any(axis=0) / len(new)
    return np.column_stack([real, predictions[:, -1]])


def expected_widths(predictions: NDArray, n_real_cases: float, n_real_classes: int, earlier: float | None) -> NDArray:
    """Return the widest prevalence's interval that an audit should give, for each number of reads.

    Args:
        predictions: Of the unlabelled cases.
        earlier: The width that earlier rounds gave, if they speak for the same cases.
    """
    n = len(predictions)
    spread = (predictions * (1 - predictions)).mean(axis=0, dtype=float)[:n_real_classes].max()
    reads = np.arange(n + 1)
    precision = reads / (WIDTH_IN_ERRORS**2 * spread * n * (n - reads) / n_real_cases**2 + 1e-12)
    return np.minimum((precision + (earlier**-2 if earlier else 1e-9)) ** -0.5, 1)
