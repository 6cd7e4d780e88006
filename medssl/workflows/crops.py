"""Between a `Crop` and what the store keeps of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from medssl.imaging.crop import Crop
from medssl.store.crops import read_voxels
from medssl.store.project import Project


def geometry_of(crop: Crop) -> dict[str, Any]:
    return {"affine": crop.affine.tolist(), "centre": crop.centre.tolist(), "placed": crop.placed}


def load_crops(project: Project, cases: Sequence[sa.Row]) -> Iterator[Crop]:
    stored = read_voxels(project, [(case.crop_file, case.crop_digest) for case in cases])
    for case, voxels in zip(cases, stored, strict=True):
        where = case.geometry
        yield Crop(voxels, np.array(where["affine"]), np.array(where["centre"]), where["placed"])
