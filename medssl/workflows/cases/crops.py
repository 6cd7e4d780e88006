"""Between a `Crop` and what the store keeps of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.imaging.crop import Crop
from medssl.store.folder.crops import stored_voxels
from medssl.store.project import Project


def geometry_of(crop: Crop) -> dict[str, Any]:
    return {
        "affine": crop.affine.tolist(),
        "centre": crop.centre.tolist(),
        "placed": crop.placed,
        "thickness_mm": crop.thickness_mm,
    }


def crop_from(voxels: NDArray, geometry: dict[str, Any]) -> Crop:
    return Crop(
        voxels, np.array(geometry["affine"]), np.array(geometry["centre"]), geometry["placed"], geometry["thickness_mm"]
    )


def point_of(geometry: dict[str, Any]) -> list[float]:
    """Return where the finding lies in the patient, in LPS millimetres."""
    point_mm: list[float] = (np.array(geometry["affine"]) @ [*geometry["centre"], 1])[:3].tolist()
    return point_mm


def load_crops(project: Project, cases: Sequence[sa.Row]) -> Iterator[Crop]:
    for case, voxels in zip(cases, stored_voxels(project, cases), strict=True):
        yield crop_from(voxels, case.geometry)
