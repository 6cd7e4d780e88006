"""Digests of voxels alone, by which an image is known again under other ids, another spacing or in another format."""

import hashlib

import numpy as np
from numpy.typing import NDArray

# CT with fewer different values than this may be blank or drawn, and so tells nothing of whose it is.
MIN_DIFFERENT_VALUES = 64


def voxel_digest(voxels: NDArray) -> str:
    """Return a digest of a crop that ignores its geometry and, for CT, how its axes are turned."""
    if voxels.dtype == np.int16 and (digest := histogram_digest(voxels)):
        return digest
    return hashlib.sha256(f"{voxels.shape}".encode() + voxels.tobytes()).hexdigest()


def histogram_digest(hounsfield: NDArray) -> str | None:
    """Return a digest of how often each value occurs, or None if too few do.

    A scanner's noise makes it as telling as the image, and it survives a converter that flips or swaps the axes.

    >>> image = np.arange(100, dtype=np.int16).reshape(10, 10)
    >>> histogram_digest(image) == histogram_digest(image.T[::-1]) != histogram_digest(image + 1)
    True
    >>> histogram_digest(image * 0) is None
    True
    """
    lowest = int(hounsfield.min())
    counts = np.bincount(hounsfield.ravel().astype(np.intp) - lowest)
    if np.count_nonzero(counts) < MIN_DIFFERENT_VALUES:
        return None
    return hashlib.sha256(f"{lowest}".encode() + counts.astype("<u4").tobytes()).hexdigest()
