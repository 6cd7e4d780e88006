"""Plain descriptions of how a case looks, for the test of self-masked selection."""

import numpy as np
from numpy.typing import NDArray

DENSE_HU = -400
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
