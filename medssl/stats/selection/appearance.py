"""Plain measures of how a case looks. A reader can see them, and so may choose by them."""

import numpy as np
from numpy.typing import NDArray

SIZE = "size in the image (mm)"
DENSE_HU = -400
LUNG_HU = -850
SOFT_TISSUE_HU = 100
# Half-widths, as fractions of the field: about 2 mm and 8 mm on a CT grid.
CENTRE = 0.04
NEIGHBOURHOOD = 0.17
# The width of the CT grids that `imaging.grid` cuts.
FIELD_MM = 48.0
N_RAYS = 16
# A nodule ends where its contrast with lung has fallen to this fraction.
EDGE_CONTRAST = 0.35
CASES_AT_A_TIME = 4096


def appearance(images: NDArray, *, hounsfield: bool) -> dict[str, NDArray]:
    """Return each measure of every case by its name. Only CT has a size.

    Args:
        images: Shape (n_cases, channels, *space), with the finding in the middle.
    """
    parts = [_measures(images[i : i + CASES_AT_A_TIME], hounsfield) for i in range(0, len(images), CASES_AT_A_TIME)]
    return {name: np.concatenate([part[name] for part in parts]).astype(float) for name in parts[0]}


def apparent_diameter_mm(grids: NDArray) -> NDArray:
    """Return a rough size of each CT nodule: twice the median distance to its edge, along rays in its middle slice.

    >>> disc = np.where(np.hypot(*np.mgrid[-31.5:32, -31.5:32]) < 8, 0, -850)
    >>> apparent_diameter_mm(disc[None, None]).round().tolist()
    [12.0]
    """
    height, width = grids.shape[-2:]
    axial = grids[:, 0, grids.shape[2] // 2] if grids.ndim == 5 else grids[:, 0]
    angles = (np.arange(N_RAYS) + 0.5) * 2 * np.pi / N_RAYS
    radii = (np.arange(width) + 0.5) / width / 2
    y = (height * (0.5 + np.outer(np.sin(angles), radii))).astype(int)
    x = (width * (0.5 + np.outer(np.cos(angles), radii))).astype(int)
    rays = axial[:, y, x]
    core = np.minimum(rays[:, :, :3].mean(axis=(1, 2), keepdims=True), SOFT_TISSUE_HU)
    inside = rays > LUNG_HU + EDGE_CONTRAST * (core - LUNG_HU)
    steps = np.logical_and.accumulate(inside, axis=2).sum(axis=2)
    return np.asarray(np.median(steps, axis=1) * FIELD_MM / width)


def noise(images: NDArray) -> NDArray:
    """Return each image's median absolute second difference, which edges hardly affect."""
    parts = (_middle(images[i : i + CASES_AT_A_TIME], NEIGHBOURHOOD) for i in range(0, len(images), CASES_AT_A_TIME))
    # A tiny picture has only two columns in its middle.
    rough = (np.abs(np.diff(part, min(2, part.shape[-1] - 1))).reshape(len(part), -1) for part in parts)
    return np.concatenate([np.median(each, axis=1) for each in rough])


def _measures(images: NDArray, hounsfield: bool) -> dict[str, NDArray]:
    around = _middle(images, NEIGHBOURHOOD)
    values = around.reshape(len(around), -1)
    dense = DENSE_HU if hounsfield else values.mean(axis=1, keepdims=True)
    size = {SIZE: apparent_diameter_mm(images)} if hounsfield else {}
    return size | {
        "central intensity": _middle(images, CENTRE).reshape(len(around), -1).mean(axis=1),
        "peak intensity": values.max(axis=1),
        "lowest intensity": values.min(axis=1),
        "dense fraction": (values > dense).mean(axis=1),
        "texture": np.abs(np.diff(around, axis=-1)).reshape(len(around), -1).mean(axis=1),
    }


def _middle(images: NDArray, half_width: float) -> NDArray:
    margins = [min(round(size * (0.5 - half_width)), (size - 2) // 2) for size in images.shape[2:]]
    box = [slice(margin, size - margin) for margin, size in zip(margins, images.shape[2:], strict=True)]
    return np.asarray(images[(slice(None), slice(None), *box)].mean(axis=1, dtype=np.float32))
