"""Cuts a crop from a DICOM series, placing each slice by its own position and orientation."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from medssl.errors import MedsslError
from medssl.imaging.crop import AIR_HU, CROP_SIZE_MM, CUBE, Crop, box_around, check_spacing, to_hounsfield
from medssl.imaging.dicom_index import Slice

# Positions are rounded in the header. Within this fraction of a voxel, a slice is where the grid wants it.
SNAP = 0.03
MISSING_SLICE_GAP = 1.5


def cut_crop(slices: Sequence[Slice], point_mm: NDArray, extent_mm: Sequence[float] = CUBE) -> Crop:
    """The scanner's own voxels around the point. Only tilted or unevenly spaced slices are interpolated."""
    stack = _main_stack(slices)
    normal = np.cross(*stack[0].axes)
    stack.sort(key=lambda each: float(each.position_mm @ normal))
    depths = np.array([each.position_mm @ normal for each in stack])
    nearest = int(np.abs(depths - point_mm @ normal).argmin())
    anchor, step = stack[nearest], _slice_step(stack, depths, nearest)
    spacing = np.array([*anchor.spacing_mm, step])
    check_spacing(spacing)

    # A regular grid through the nearest slice, reaching as far as the series does.
    below, above = (np.abs(depths[[0, -1]] - depths[nearest]) / step + SNAP).astype(int)
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack([*anchor.axes, normal]) * spacing
    affine[:3, 3] = anchor.position_mm - below * step * normal
    centre = np.linalg.solve(affine, [*point_mm, 1])[:3]
    start, stop = box_around(centre, np.array([*anchor.size, below + 1 + above]), affine, extent_mm)
    pixels = np.mgrid[start[1] : stop[1], start[0] : stop[0]]

    @cache
    def plane(number: int) -> NDArray:
        # Under gantry tilt, each slice is displaced in its own plane.
        offset = anchor.axes @ (anchor.position_mm - stack[number].position_mm) / anchor.spacing_mm
        at = pixels + _snapped(offset)[::-1, None, None]
        values = np.maximum(stack[number].hounsfield(), AIR_HU)
        return np.asarray(ndimage.map_coordinates(values, at, order=1, cval=AIR_HU))

    wanted = depths[nearest] + (np.arange(start[2], stop[2]) - below) * step
    planes = []
    for place in _snapped(np.interp(wanted, depths, np.arange(len(stack)))):
        lower, fraction = int(place), place % 1
        planes.append(plane(lower) if fraction == 0 else (1 - fraction) * plane(lower) + fraction * plane(lower + 1))
    affine[:, 3] = affine @ [*start, 1]
    return Crop(
        to_hounsfield(np.rint(planes))[..., None], affine, centre - start, thickness_mm=anchor.thickness_mm or None
    ).upright()


def _main_stack(slices: Sequence[Slice]) -> list[Slice]:
    """The slices that share the commonest orientation and size, which leaves out localisers."""
    stacks: dict[tuple[float, ...], list[Slice]] = defaultdict(list)
    for each in slices:
        stacks[(*each.axes.round(3).flat, *each.spacing_mm.round(3), *each.size)].append(each)
    stack = max(stacks.values(), key=len)
    if len(stack) < 2:
        raise MedsslError("the series has only one slice")
    return stack


def _slice_step(stack: Sequence[Slice], depths: NDArray, nearest: int) -> float:
    """The distance between the crop's planes, from the gaps that the crop will cross."""
    gaps = np.diff(depths)
    reach = CROP_SIZE_MM / 2
    crossed = (depths[1:] > depths[nearest] - reach) & (depths[:-1] < depths[nearest] + reach)
    if gaps[crossed].min() < 0.01:
        raise MedsslError("the series has two different images at one position, as two phases or kernels have")
    thickness = np.array([each.thickness_mm for each in stack])
    expected = np.maximum(np.maximum(thickness[1:], thickness[:-1]), np.median(gaps))
    if (missing := gaps[crossed & (gaps > MISSING_SLICE_GAP * expected)]).size:
        raise MedsslError(f"slices are missing near the point, leaving a gap of {missing.max():.1f} mm")
    # The mean of even gaps is free of the header's rounding.
    even = np.ptp(gaps[crossed]) < 2 * SNAP * gaps[crossed].mean()
    return float(gaps[crossed].mean() if even else np.median(gaps[crossed]))


def _snapped(values: NDArray) -> NDArray:
    return np.where(np.abs(values - np.rint(values)) < SNAP, np.rint(values), values)
