"""One case's image, with where it lies in the patient."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError

CROP_SIZE_MM = 64.0
# What to cut around a point, along the patient's L, P and S.
CUBE = (CROP_SIZE_MM,) * 3
AXIAL_SLICE = (np.inf, np.inf, 0.0)
SQUARE = (CROP_SIZE_MM, CROP_SIZE_MM, 0.0)
EVERYTHING = (np.inf,) * 3
MAX_CROP_VOXELS = 2**24
MAX_SCAN_VOXELS = 2**30
MAX_SCAN_BYTES = 4 * 2**30
SPACING_RANGE_MM = (0.05, 20.0)
AIR_HU = -1024
# A CT image wider than this is a whole scan, and needs a point to say where the finding is.
MAX_UNMARKED_MM = 160.0
# Fractions that span less than this have been normalised, and are no longer Hounsfield units.
MIN_HU_RANGE = 30
# Where air and lung lie in Hounsfield units, and where soft tissue lies if an intercept of -1024 was never applied.
AIR_AND_LUNG_HU = (-1100, -500)
RAW_TISSUE = (800, 1200)
# No image of a lung has this share of bone, which is all that is so bright in Hounsfield units.
RAW_TISSUE_SHARE = 0.1
_AXIS_ORDERS = np.array(list(permutations(range(3))))


class WholeScanError(MedsslError):
    """An image came with no point, and is too wide to be the crop of one finding."""


class OutsideScanError(MedsslError):
    """A point lies outside its scan."""


@dataclass(frozen=True)
class Crop:
    """A crop holds voxels in the radiological order: x runs to the patient's left, y to the back and z to the head.

    Attributes:
        voxels: Shape (z, y, x, channels): int16 Hounsfield units for CT, uint8 for pictures.
        affine: Shape (4, 4), from an index (x, y, z, 1) to millimetres in DICOM's patient coordinates (LPS).
        centre: The index (x, y, z) of the finding, which need not be a whole voxel.
        placed: Whether the source said how the image lies in the patient. A bare array does not.
        thickness_mm: Of the scanner's slices, where the source says.
    """

    voxels: NDArray
    affine: NDArray
    centre: NDArray
    placed: bool = True
    thickness_mm: float | None = None

    def __post_init__(self) -> None:
        _check_crop_size(self.voxels.size)
        size = self.voxels.shape[2::-1]
        # Until it is turned upright, an axial slice of a coronal or sagittal scan is one row or column thick.
        if min(size[:2]) < 4 and min(size[axis] for axis in axis_order(self.affine)[:2]) < 4:
            raise MedsslError("the image is less than 4 pixels across")

    @classmethod
    def plain(cls, voxels: NDArray, spacing_mm: tuple[float, float, float] = (1, 1, 1)) -> "Crop":
        """Return an image with the finding in its middle and no place in a patient. `spacing_mm` is (x, y, z)."""
        middle = np.array([(count - 1) / 2 for count in voxels.shape[2::-1]])
        return cls(voxels, np.diag([*spacing_mm, 1.0]), middle, placed=False)

    @property
    def hounsfield(self) -> bool:
        """Tell whether the voxels are CT in Hounsfield units, and not a picture."""
        return bool(self.voxels.dtype == np.int16)

    @property
    def is_volume(self) -> bool:
        """Tell whether there is more than one slice."""
        return len(self.voxels) > 1

    @property
    def spacing_mm(self) -> NDArray:
        """Return the distance between voxels along (x, y, z)."""
        return spacing_of(self.affine)

    @property
    def kind(self) -> str:
        """Return the kind of image in words. A project's cases are all of one kind."""
        if self.hounsfield:
            return "CT volume" if self.is_volume else "CT slice"
        colour = "colour" if self.voxels.shape[3] == 3 else "grey"
        return f"{colour} {'volume' if self.is_volume else 'picture'}"

    def upright(self) -> "Crop":
        """Return the same voxels, swapped and flipped so that the axes run as nearly as they can along L, P and S."""
        order = axis_order(self.affine)
        flipped = self.affine[range(3), order] < 0
        last = np.array(self.voxels.shape[2::-1])[order] - 1
        # From a new index to the old one.
        change = np.eye(4)
        change[:3, :3] = np.eye(3)[:, order] * np.where(flipped, -1, 1)
        change[order, 3] = last * flipped
        voxels = np.flip(self.voxels.transpose(*(2 - order[::-1]), 3), tuple(2 - np.flatnonzero(flipped)))
        centre = np.where(flipped, last - self.centre[order], self.centre[order])
        return replace(self, voxels=np.ascontiguousarray(voxels), affine=self.affine @ change, centre=centre)


def to_hounsfield(values: NDArray) -> NDArray:
    """Return whole HU, with the padding that scanners put outside the field (-2000 and below) as air."""
    if values.dtype == np.int16:
        return np.asarray(np.maximum(values, AIR_HU))
    if not np.isfinite(values).all():
        raise MedsslError("the image holds values that are not numbers")
    if values.dtype.kind == "f" and np.ptp(values) < MIN_HU_RANGE and (values % 1).any():
        raise MedsslError("the values look normalised; CT must be in Hounsfield units")
    return np.asarray(np.rint(values.astype(np.float32)).clip(AIR_HU, np.iinfo(np.int16).max), np.int16)


def check_has_air(values: NDArray) -> None:
    """Refuse raw scanner values and windowed pictures, which start at 0. Any CT of a lung reaches far below it."""
    if values.min() >= 0:
        raise MedsslError("no value is below 0, so this is not CT in Hounsfield units. Apply the rescale intercept")


def shows_air(values: NDArray) -> bool:
    """Tell whether CT has air where Hounsfield units put it, and more of that than of raw soft tissue.

    Padding is one value, where real air is noisy. So the commonest value in air's range does not count.

    >>> shows_air(np.array([-1000, -1000, -990, 40])), shows_air(np.array([-1024, -1024, 24, 1064]))
    (True, False)
    """
    _, counts = np.unique(values[_between(values, AIR_AND_LUNG_HU)], return_counts=True)
    return bool(counts.sum() - counts.max(initial=0) > _between(values, RAW_TISSUE).sum())


def check_not_raw(values: NDArray) -> None:
    """Refuse raw scanner values that `check_has_air` lets through, because their padding or noise is below 0."""
    if _between(values, RAW_TISSUE).mean() > RAW_TISSUE_SHARE and not shows_air(values):
        raise MedsslError("the values are about 1,000 too high for Hounsfield units. Apply the rescale intercept")


def _between(values: NDArray, limits: tuple[int, int]) -> NDArray:
    return (values > limits[0]) & (values < limits[1])


def check_spacing(spacing_mm: Iterable[float]) -> None:
    """Refuse a distance between voxels that no scanner has."""
    low, high = SPACING_RANGE_MM
    if not all(low <= step <= high for step in spacing_mm):
        found = " × ".join(f"{step:g}" for step in spacing_mm)
        raise MedsslError(f"the spacing is {found} mm; it must be from {low} to {high:g} mm")


def check_scan_size(size: Sequence[int], bytes_each: int) -> None:
    """Refuse a volume that is empty or too large, from its header and before any voxel is read."""
    if min(size) < 1:
        raise MedsslError("the volume is empty")
    if math.prod(size) > min(MAX_SCAN_VOXELS, MAX_SCAN_BYTES // bytes_each):
        raise MedsslError(f"the volume has over {MAX_SCAN_VOXELS:,} voxels, or over {MAX_SCAN_BYTES >> 30} GB")


def check_is_crop(size: Iterable[int], spacing_mm: Iterable[float]) -> None:
    """Raise `WholeScanError` if an image that has no point is too wide to show just one finding."""
    if (width := max(count * step for count, step in zip(size, spacing_mm, strict=True))) > MAX_UNMARKED_MM:
        raise WholeScanError(
            f"the image is {width:.0f} mm across, so it is not a crop of one finding. Crop it to at most "
            f"{MAX_UNMARKED_MM:.0f} mm, or mark the finding: give x_mm, y_mm and z_mm in a table"
        )


def box_around(index: NDArray, size: NDArray, affine: NDArray, extent_mm: Sequence[float]) -> tuple[NDArray, NDArray]:
    """Return the first index, and one past the last, of the crop around `index` in an image of `size`."""
    if ((index < -0.5) | (index > size - 0.5)).any():
        raise OutsideScanError(
            "the point lies outside the scan. Points are DICOM patient coordinates (LPS) in mm, "
            "unless a coordinates column says RAS or voxel"
        )
    reach = np.ceil(np.array(extent_mm)[axis_order(affine).argsort()] / 2 / spacing_of(affine))
    nearest = np.rint(index).clip(0, size - 1)
    start = np.maximum(nearest - reach, 0).astype(int)
    stop = np.minimum(nearest + reach + 1, size).astype(int)
    _check_crop_size(math.prod((stop - start).tolist()))
    return start, stop


def _check_crop_size(n_values: int) -> None:
    if n_values > MAX_CROP_VOXELS:
        raise MedsslError(f"the image has {n_values:,} values; the limit is {MAX_CROP_VOXELS:,}")


def spacing_of(affine: NDArray) -> NDArray:
    """Return the millimetres between voxels along each of an image's axes."""
    return np.asarray(np.linalg.norm(affine[:3, :3], axis=0))


def axis_order(affine: NDArray) -> NDArray:
    """Return the image axis that runs most nearly along each of L, P and S."""
    cosines = np.abs(affine[:3, :3]) / spacing_of(affine)
    return np.array(_AXIS_ORDERS[cosines[range(3), _AXIS_ORDERS].sum(axis=1).argmax()])
