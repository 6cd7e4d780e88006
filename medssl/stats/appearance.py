"""Plain descriptions of how a case looks, for the test of self-masked selection and the labelling rates."""

import numpy as np
from numpy.typing import NDArray

DENSE_HU, LUNG_HU = -400, -850
# Half-widths, as fractions of the field: about 2 mm and 8 mm on a CT grid.
CENTRE, NEIGHBOURHOOD = 0.04, 0.17


def appearance(images: NDArray, *, hounsfield: bool) -> NDArray:
    """Central intensity, peak, dense fraction and texture, shape (n_cases, 4).

    Args:
        images: Shape (n_cases, channels, *space), with the finding in the middle.
    """
    centre, around = _middle(images, CENTRE), _middle(images, NEIGHBOURHOOD)
    dense = DENSE_HU if hounsfield else around.mean()
    space = tuple(range(1, around.ndim))
    texture = np.abs(np.diff(around, axis=-1)).mean(axis=space)
    return np.column_stack([centre.mean(space), around.max(space), (around > dense).mean(space), texture])


def _middle(images: NDArray, half_width: float) -> NDArray:
    margins = [min(round(size * (0.5 - half_width)), (size - 2) // 2) for size in images.shape[2:]]
    box = [slice(margin, size - margin) for margin, size in zip(margins, images.shape[2:], strict=True)]
    return np.asarray(images[(slice(None), slice(None), *box)].mean(axis=1, dtype=np.float32))


def apparent_diameter_mm(grids: NDArray, field_mm: float) -> NDArray:
    """A rough size of each CT nodule: twice the median distance, along eight axial rays from its centre, at which
    the attenuation has fallen halfway to that of lung.

    >>> disc = np.where(np.hypot(*np.mgrid[-31.5:32, -31.5:32]) < 8, 0, -850)
    >>> apparent_diameter_mm(disc[None, None], 48).round().tolist()
    [12.0]
    """
    side = grids.shape[-1]
    axial = grids[:, 0, side // 2] if grids.ndim == 5 else grids[:, 0]
    angles, steps = (np.arange(8) + 0.5) * np.pi / 4, np.arange(side // 2) + 0.5
    y, x = ((side / 2 + np.outer(turn(angles), steps)).astype(int) for turn in (np.sin, np.cos))
    rays = axial[:, y, x]
    inside = rays > (rays[:, :, :2].mean(axis=(1, 2), keepdims=True) + LUNG_HU) / 2
    radii = np.logical_and.accumulate(inside, axis=2).sum(axis=2)
    return np.asarray(2 * np.median(radii, axis=1) * field_mm / side)
