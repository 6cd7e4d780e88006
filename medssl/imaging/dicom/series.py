"""Cuts crops from a DICOM series, placing each slice by its own position and orientation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import (
    AIR_HU,
    CROP_SIZE_MM,
    CUBE,
    Crop,
    axis_order,
    box_around,
    check_spacing,
    shows_air,
    to_hounsfield,
)
from medssl.imaging.dicom.header import BURNT_IN, PixelLayout, Slice
from medssl.imaging.dicom.pixels import hounsfield
from medssl.imaging.files import Entry
from medssl.imaging.scan import WholeImage

# Positions are rounded in the header. Within this fraction of a voxel, a slice is where the grid wants it.
SNAP = 0.03
MISSING_SLICE_GAP = 1.5
# A nodule is at most 30 mm across. A gap that is further from its middle ends the crop and cannot cut the nodule.
UNBROKEN_REACH_MM = 15.0
SAME_PLACE_MM = 0.01
CACHED_BYTES = 128 * 2**20
# A compressed file of many frames is read whole for each request, so a pass through the series asks for several.
FRAMES_AT_A_TIME = 32

# Gives the stored values of some frames of one file.
FrameReader = Callable[[Sequence[Slice]], list[NDArray]]


class Series(WholeImage):
    """A series orders its slices along their normal, whatever their names or numbers, and decodes only those needed."""

    def __init__(self, slices: Sequence[Slice], read_frames: FrameReader) -> None:
        self._read_frames = read_frames
        self._decoded: dict[tuple[Entry, int], NDArray] = {}
        self._cached_bytes: float = CACHED_BYTES
        stack = _main_stack(slices)
        layout = stack[0].layout
        if any(each.layout.burnt_in for each in stack):
            raise MedsslError(BURNT_IN)
        if len({each.layout.patient_id for each in stack}) > 1:
            raise MedsslError("the series' files name different patients")
        self._axes = np.reshape(layout.axes, (2, 3))
        self._pixel_mm = np.array(layout.spacing_mm)
        self._normal = np.cross(*self._axes)
        depths = np.array([each.position_mm for each in stack]) @ self._normal
        order = depths.argsort(kind="stable")
        # At each position: a slice, and any others that claim to be there.
        self._claims = [
            [stack[number] for number in group]
            for group in np.split(order, np.flatnonzero(np.diff(depths[order]) >= SAME_PLACE_MM) + 1)
        ]
        self.slices = [claims[0] for claims in self._claims]
        self._positions = np.array([each.position_mm for each in self.slices])
        self._depths = self._positions @ self._normal
        self.size = np.array([*layout.size, len(self.slices)])
        self.patient_id = layout.patient_id
        self.series_uid = layout.series_uid
        if all(each.layout.study_uid == layout.study_uid for each in stack):
            self.study_uid = layout.study_uid
        self.affine = self._grid(0, self._step(len(self.slices) // 2), 0)

    def point_at(self, voxel: NDArray) -> NDArray:
        """Return where a voxel lies, by its own slice's position."""
        self.check_voxel(voxel)
        corner = [np.interp(voxel[2], range(len(self.slices)), along) for along in self._positions.T]
        return np.asarray(corner + voxel[:2] * self._pixel_mm @ self._axes)

    def metadata_at(self, point_mm: NDArray) -> dict[str, str | float]:
        """Return the scanner, kernel and thickness of the slice nearest to the point."""
        layout = self.slices[self._nearest(point_mm)].layout
        return {**layout.metadata, **({"slice_thickness_mm": layout.thickness_mm} if layout.thickness_mm else {})}

    def crop(self, point_mm: NDArray, extent_mm: Sequence[float] = CUBE) -> Crop:
        """Return the scanner's own voxels around the point. Only tilted or unevenly spaced slices are interpolated."""
        nearest = self._nearest(point_mm)
        depths = self._depths
        step = self._step(nearest)
        # A regular grid through the nearest slice, reaching as far as the series does, or to a distant gap.
        below, above = (np.abs(depths[self._ends_around(point_mm)] - depths[nearest]) / step + SNAP).astype(int)
        affine = self._grid(nearest, step, below)
        centre = np.linalg.solve(affine, [*point_mm, 1])[:3]
        start, stop = box_around(centre, np.array([*self.size[:2], below + 1 + above]), affine, extent_mm)

        wanted = depths[nearest] + (np.arange(start[2], stop[2]) - below) * step
        places = _snapped(np.interp(wanted, depths, np.arange(len(depths))))
        self._check_unbroken(int(places[0]), int(np.ceil(places[-1])))
        needed = sorted({int(each) for each in (*np.floor(places), *np.ceil(places))})
        slices = [each for number in needed for each in self._claims[number]]
        self._decode(slices)
        self._check_hounsfield(slices)
        windows = {number: self._window(number, nearest, start[:2], stop[:2]) for number in needed}
        planes = [
            (1 - part) * windows[int(lower)] + part * windows[int(lower) + 1] if part else windows[int(lower)]
            for lower, part in zip(*np.divmod(places, 1), strict=True)
        ]
        affine[:, 3] = affine @ [*start, 1]
        thickness_mm = self.slices[nearest].layout.thickness_mm or None
        voxels = to_hounsfield(np.rint(planes).astype(np.int32))[..., None]
        return Crop(voxels, affine, centre - start, thickness_mm=thickness_mm).upright()

    def axial_slices(self) -> Iterator[Crop | str]:
        """Yield every slice from the feet up, holding no more of them in memory than that needs."""
        slices = super().axial_slices()
        if axis_order(self.affine)[2] != 2:
            # Each axial slice of a coronal or sagittal series has a row of every image.
            self._cached_bytes = np.inf
            yield from slices
            return
        upwards = self.slices if self.affine[2, 2] > 0 else self.slices[::-1]
        for first in range(0, len(upwards), FRAMES_AT_A_TIME):
            part = upwards[first : first + FRAMES_AT_A_TIME]
            held_before = dict(self._decoded)
            # The slice that is at fault says so in its turn.
            with suppress(MedsslError):
                self._decode(part)
            yield from islice(slices, len(part))
            self._decoded = held_before

    def _nearest(self, point_mm: NDArray) -> int:
        return int(np.abs(self._depths - point_mm @ self._normal).argmin())

    def _grid(self, through: int, step: float, n_below: int) -> NDArray:
        spacing = np.array([*self._pixel_mm, step])
        affine = np.eye(4)
        check_spacing(spacing)
        affine[:3, :3] = np.column_stack([*self._axes, self._normal]) * spacing
        affine[:3, 3] = self._positions[through] - n_below * step * self._normal
        return affine

    def _step(self, nearest: int) -> float:
        """Return the distance between a crop's planes, from the gaps that it will cross."""
        depths = self._depths
        reach = CROP_SIZE_MM / 2
        if len(depths) == 1:
            return self.slices[0].layout.thickness_mm or float(self._pixel_mm[0])
        gaps = np.diff(depths)[(depths[1:] > depths[nearest] - reach) & (depths[:-1] < depths[nearest] + reach)]
        # The mean of even gaps is free of the header's rounding.
        return float(gaps.mean() if np.ptp(gaps) < 2 * SNAP * gaps.mean() else np.median(gaps))

    @cached_property
    def _breaks(self) -> NDArray:
        """Return the numbers of the slices after which some are missing."""
        gaps = np.diff(self._depths)
        if not gaps.size:
            return np.array([], int)
        thickness = np.array([each.layout.thickness_mm for each in self.slices])
        # The lower median, or one long gap of two would set its own standard.
        usual = np.quantile(gaps, 0.5, method="lower")
        expected = np.maximum(np.maximum(thickness[1:], thickness[:-1]), usual)
        return np.flatnonzero(gaps > MISSING_SLICE_GAP * expected)

    def _ends_around(self, point_mm: NDArray) -> list[int]:
        """Return the first and last slice that a crop may reach without crossing a gap beyond `UNBROKEN_REACH_MM`."""
        offsets_mm = self._depths - point_mm @ self._normal
        before = self._breaks[offsets_mm[self._breaks + 1] <= -UNBROKEN_REACH_MM]
        after = self._breaks[offsets_mm[self._breaks] >= UNBROKEN_REACH_MM]
        return [int(before.max(initial=-1)) + 1, int(after.min(initial=len(self.slices) - 1))]

    def _check_unbroken(self, first: int, last: int) -> None:
        crossed = self.slices[first : last + 1]
        if (breaks := self._breaks[(first <= self._breaks) & (self._breaks < last)]).size:
            gap_mm = np.diff(self._depths)[breaks].max()
            raise MedsslError(f"slices are missing near the point, leaving a gap of {gap_mm:.1f} mm")
        if all(len(claims) == 1 for claims in self._claims[first : last + 1]):
            runs = [key for key, _ in groupby((one.acquisition, one.layout.metadata.get("kernel")) for one in crossed)]
            if len(set(runs)) < len(runs):
                raise MedsslError("the series interleaves two acquisitions or kernels. Export one of them")

    def _decode(self, slices: Sequence[Slice]) -> None:
        if sum(each.nbytes for each in self._decoded.values()) > self._cached_bytes:
            self._decoded.clear()
        missing = [each for each in slices if (each.entry, each.frame) not in self._decoded]
        missing.sort(key=lambda each: (each.entry, each.frame))
        for entry, group in groupby(missing, key=lambda each: each.entry):
            frames = list(group)
            try:
                decoded = self._read_frames(frames)
            except MedsslError as error:
                raise MedsslError(f"a slice near the point cannot be read: {error}") from error
            self._decoded.update(zip([(entry, each.frame) for each in frames], decoded, strict=True))

    def _check_hounsfield(self, slices: Sequence[Slice]) -> None:
        """Slices with no intercept are believed only if their values show that they need none."""
        unscaled = [
            self._decoded[each.entry, each.frame] * each.layout.slope
            for each in slices
            if each.layout.intercept is None
        ]
        if unscaled and not shows_air(np.array(unscaled)):
            raise MedsslError(
                "the series has no rescale intercept, so its values cannot be turned into Hounsfield units"
            )

    def _window(self, number: int, anchor: int, start: NDArray, stop: NDArray) -> NDArray:
        """Return a slice's values under the pixels from `start` to `stop` of the anchor slice."""
        first, *others = (self._resampled(each, anchor, start, stop) for each in self._claims[number])
        if not all(np.array_equal(first, other) for other in others):
            raise MedsslError("the series has two different images at one position, as two phases or kernels have")
        return first

    def _resampled(self, one: Slice, anchor: int, start: NDArray, stop: NDArray) -> NDArray:
        stored = self._decoded[one.entry, one.frame]
        # Under gantry tilt, each slice is displaced in its own plane.
        offset = _snapped(self._axes @ (self._positions[anchor] - one.position_mm) / self._pixel_mm)
        if not offset.any():
            return hounsfield(stored, one.layout, np.s_[start[1] : stop[1], start[0] : stop[0]])
        from scipy import ndimage

        at = np.mgrid[start[1] : stop[1], start[0] : stop[0]] + offset[::-1, None, None]
        return np.asarray(ndimage.map_coordinates(hounsfield(stored, one.layout), at, order=1, cval=AIR_HU))


def _main_stack(slices: Sequence[Slice]) -> list[Slice]:
    """Return the slices that share the commonest orientation, spacing and size. That drops unmarked localisers."""
    stacks: dict[PixelLayout, list[Slice]] = {}
    like: dict[tuple, PixelLayout] = {}
    for each in slices:
        if (shape := (*each.layout.axes, *each.layout.spacing_mm, *each.layout.size)) not in like:
            # Headers round the same orientation differently from one slice to the next.
            close = (layout for other, layout in like.items() if np.allclose(other, shape, rtol=0, atol=2e-4))
            like[shape] = next(close, each.layout)
        stacks.setdefault(like[shape], []).append(each)
    largest, *others = sorted(stacks.values(), key=len, reverse=True)
    if others and len(others[0]) == len(largest):
        raise MedsslError("the series mixes slices of different orientations or sizes, and none is the main one")
    return largest


def _snapped(values: NDArray) -> NDArray:
    return np.where(np.abs(values - np.rint(values)) < SNAP, np.rint(values), values)
