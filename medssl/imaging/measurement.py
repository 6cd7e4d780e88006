"""What a radiologist would measure of an outlined nodule: its axes, its volume and its density."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.imaging.crop import Crop

# Why an outline may be wrong, with the words that readers see.
Doubt = Literal["no_nodule", "cut_off", "unstable"]
DOUBTS: dict[Doubt, str] = {
    "no_nodule": "Nothing like a nodule lies at the point.",
    "cut_off": "The outline reaches the edge of what was seen.",
    "unstable": "Two attempts gave different outlines.",
}
MIN_NODULE_PROBABILITY = 0.5
MIN_AGREEMENT = 0.8
SOLID_HU = -300
CALCIUM_HU = 200
# Voxels nearer than this to the surface are partly lung, and would make a solid nodule seem subsolid.
RIM_MM = 2.0
CHORD_SAMPLES = 65


@dataclass(frozen=True)
class Measurement:
    """A nodule's outline and what follows from it. Indices are the crop's, as (x, y, z).

    Attributes:
        mask: The smallest box that holds the outline, shape (z, y, x). `mask_start` is its first voxel.
        centre: The index of the mask's centroid.
        long_axis: The ends of the longest line across the nodule in any axial slice, shape (2, 3).
        short_axis: The ends of the longest line at right angles to it in the same slice.
        volume_mm3: None for a single slice.
        mean_hu: Over the whole mask, whose rim is partly lung.
        core_hu: The mean inside the rim, which is what a radiologist's region of interest would give.
        solid_fraction, calcified_fraction: Of the voxels inside the rim, those from `SOLID_HU` and `CALCIUM_HU` up.
        nodule_probability: That there is a nodule at the point, as learnt from phantoms.
        doubt: Why the outline may be wrong, if there is a reason.
    """

    mask: NDArray
    mask_start: NDArray
    centre: NDArray
    long_axis: NDArray
    short_axis: NDArray
    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float | None
    mean_hu: float
    core_hu: float
    solid_fraction: float
    calcified_fraction: float
    nodule_probability: float
    doubt: Doubt | None

    @property
    def mean_diameter_mm(self) -> float:
        """Return the mean of the long and the short axis, which is the size that Lung-RADS uses."""
        return (self.long_axis_mm + self.short_axis_mm) / 2

    def whole_mask(self, shape: tuple[int, ...]) -> NDArray:
        """Return the mask on all the voxels of a crop of this shape, (z, y, x)."""
        whole = np.zeros(shape, bool)
        whole[_box(self.mask_start[::-1], self.mask.shape)] = self.mask
        return whole


def measure(
    crop: Crop, probability: NDArray, start: NDArray, *, nodule_probability: float, agreement: float
) -> Measurement:
    """Measure the nodule that a segmenter found.

    Args:
        probability: That a voxel lies in the nodule, shape (z, y, x), for the part of the crop from `start` on.
        start: An index in the same order, (z, y, x).
        agreement: The Dice coefficient of two attempts at the outline.
    """
    # A faint outline is drawn at half of its own peak, so that there always is one.
    probability = probability.clip(min=1e-9)
    level = 0.5 if probability.max() > 0.6 else probability.max() / 2
    piece = _largest_piece(probability >= level)
    (box,) = scipy.ndimage.find_objects(piece.astype(np.uint8))
    first = np.array([each.start for each in box])
    mask = piece[box]
    hu = crop.voxels[..., 0][_box(start + first, mask.shape)]
    spacing_mm = crop.spacing_mm[::-1]
    core = hu[_inside_rim(mask, spacing_mm)]

    # Other pieces must not count towards the axes, but the fall of the probability beside the mask places its edge.
    height = np.where(piece | (probability < level), probability - level, -level)
    height = np.pad(height[box[0]], ((0, 0), (1, 1), (1, 1)), constant_values=-level)
    axes_mm, z = _axes_mm(height, spacing_mm[1:])
    in_plane = axes_mm / spacing_mm[1:] - 1 + start[1:]
    ends = np.insert(in_plane[..., ::-1], 2, start[0] + first[0] + z, axis=-1)
    long_mm, short_mm = np.linalg.norm(axes_mm[:, 1] - axes_mm[:, 0], axis=-1).tolist()

    reaches_edge = [
        each.start == 0 or each.stop == size for each, size in zip(box, piece.shape, strict=True) if size > 1
    ]
    doubts: dict[Doubt, bool] = {
        "no_nodule": nodule_probability < MIN_NODULE_PROBABILITY,
        "cut_off": any(reaches_edge),
        "unstable": agreement < MIN_AGREEMENT or level < 0.5,
    }
    return Measurement(
        mask=mask,
        mask_start=(start + first)[::-1],
        centre=(start + first + np.argwhere(mask).mean(axis=0))[::-1],
        long_axis=ends[0],
        short_axis=ends[1],
        long_axis_mm=long_mm,
        short_axis_mm=short_mm,
        volume_mm3=float(mask.sum() * abs(np.linalg.det(crop.affine))) if crop.is_volume else None,
        mean_hu=float(hu[mask].mean()),
        core_hu=float(core.mean()),
        solid_fraction=float((core >= SOLID_HU).mean()),
        calcified_fraction=float((core >= CALCIUM_HU).mean()),
        nodule_probability=nodule_probability,
        doubt=next((doubt for doubt, holds in doubts.items() if holds), None),
    )


def _box(start: NDArray, shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(map(slice, start, start + shape))


def _largest_piece(mask: NDArray) -> NDArray:
    pieces, _ = scipy.ndimage.label(mask)
    return np.asarray(pieces == 1 + np.bincount(pieces[mask] - 1).argmax())


def _inside_rim(mask: NDArray, spacing_mm: NDArray) -> NDArray:
    """Mark the voxels deeper than `RIM_MM`. Of a nodule too small to have any, mark the deepest."""
    margins = [(int(len(mask) > 1),) * 2, (1, 1), (1, 1)]
    depth_mm = scipy.ndimage.distance_transform_edt(np.pad(mask, margins), sampling=spacing_mm)
    depth_mm = depth_mm[_box(np.array(margins)[:, 0], mask.shape)]
    return np.asarray(depth_mm >= min(RIM_MM + spacing_mm[1:].mean() / 2, depth_mm.max()))


def _axes_mm(height: NDArray, pixel_mm: NDArray) -> tuple[NDArray, int]:
    """Return the ends of the long and the short axis, shape (2, 2, 2) as (y, x) in mm, and their slice.

    Args:
        height: Shape (z, y, x). It is negative outside the nodule, and so all round each slice's border.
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
    return np.stack([long_axis, points_mm[line, [first[line], last[line]]]]), z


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
