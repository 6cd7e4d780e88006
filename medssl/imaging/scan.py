"""Whole CT scans: what every format has in common, what one is known by, and the volume that a single file holds."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import (
    AXIAL_SLICE,
    CUBE,
    EVERYTHING,
    Crop,
    OutsideScanError,
    axis_order,
    box_around,
    check_has_air,
    check_is_crop,
    check_not_raw,
    check_spacing,
    spacing_of,
    to_hounsfield,
)

# CT with fewer different values than this may be blank or drawn, and so tells nothing of whose it is.
MIN_DIFFERENT_VALUES = 64


@dataclass(frozen=True)
class Provenance:
    """A whole image can be known by these. They identify the patient, so only keyed hashes of them are stored.

    Attributes:
        fingerprint: The same for this scan wherever its files are moved.
        patient_id: The header's Patient ID, or else the series UID. A volume's file has neither.
        study_id: Stands for the patient where `patient_id` turns out to name nobody.
        slice_digests: Of some axial slices' voxels. They are the same in every format.
    """

    fingerprint: str
    patient_id: str | None
    study_id: str
    slice_digests: frozenset[str]


class WholeImage(ABC):
    """Crops are cut from a whole image, which is a DICOM series or a volume in one file.

    Attributes:
        size: Along the file's own axes (x, y, z).
        affine: From such an index to LPS millimetres. Where slices are tilted or uneven, only `point_at` is exact.
        placed: Whether the file says how it lies in the patient.
        patient_id, study_uid, series_uid: As the header gives them, if it does.
    """

    size: NDArray
    affine: NDArray
    placed: bool = True
    patient_id: str = ""
    study_uid: str = ""
    series_uid: str = ""

    @abstractmethod
    def crop(self, point_mm: NDArray, extent_mm: Sequence[float] = CUBE) -> Crop:
        """Return an upright crop that reaches `extent_mm` along the patient's L, P and S where the image does."""

    @property
    def fingerprint(self) -> str:
        """Return a text that is the same for this scan wherever its files are moved."""
        return self.series_uid

    def provenance(self, point_mm: NDArray | None = None) -> Provenance:
        """Return what the image is known by.

        The middle slices match any copy of the whole scan, and the slice through the point a part of it too.
        """
        digests = self._middle_digests
        if point_mm is not None:
            with suppress(MedsslError):
                digests = digests | {histogram_digest(self.crop(point_mm, AXIAL_SLICE).voxels)}
        return Provenance(
            fingerprint=self.fingerprint,
            patient_id=self.patient_id or self.series_uid or None,
            study_id=f"study {self.patient_id} {self.study_uid or self.fingerprint}",
            slice_digests=frozenset(filter(None, digests)),
        )

    @cached_property
    def _middle_digests(self) -> set[str | None]:
        """An even number of slices has two in the middle, which change places if a copy is upside down."""
        digests = set()
        for number in {(self.n_axial - 1) // 2, self.n_axial // 2}:
            # A damaged slice far from the point does not cost the case.
            with suppress(MedsslError):
                digests.add(histogram_digest(self.axial(number).voxels))
        return digests

    def point_at(self, voxel: NDArray) -> NDArray:
        """Return where a voxel (x, y, z) lies, in LPS millimetres."""
        self.check_voxel(voxel)
        return np.asarray(self.affine @ [*voxel, 1])[:3]

    def metadata_at(self, point_mm: NDArray) -> dict[str, str | float]:
        """Return what the header says of how the image was made at this point."""
        return {}

    @property
    def thickness_mm(self) -> float:
        """Return the thickness of the middle slice or, if the header has none, the distance between slices."""
        return float(self.metadata_at(self.middle_mm).get("slice_thickness_mm", self.spacing_mm[2]))

    @property
    def kernel(self) -> str:
        """Return the reconstruction kernel, or an empty text if the header has none."""
        return str(self.metadata_at(self.middle_mm).get("kernel", ""))

    @property
    def description(self) -> str:
        """Say how it was reconstructed and nothing about whom, such as "140 slices, 2.5 mm, STANDARD"."""
        return ", ".join(filter(None, [f"{self.n_axial} slices", f"{self.thickness_mm:.3g} mm", self.kernel]))

    def check_voxel(self, voxel: NDArray) -> None:
        """Refuse a voxel that lies outside the image."""
        if ((voxel < -0.5) | (voxel > self.size - 0.5)).any():
            size = " × ".join(map(str, self.size))
            raise OutsideScanError(f"the point lies outside the scan, which has {size} voxels, counted from 0")

    @property
    def spacing_mm(self) -> NDArray:
        """Return the distance between voxels along the file's own axes."""
        return spacing_of(self.affine)

    @property
    def middle_mm(self) -> NDArray:
        """Return the middle of the image, in LPS millimetres."""
        return self.point_at((self.size - 1) / 2)

    def uncut(self) -> Crop:
        """Return all of an image that is a crop already, with the finding in its middle."""
        check_is_crop(self.size, self.spacing_mm)
        return self.crop(self.middle_mm, EVERYTHING)

    @property
    def n_axial(self) -> int:
        """Return the number of axial slices."""
        return int(self.size[axis_order(self.affine)[2]])

    def axial(self, number: int) -> Crop:
        """Return one whole slice, counted from the feet."""
        axis = axis_order(self.affine)[2]
        voxel = self.size // 2
        voxel[axis] = number if self.affine[2, axis] > 0 else self.n_axial - 1 - number
        return self.crop(self.point_at(voxel), AXIAL_SLICE)

    def axial_slices(self) -> Iterator[Crop | str]:
        """Yield every slice from the feet up. One that cannot be read gives the cause instead."""
        for number in range(self.n_axial):
            try:
                yield self.axial(number)
            except MedsslError as error:
                yield str(error).replace("a slice near the point", "it")


class Volume(WholeImage):
    """A volume is CT in one file. `stored` has shape (z, y, x), and `slope` and `intercept` turn it into HU."""

    def __init__(
        self, stored: NDArray, affine: NDArray, *, placed: bool, slope: float = 1.0, intercept: float = 0.0
    ) -> None:
        self._stored = stored
        self._slope = slope
        self._intercept = intercept
        self.size = np.array(stored.shape[::-1])
        self.affine = affine
        self.placed = placed
        check_spacing(self.spacing_mm)
        directions = affine[:3, :3] / self.spacing_mm
        if not np.isfinite(affine).all() or not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3):
            raise MedsslError("the file's axes are not at right angles, as after gantry tilt. Import its DICOM instead")
        extremes = np.array([np.fmin.reduce(stored, None), np.fmax.reduce(stored, None)], float)
        check_has_air(extremes * slope + intercept)
        check_not_raw(stored[::2, ::4, ::4] * np.float32(slope) + intercept)

    @cached_property
    def fingerprint(self) -> str:
        """Return a digest of every fourth row of voxels, since a volume has no series UID."""
        return hashlib.sha256(self._stored[:, ::4].tobytes()).hexdigest()

    def crop(self, point_mm: NDArray, extent_mm: Sequence[float] = CUBE) -> Crop:
        """Return the file's own voxels around the point."""
        centre = np.linalg.solve(self.affine, [*point_mm, 1])[:3]
        affine = self.affine.copy()
        start, stop = box_around(centre, self.size, affine, extent_mm)
        values = self._stored[*map(slice, start[::-1], stop[::-1])]
        if (self._slope, self._intercept) != (1, 0):
            values = values * self._slope + self._intercept
        affine[:, 3] = affine @ [*start, 1]
        return Crop(to_hounsfield(values)[..., None], affine, centre - start, self.placed).upright()


def voxel_digest(voxels: NDArray) -> str:
    """Return a digest of a crop that ignores its geometry and, for CT, how its axes are turned.

    By it an image is known again under other ids, another spacing or in another format.
    """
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
