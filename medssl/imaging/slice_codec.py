"""Lossless compression of one CT slice, in a form that a browser unpacks with its own inflater.

Each voxel is stored as its difference from the one before, with the sign in the lowest bit. All the low bytes come
first and then the high bytes, which are mostly zero. ui/static/fetching.js reverses it.
"""

import zlib

import numpy as np
from numpy.typing import NDArray


def compress_slice(hounsfield: NDArray) -> bytes:
    """Return a slice of int16 values as a zlib stream."""
    # A difference that overflows wraps around, and so does the sum that undoes it.
    steps = np.diff(hounsfield.ravel(), prepend=np.int16(0))
    folded = ((steps << 1) ^ (steps >> 15)).astype("<i2", copy=False)
    # Noise has no repeats to search for. Without the search, zlib is faster and its output smaller.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return packer.compress(folded.view(np.uint8).reshape(-1, 2).T.tobytes()) + packer.flush()


def decompress_slice(content: bytes, n_columns: int) -> NDArray:
    """Return the slice that `compress_slice` was given, with shape (rows, columns).

    >>> decompress_slice(compress_slice(np.array([[-1024, 32767], [-32768, 40]], np.int16)), 2).tolist()
    [[-1024, 32767], [-32768, 40]]
    """
    low, high = np.frombuffer(zlib.decompress(content), np.uint8).reshape(2, -1).astype(np.uint16)
    folded = low | high << 8
    steps = ((folded >> 1) ^ -(folded & 1)).view(np.int16)
    return steps.cumsum(dtype=np.int16).reshape(-1, n_columns)
