"""The long and the short axis of a shape, found to a fraction of a pixel."""

import numpy as np
import scipy
from numpy.typing import NDArray

CHORD_SAMPLES = 65


def long_and_short_axis(height: NDArray, pixel_mm: NDArray) -> NDArray:
    """Return the ends of the longest chord in any slice, and of the longest at right angles to it there.

    Args:
        height: Shape (z, y, x). It is negative outside the shape, and so all round each slice's border.
        pixel_mm: The spacing along y and x.

    Returns:
        Shape (2, 2, 3): for each axis, the indices (z, y, x) of its two ends.
    """
    chords = [_longest_chord(_edge_points(each) * pixel_mm) for each in height]
    z = int(np.argmax([np.linalg.norm(end - beginning) for beginning, end in chords]))
    long_axis = chords[z]

    # The slice is sampled along lines at right angles to the long axis, and the longest stretch inside wins.
    along = long_axis[1] - long_axis[0]
    fractions = np.linspace(0, 1, CHORD_SAMPLES)[:, None]
    across = (2 * np.linspace(0, 1, 4 * CHORD_SAMPLES)[:, None] - 1) * [-along[1], along[0]]
    points_mm = (long_axis[0] + fractions * along)[:, None] + across
    inside = scipy.ndimage.map_coordinates(height[z], np.moveaxis(points_mm / pixel_mm, -1, 0), order=1, cval=-1) >= 0
    first = inside.argmax(axis=1)
    last = inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)
    line = np.where(inside.any(axis=1), last - first, -1).argmax()
    in_plane = np.stack([long_axis, points_mm[line, [first[line], last[line]]]]) / pixel_mm
    return np.insert(in_plane, 0, z, axis=-1)


def _edge_points(height: NDArray) -> NDArray:
    """Return the fractional indices, shape (n, 2), where a slice's height crosses zero between two neighbours."""
    points = []
    for step in np.eye(2, dtype=int):
        here = height[: len(height) - step[0], : height.shape[1] - step[1]]
        there = height[step[0] :, step[1] :]
        crosses = (here >= 0) != (there >= 0)
        fraction = here[crosses] / (here[crosses] - there[crosses])
        points.append(np.argwhere(crosses) + fraction[:, None] * step)
    return np.concatenate(points)


def _longest_chord(points: NDArray) -> NDArray:
    distances = scipy.spatial.distance.cdist(points, points)
    return points[list(np.unravel_index(distances.argmax(), distances.shape))]
