"""Cases whose outline is known exactly, since no network draws it."""

import numpy as np

from medssl.imaging.crop import Crop
from medssl.imaging.measurement import measure
from medssl.store import cases, measurements
from medssl.workflows.cases.measurements import packed
from medssl.workflows.importing import case_import
from medssl.workflows.importing.case_import import Incoming

# An ellipsoid in a 42 mm cube, as (x, y, z) from the cube's middle. It is off centre, so that a flip would show.
CENTRE_MM = np.array([3, -2, 2])
RADII_MM = np.array([8, 5, 4.5])
SPACING_MM = np.array([0.5, 1, 2])
SHAPE = (21, 42, 84)


def ellipsoid():
    """Return the crop of the ellipsoid, and the probability that a perfect segmenter would give its voxels."""
    middle = (np.array(SHAPE[::-1]) - 1) / 2
    points_mm = (np.stack(np.indices(SHAPE)[::-1], axis=-1) - middle) * SPACING_MM
    radius = np.linalg.norm((points_mm - CENTRE_MM) / RADII_MM, axis=-1)
    voxels = np.where(radius <= 1, 40, -850).astype(np.int16)
    return Crop(voxels[..., None], np.diag([*SPACING_MM, 1]), middle), np.clip(2 - 1.5 * radius, 0, 1)


def add_outlined_cases(project, n_cases, *, agreement=1.0):
    """Add cases of the ellipsoid, with its measurement, and return that."""
    crop, probability = ellipsoid()
    case_import.add_cases(project, [Incoming(f"case-{number}", None, crop) for number in range(n_cases)])
    measurement = measure(crop, probability, np.zeros(3, int), nodule_probability=1.0, agreement=agreement)
    with project.database.writing() as connection:
        measurements.add(connection, [packed(case.id, measurement, np.zeros(1)) for case in cases.find(connection)])
    return measurement
