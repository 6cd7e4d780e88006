"""CT crops of solid balls in lung, which any segmenter should outline."""

import numpy as np
from scipy.spatial.transform import Rotation

from medssl.imaging.crop import Crop
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming

SHAPE = (24, 44, 48)
SPACING_MM = (0.7, 0.8, 1.25)
# The ball lies a little beside the point, and both lie off the middle of the crop.
POINT = np.array([21.0, 23.0, 11.0])
BALL_CENTRE = POINT + np.array([1.5, -1, 0])


def ball(diameter_mm, *, is_volume=True):
    """Return a tilted crop somewhere in a patient. With a diameter of 0 it shows lung alone."""
    rng = np.random.default_rng(round(diameter_mm * 100))
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix() * SPACING_MM
    affine[:3, 3] = rng.normal(0, 100, 3)
    indices = np.moveaxis(np.indices(SHAPE)[::-1], 0, -1)
    depth_mm = diameter_mm / 2 - np.linalg.norm((indices - BALL_CENTRE) * SPACING_MM, axis=-1)
    hu = -850 + 880 * np.clip(0.5 + depth_mm, 0, 1) * (diameter_mm > 0) + rng.normal(0, 15, SHAPE)
    voxels = hu.astype(np.int16)[..., None]
    if is_volume:
        return Crop(voxels, affine, POINT)
    return Crop(voxels[int(POINT[2])][None], affine, POINT * [1, 1, 0])


def add_balls(project, diameters_mm, *, is_volume=True):
    """Add a case `ball-<diameter>` for each diameter, each of a patient of that name."""
    names = [f"ball-{each}" for each in diameters_mm]
    crops = [ball(each, is_volume=is_volume) for each in diameters_mm]
    case_import.add_cases(project, map(Incoming, names, names, crops))
