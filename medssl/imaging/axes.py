"""The long and the short axis of a shape, found to a fraction of a pixel."""

import numpy as np
import scipy
from numpy.typing import NDArray

CHORD_SAMPLES = 65
# Where the short axis is sought, in lengths of the long axis: from its start, and to either side of it.
ALONG = np.linspace(0, 1, CHORD_SAMPLES)
ACROSS = 2 * np.linspace(0, 1, 4 * CHORD_SAMPLES) - 1


def long_and_short_axis(height: NDArray, pixel_mm: NDArray) -> NDArray:
    """Return the ends of the longest chord in any slice, and of the longest at right angles to it there.

    Args:
        height: Shape (z, y, x). It is negative outside the shape, and so all round each slice's border.
        pixel_mm: The spacing along y and x.

    Returns:
        Shape (2, 2, 3): for each axis, the indices (z, y, x) of its two ends.
    """
    chords = np.array([_longest_chord(each * pixel_mm) for each in _edge_points(height)])
    z = int(np.linalg.norm(chords[:, 1] - chords[:, 0], axis=1).argmax())
    long_axis = chords[z]

    # The slice is sampled along lines at right angles to the long axis, and the longest stretch inside wins.
    along = long_axis[1] - long_axis[0]
    feet_mm = long_axis[0, :, None] + ALONG * along[:, None]
    across_mm = ACROSS * np.array([[-along[1]], [along[0]]])
    points = (feet_mm[:, :, None] + across_mm[:, None]) / pixel_mm[:, None, None]
    inside = _is_inside(height[z], points)
    first = inside.argmax(axis=1)
    last = inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)
    line = np.where(inside.any(axis=1), last - first, -1).argmax()
    axes = np.full((2, 2, 3), float(z))
    axes[0, :, 1:] = long_axis / pixel_mm
    axes[1, :, 1:] = points[:, line, [first[line], last[line]]].T
    return axes


def _edge_points(height: NDArray) -> list[NDArray]:
    """Return each slice's fractional indices, shape (n, 2), where the height crosses zero between two neighbours."""
    found = []
    for step in np.eye(3, dtype=int)[1:]:
        here = height[:, : height.shape[1] - step[1], : height.shape[2] - step[2]]
        there = height[:, step[1] :, step[2] :]
        crosses = np.nonzero((here >= 0) != (there >= 0))
        fraction = here[crosses] / (here[crosses] - there[crosses])
        found.append(np.transpose(crosses) + fraction[:, None] * step)
    points = np.concatenate(found)
    return [points[points[:, 0] == z, 1:] for z in range(len(height))]


def _is_inside(height: NDArray, points: NDArray) -> NDArray:
    """Mark the points, shape (2, ...), at which a slice's interpolated height is not negative.

    Interpolation is slow, and only a point whose four pixels disagree needs it.
    """
    n_rows, n_columns = height.shape
    above = (height >= 0).astype(np.uint8)
    # Point p lies in the cell floor(p) + 1. The cells round the border take every point beyond the slice.
    n_above = np.zeros((n_rows + 1, n_columns + 1), np.uint8)
    n_above[1:-1, 1:-1] = above[:-1, :-1] + above[:-1, 1:] + above[1:, :-1] + above[1:, 1:]
    rows, columns = (points + 1).astype(np.int32)
    votes = n_above.take(rows.clip(0, n_rows) * (n_columns + 1) + columns.clip(0, n_columns))
    inside = votes == 4
    disputed = np.flatnonzero((votes > 0) & ~inside)
    wanted = points.reshape(2, -1).take(disputed, axis=1)
    inside.put(disputed, scipy.ndimage.map_coordinates(height, wanted, order=1, cval=-1) >= 0)
    return np.asarray(inside)


def _longest_chord(points: NDArray) -> NDArray:
    distances = scipy.spatial.distance.cdist(points, points)
    return points[list(np.unravel_index(distances.argmax(), distances.shape))]
