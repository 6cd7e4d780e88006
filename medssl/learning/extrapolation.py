"""Which new cases look like none of those that a run had labels for."""

from numpy.typing import NDArray

from medssl.learning.measurement.features import diameters_of, features_of
from medssl.stats.selection.regions import Support


def is_extrapolated(support: Support, grids: NDArray, features: NDArray | None = None) -> NDArray:
    """Mark the grids that the support lacks.

    Args:
        features: The grids', if they are at hand. Otherwise they are found if the support goes by nodules' sizes.
    """
    if support.sizes_mm is None:
        return support.lacks(grids, None)
    return support.lacks(grids, diameters_of(features_of(grids) if features is None else features))
