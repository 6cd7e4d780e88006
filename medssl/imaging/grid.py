"""The grid that the network sees. Training and prediction both cut it here, so they cannot differ."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medssl.errors import MedsslError
from medssl.imaging.arrays import ct_crop
from medssl.imaging.crop import Crop

# Size matters in telling nodules apart, so CT keeps its physical scale.
FIELD_MM = 48.0
CT_SIDE = {"CT slice": 64, "CT volume": 40}
MAX_PICTURE_SIDE = {2: 64, 3: 32}


def network_grids(crops: Iterable[Crop], n_cases: int, side: int | None = None) -> NDArray:
    """Resample crops to an array of shape (n_cases, channels, *space), in the crops' own type.

    Args:
        side: Points along each axis. By default it follows from the first crop.
    """
    grids = np.empty(0)
    for row, crop in enumerate(crops):
        dims = 2 + crop.is_volume
        side = side or CT_SIDE.get(crop.kind) or min(max(crop.voxels.shape[:3]), MAX_PICTURE_SIDE[dims])
        if row == 0:
            grids = np.empty((n_cases, crop.voxels.shape[3], *[side] * dims), crop.voxels.dtype)
        grids[row] = np.rint(_resample(crop, side))
    return grids


def ct_grids(images: Sequence[NDArray] | NDArray, pixel_mm: ArrayLike, slice_mm: ArrayLike | None = None) -> NDArray:
    """Put CT crops of any sizes and spacings on the grid that a project's own runs use.

    Args:
        images: Slices (y, x) or volumes (z, y, x) in Hounsfield units, each with its nodule in the middle.
        pixel_mm, slice_mm: One spacing for all, or one for each. Only volumes need `slice_mm`.

    >>> ct_grids([np.zeros((71, 71)), np.zeros((50, 60))], pixel_mm=[0.7, 0.9]).shape
    (2, 64, 64)
    """
    if {np.size(pixel_mm), np.asarray(slice_mm).size} - {1, len(images)}:
        raise MedsslError(f"Give one spacing, or one for each of the {len(images)} images.")
    spacings = (np.broadcast_to(np.asarray(each), len(images)) for each in (pixel_mm, slice_mm))
    stacks = (np.reshape(image, (-1, *np.shape(image)[-2:], 1)) for image in images)
    return network_grids(map(ct_crop, stacks, *spacings), len(images))[:, 0]


def _resample(crop: Crop, side: int) -> NDArray:
    values = crop.voxels.astype(np.float32)
    sizes = values.shape[2::-1]
    # A picture has no scale: its longer side fills the field.
    widths = FIELD_MM / crop.spacing_mm if crop.hounsfield else np.full(3, max(sizes))
    values = values if crop.is_volume else values[0]
    for axis in range(values.ndim - 2, -1, -1):
        weights = _interpolation(sizes[axis], float(crop.centre[axis]), float(widths[axis]), side)
        # A volume goes in pieces. For one large product BLAS would start threads, which then spin beside torch's.
        pieces = values.reshape(len(values), max(values.shape[1:]) if crop.is_volume else 1, -1)
        # Each axis goes to the end as it is done, so that they finish in their first order.
        values = (pieces.transpose(1, 2, 0) @ weights.T).reshape(*values.shape[1:], side)
    return values


@lru_cache(maxsize=1024)
def _interpolation(size: int, centre: float, width: float, side: int) -> NDArray:
    """Return linear weights of shape (side, size), widened against aliasing. Beyond the crop, its edge repeats."""
    step = width / side
    positions = np.clip(centre + (np.arange(side) - (side - 1) / 2) * step, 0, size - 1)
    weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(size)) / max(step, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
