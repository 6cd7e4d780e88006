"""From CT crops to their measurements, and to the features that a run needs of them."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.imaging.measurement import Measurement, measure
from medssl.learning.batches import map_batches
from medssl.learning.devices.memory import on_cpu_if_full
from medssl.learning.measurement.features import features_of
from medssl.learning.measurement.outlining import Finding, Outline, outline
from medssl.learning.measurement.segmenter import CASES_PER_BATCH


def measure_crops(crops: Iterable[Crop], device: torch.device | str = "cpu") -> Iterator[Measurement]:
    """Outline and measure the nodule at the centre of each crop. They must all be CT slices, or all CT volumes."""
    device = torch.device(device)

    def batches() -> Iterator[list[Crop]]:
        remaining = iter(crops)
        for first in remaining:
            yield [first, *islice(remaining, CASES_PER_BATCH[device.type][2 + first.is_volume] - 1)]

    def outlined(batch: list[Crop]) -> list[tuple[Crop, Outline]]:
        outlines = on_cpu_if_full(device, partial(outline, [_finding(crop) for crop in batch]))
        return list(zip(batch, outlines, strict=True))

    for pairs in map_batches(outlined, batches(), device):
        for crop, found in pairs:
            probability = found.probability if crop.is_volume else found.probability[None]
            start = found.start if crop.is_volume else np.r_[0, found.start]
            yield measure(
                crop, probability, start, nodule_probability=found.nodule_probability, agreement=found.agreement
            )


def features_of_crops(crops: list[Crop], device: torch.device | str = "cpu") -> NDArray:
    """Return the features of the grids that a run cuts from these crops, with a row for each."""
    return features_of(network_grids(crops, len(crops)), torch.device(device))


def _finding(crop: Crop) -> Finding:
    dims = 2 + crop.is_volume
    hu = crop.voxels[..., 0] if crop.is_volume else crop.voxels[0, ..., 0]
    return Finding(hu, crop.spacing_mm[:dims][::-1], crop.centre[:dims][::-1])
