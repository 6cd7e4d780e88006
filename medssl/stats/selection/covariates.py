"""What is known of every case besides its score: how its image looks, and what was recorded about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray


@dataclass(frozen=True)
class Covariate:
    """One number for each case.

    Attributes:
        column: The metadata column that it comes from, or None if it was measured in the image.
        is_indicator: It is 1 where that column has the value that `name` gives, and 0 elsewhere.
    """

    name: str
    values: NDArray
    column: str | None = None
    is_indicator: bool = False


@dataclass(frozen=True)
class Covariates:
    """A pool's covariates.

    Attributes:
        imports: The number of the import that brought each case, where that is known.
    """

    n_cases: int
    members: Sequence[Covariate] = ()
    imports: NDArray | None = field(default=None, repr=False)

    @classmethod
    def of(cls, matrix: NDArray) -> "Covariates":
        """Return a covariate for each column of `matrix`, shape (n_cases, n_covariates)."""
        return cls(len(matrix), [Covariate(f"feature {j}", column) for j, column in enumerate(matrix.T)])

    def with_measured(self, measured: Mapping[str, NDArray]) -> "Covariates":
        """Return these covariates after those that were measured in the images."""
        return replace(self, members=[*(Covariate(*item) for item in measured.items()), *self.members])

    def measured(self) -> "Covariates":
        """Return the covariates that were measured in the images."""
        return replace(self, members=[each for each in self.members if each.column is None])

    def from_columns(self, columns: Sequence[str]) -> "Covariates":
        """Return the covariates that come from the named metadata columns."""
        return replace(self, members=[each for each in self.members if each.column in columns])

    @cached_property
    def matrix(self) -> NDArray:
        """Return the values, shape (n_cases, n_covariates)."""
        return np.reshape([each.values for each in self.members], (len(self.members), self.n_cases)).T

    @cached_property
    def scores(self) -> NDArray:
        """Return the normal scores of `matrix`, on which no unit, skew or outlier has any effect."""
        return normal_scores(self.matrix)


def normal_scores(values: NDArray) -> NDArray:
    """Replace each column's values by the standard normal quantiles of their ranks.

    >>> normal_scores(np.array([[3.0], [1000.0], [2.0]])).round(2).ravel().tolist()
    [0.0, 0.67, -0.67]
    """
    if not values.size:
        return values
    return scipy.special.ndtri(scipy.stats.rankdata(values, axis=0) / (len(values) + 1))
