"""Between a `Measurement` and what the store keeps of it. Nothing here loads torch: `measuring` makes them."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medssl.imaging.measurement import Measurement
from medssl.store import measurements
from medssl.store.measurements import StoredMeasurement
from medssl.store.project import Project

# This figure follows from the others. It is stored so that a run need unpack nothing.
MEAN_DIAMETER = "mean_diameter_mm"


def measurement_of(project: Project, case: int) -> Measurement | None:
    """Return the measurement of the case with this number, or None until it has one. A picture never has."""
    return measurements_of(project, [case]).get(case)


def measurements_of(project: Project, numbers: Sequence[int]) -> dict[int, Measurement]:
    """Return the measurements that these cases have so far, by their numbers."""
    stored = project.database.read(measurements.of_cases, numbers)
    return {number: unpacked(each) for number, each in stored.items()}


def count_unmeasured(project: Project) -> int:
    """Count the CT cases in use that have no measurement yet."""
    project.require("researcher")
    return len(project.database.read(measurements.unmeasured))


def packed(case: int, measurement: Measurement, features: NDArray) -> StoredMeasurement:
    """Return a case's measurement and its row of features as the store keeps them."""
    figures = {name: np.asarray(value).tolist() for name, value in vars(measurement).items() if name != "mask"}
    mask = zlib.compress(np.packbits(measurement.mask).tobytes())
    figures |= {"mask_shape": list(measurement.mask.shape), MEAN_DIAMETER: measurement.mean_diameter_mm}
    return StoredMeasurement(case, figures, features.tolist(), mask)


def unpacked(stored: StoredMeasurement) -> Measurement:
    """Return the measurement that `packed` was given."""
    figures: dict[str, Any] = {
        name: np.array(value) if isinstance(value, list) else value for name, value in stored.figures.items()
    }
    shape = figures.pop("mask_shape")
    del figures[MEAN_DIAMETER]
    bits = np.unpackbits(np.frombuffer(zlib.decompress(stored.mask), np.uint8), count=np.prod(shape))
    return Measurement(mask=bits.astype(bool).reshape(shape), **figures)
