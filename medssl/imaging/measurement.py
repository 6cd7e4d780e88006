"""What a radiologist would measure of an outlined nodule: its axes, its volume and its density."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from medssl.imaging.axes import long_and_short_axis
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
MIN_PEAK = 0.6
SOLID_HU = -300
CALCIUM_HU = 200
# Voxels nearer than this to the surface are partly lung, and would make a solid nodule seem subsolid.
RIM_MM = 2.0
# The axes are sought among the voxels that have this fraction of the highest probability.
NEAR = 0.02
# In a lung window, a nodule seems to end where it has fallen to this fraction of its contrast with the lung.
VISIBLE_EDGE = 0.25
# The log-odds by which the image may move that edge, in a nodule of at least this contrast. Noise rules in a faint one.
IMAGE_LOG_ODDS = 2.0
CLEAR_CONTRAST_HU = 600
SOFT_TISSUE_HU = 50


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
    probability = probability.clip(1e-6, 1 - 1e-6)
    seen = crop.voxels[..., 0][_box(start, probability.shape)]
    spacing_mm = crop.spacing_mm[::-1]
    peak = probability.max()
    near = _bounds(probability >= NEAR * peak)
    nearby = probability[near]
    piece = _main_piece(nearby >= _level(nearby), nearby)
    box = _bounds(piece)
    corner = _corner(near) + _corner(box)
    first = start + corner
    mask = piece[box]
    hu = seen[near][box]
    core = hu[_inside_rim(mask, spacing_mm)]

    axes = _axes(_visible_margin(nearby, seen[near]), piece, spacing_mm[1:]) + start + _corner(near)
    long_mm, short_mm = np.linalg.norm((axes[:, 1] - axes[:, 0]) * spacing_mm, axis=-1).tolist()

    sizes = np.array(probability.shape)
    reaches_edge = ((corner == 0) | (corner + mask.shape == sizes)) & (sizes > 1)
    doubts: dict[Doubt, bool] = {
        "no_nodule": nodule_probability < MIN_NODULE_PROBABILITY,
        "cut_off": bool(reaches_edge.any()),
        "unstable": agreement < MIN_AGREEMENT or peak < MIN_PEAK,
    }
    return Measurement(
        mask=mask,
        mask_start=first[::-1],
        centre=(first + np.argwhere(mask).mean(axis=0))[::-1],
        long_axis=axes[0, :, ::-1],
        short_axis=axes[1, :, ::-1],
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


def _bounds(mask: NDArray) -> tuple[slice, ...]:
    axes = set(range(mask.ndim))
    filled = [np.flatnonzero(mask.any(axis=tuple(axes - {axis}))) for axis in range(mask.ndim)]
    return tuple(slice(each[0], each[-1] + 1) for each in filled)


def _corner(box: tuple[slice, ...]) -> NDArray:
    return np.array([each.start for each in box])


def _level(probability: NDArray) -> float:
    """Return the level of the outline: half of the peak, so that even a faint nodule has one."""
    return float(probability.max() / 2)


def _main_piece(mask: NDArray, weights: NDArray) -> NDArray:
    """Mark the connected part of the mask that has the most weight."""
    pieces, n_pieces = scipy.ndimage.label(mask)
    if n_pieces == 1:
        return mask
    return np.asarray(pieces == 1 + np.bincount(pieces[mask] - 1, weights[mask]).argmax())


def _visible_margin(probability: NDArray, hu: NDArray) -> NDArray:
    """Return the probabilities, raised where the image is bright and lowered where it is dark.

    The segmenter's outline is smooth, and coarse in a large nodule. Callipers go where the nodule is last seen.
    """
    lung_hu = np.quantile(hu, 0.15)
    nodule_hu = min(np.quantile(hu[probability >= _level(probability)], 0.8), SOFT_TISSUE_HU)
    contrast_hu = max(nodule_hu - lung_hu, 1)
    brightness = np.clip((hu - lung_hu) / (VISIBLE_EDGE * contrast_hu) - 1, -1, 1)
    evidence = IMAGE_LOG_ODDS * min(contrast_hu / CLEAR_CONTRAST_HU, 1) * brightness
    return np.asarray(scipy.special.expit(scipy.special.logit(probability) + evidence))


def _inside_rim(mask: NDArray, spacing_mm: NDArray) -> NDArray:
    """Mark the voxels deeper than `RIM_MM`. Of a nodule too small to have any, mark the deepest."""
    margins = [(int(len(mask) > 1),) * 2, (1, 1), (1, 1)]
    depth_mm = scipy.ndimage.distance_transform_edt(np.pad(mask, margins), sampling=spacing_mm)
    depth_mm = depth_mm[_box(np.array(margins)[:, 0], mask.shape)]
    return np.asarray(depth_mm >= min(RIM_MM + spacing_mm[1:].mean() / 2, depth_mm.max()))


def _axes(probability: NDArray, mask: NDArray, pixel_mm: NDArray) -> NDArray:
    """Return the ends of the long and the short axis of the nodule under the mask, shape (2, 2, 3), as (z, y, x)."""
    level = _level(probability)
    piece = _main_piece(probability >= level, mask)
    slices = _bounds(piece)[0]
    # Other pieces must not count, but the fall of the probability beside this one places its edge within a pixel.
    height = np.where(piece | (probability < level), probability - level, -level)
    height = np.pad(height[slices], ((0, 0), (1, 1), (1, 1)), constant_values=-level)
    axes = long_and_short_axis(height, pixel_mm)
    return np.asarray(axes + np.array([slices.start, -1, -1]))
