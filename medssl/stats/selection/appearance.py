"""Plain measures of how a case looks. A reader can see them, and so may choose by them."""

import numpy as np
from numpy.typing import NDArray

# The name of the covariate that the segmenter gives, beside these.
SIZE = "mean diameter (mm)"
DENSE_HU = -400
# Half-widths, as fractions of the field: about 2 mm and 8 mm on a CT grid.
CENTRE = 0.04
NEIGHBOURHOOD = 0.17
CASES_AT_A_TIME = 4096


def appearance(images: NDArray, *, hounsfield: bool) -> dict[str, NDArray]:
    """Return each measure of every case by its name.

    Args:
        images: Shape (n_cases, channels, *space), with the finding in the middle.
    """
    parts = [_measures(images[i : i + CASES_AT_A_TIME], hounsfield) for i in range(0, len(images), CASES_AT_A_TIME)]
    return {name: np.concatenate([part[name] for part in parts]).astype(float) for name in parts[0]}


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
    return {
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
