"""Between a `Crop` and what the store keeps of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medssl.imaging.crop import Crop
from medssl.store.cases import Case, get_in_use
from medssl.store.folder.crops import stored_voxels
from medssl.store.project import Project


def geometry_of(crop: Crop) -> dict[str, Any]:
    """Return all of a crop but its voxels, in a form that JSON can hold."""
    return {
        "affine": crop.affine.tolist(),
        "centre": crop.centre.tolist(),
        "placed": crop.placed,
        "thickness_mm": crop.thickness_mm,
    }


def crop_from(voxels: NDArray, geometry: dict[str, Any]) -> Crop:
    """Return the crop that `geometry_of` described."""
    return Crop(
        voxels, np.array(geometry["affine"]), np.array(geometry["centre"]), geometry["placed"], geometry["thickness_mm"]
    )


def point_of(geometry: dict[str, Any]) -> list[float]:
    """Return where the finding lies in the patient, in LPS millimetres."""
    point_mm: list[float] = (np.array(geometry["affine"]) @ [*geometry["centre"], 1])[:3].tolist()
    return point_mm


def load_crops(project: Project, stored: Sequence[Case]) -> Iterator[Crop]:
    """Yield each case's crop, checked against its digest."""
    for case, voxels in zip(stored, stored_voxels(project, stored), strict=True):
        yield crop_from(voxels, case.geometry)


def load_crop(project: Project, number: int) -> Crop:
    """Return the crop of the case with this number, which must be in use."""
    case = project.database.read(get_in_use, number)
    return next(load_crops(project, [case]))
