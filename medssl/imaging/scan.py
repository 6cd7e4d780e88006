"""What a DICOM series and a volume in one file have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import AXIAL_SLICE, CUBE, EVERYTHING, Crop, axis_order, check_is_crop
from medssl.imaging.voxel_digests import histogram_digest


@dataclass(frozen=True)
class Provenance:
    """What a whole image can be known by. It identifies the patient, so only keyed hashes of it are stored.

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
    """CT that crops are cut from.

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
        """Upright, and reaching `extent_mm` along the patient's L, P and S where the image does."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """The same for this scan wherever its files are moved."""

    def provenance(self, point_mm: NDArray | None = None) -> Provenance:
        """The middle slices match any copy of the whole scan, and the slice through the point a part of it too."""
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
        self.check_voxel(voxel)
        return np.asarray(self.affine @ [*voxel, 1])[:3]

    def facts_at(self, point_mm: NDArray) -> dict[str, str | float]:
        """How the image was made."""
        return {}

    @property
    def thickness_mm(self) -> float:
        return float(self.facts_at(self.middle_mm).get("slice_thickness_mm", self.spacing_mm[2]))

    @property
    def kernel(self) -> str:
        return str(self.facts_at(self.middle_mm).get("kernel", ""))

    @property
    def description(self) -> str:
        """Say how it was reconstructed and nothing about whom, such as "140 slices, 2.5 mm, STANDARD"."""
        return ", ".join(filter(None, [f"{self.n_axial} slices", f"{self.thickness_mm:.3g} mm", self.kernel]))

    def check_voxel(self, voxel: NDArray) -> None:
        if ((voxel < -0.5) | (voxel > self.size - 0.5)).any():
            size = " × ".join(map(str, self.size))
            raise MedsslError(f"the point lies outside the scan, which has {size} voxels, counted from 0")

    @property
    def spacing_mm(self) -> NDArray:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def middle_mm(self) -> NDArray:
        return self.point_at((self.size - 1) / 2)

    def uncut(self) -> Crop:
        """For an image that is a crop already, with the finding in its middle."""
        check_is_crop(self.size, self.spacing_mm)
        return self.crop(self.middle_mm, EVERYTHING)

    @property
    def n_axial(self) -> int:
        return int(self.size[axis_order(self.affine)[2]])

    def axial(self, number: int) -> Crop:
        """One whole slice, counted from the feet."""
        axis, voxel = axis_order(self.affine)[2], self.size // 2
        voxel[axis] = number if self.affine[2, axis] > 0 else self.n_axial - 1 - number
        return self.crop(self.point_at(voxel), AXIAL_SLICE)
