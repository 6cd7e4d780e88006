"""How far two groups of cases differ, in a unit that does not grow with their number as a p-value's evidence does."""

import math

from numpy.typing import NDArray


def standardised_difference(first: NDArray, second: NDArray) -> float | None:
    """Return the difference of the means over the root of the mean variance, or None where that is not defined.

    Booleans have the variance p (1 − p), as is usual for two proportions.

    >>> import numpy as np
    >>> standardised_difference(np.array([2.0, 4, 6]), np.array([1.0, 3, 5]))
    0.5
    >>> round(standardised_difference(np.arange(10) < 5, np.arange(10) < 1), 3)
    0.97
    """
    if min(len(first), len(second)) < 2:
        return None
    ddof = int(first.dtype != bool)
    spread = math.sqrt((first.var(ddof=ddof) + second.var(ddof=ddof)) / 2)
    # Rounding leaves a constant column a variance of almost nothing.
    if not math.isfinite(spread) or spread <= 1e-12 * abs(first.mean()):
        return None
    return float((first.mean() - second.mean()) / spread)
