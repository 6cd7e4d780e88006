"""CT in one file: NIfTI, NRRD or MetaImage."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import CUBE, Crop, box_around, check_has_air, check_not_raw, check_spacing, to_hounsfield
from medssl.imaging.scan import WholeImage


class Volume(WholeImage):
    """`stored` has shape (z, y, x), and is in Hounsfield units once `slope` and `intercept` are applied."""

    def __init__(
        self, stored: NDArray, affine: NDArray, *, placed: bool, slope: float = 1.0, intercept: float = 0.0
    ) -> None:
        self._stored, self._slope, self._intercept = stored, slope, intercept
        self.size, self.affine, self.placed = np.array(stored.shape[::-1]), affine, placed
        check_spacing(self.spacing_mm)
        directions = affine[:3, :3] / self.spacing_mm
        if not np.isfinite(affine).all() or not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3):
            raise MedsslError("the file's axes are not at right angles, as after gantry tilt. Import its DICOM instead")
        extremes = np.array([np.fmin.reduce(stored, None), np.fmax.reduce(stored, None)], float)
        check_has_air(extremes * slope + intercept)
        check_not_raw(stored[::2, ::4, ::4] * np.float32(slope) + intercept)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self._stored[:, ::4].tobytes()).hexdigest()

    def crop(self, point_mm: NDArray, extent_mm: Sequence[float] = CUBE) -> Crop:
        centre, affine = np.linalg.solve(self.affine, [*point_mm, 1])[:3], self.affine.copy()
        start, stop = box_around(centre, self.size, affine, extent_mm)
        values = self._stored[*map(slice, start[::-1], stop[::-1])]
        if (self._slope, self._intercept) != (1, 0):
            values = values * self._slope + self._intercept
        affine[:, 3] = affine @ [*start, 1]
        return Crop(to_hounsfield(values)[..., None], affine, centre - start, self.placed).upright()
