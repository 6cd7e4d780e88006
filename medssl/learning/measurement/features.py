"""What a CT model is told of each nodule besides its image: a few numbers, from the outline on the network's grid.

They are smooth versions of what a radiologist measures, written in torch alone. So a bundle can hold them, and
saliency can follow them back to the image.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning.batches import map_batches
from medssl.learning.devices.memory import on_cpu_if_full
from medssl.learning.measurement import fovea
from medssl.learning.measurement.outlining import FovealOutlines, outline_twice
from medssl.learning.measurement.segmenter import CASES_PER_BATCH, CPU, SIGNS, BaseSegmenter, pretrained

# The width of the CT grids that `imaging.grid` cuts.
FIELD_MM = 48.0
# A row of features begins with the nodule's centre, as (x, y, z) from -1 to 1 across the field. These follow it.
TRAITS = ("log diameter", "log size of the sure part", "log uncalcified size", "calcified", "lobulated", "spiculated")
CENTRE = slice(3)
N_FEATURES = CENTRE.stop + len(TRAITS)
# Partial volume lowers calcium in a grid, so this is below the usual 200 HU.
CALCIUM_HU = 180


@dataclass(frozen=True)
class Measured:
    """What the segmenter found in each of some CT cases.

    Attributes:
        features: Of the network's grids, shape (n_cases, N_FEATURES).
        diameters_mm: The mean diameters, by which readers may have chosen.
    """

    features: NDArray
    diameters_mm: NDArray

    @classmethod
    def of(cls, grids: NDArray, device: torch.device = CPU) -> "Measured":
        """Measure grids whose crops are not at hand."""
        features = features_of(grids, device)
        return cls(features, diameters_of(features))

    def __getitem__(self, rows: NDArray) -> "Measured":
        return Measured(self.features[rows], self.diameters_mm[rows])


class FeatureExtractor(nn.Module):
    """From CT grids in HU, shape (batch, 1, *space), to their features, shape (batch, N_FEATURES)."""

    def __init__(self, dims: int, device: torch.device = CPU) -> None:
        super().__init__()
        self.segmenter: BaseSegmenter = pretrained(dims, device)

    def forward(self, grids: Tensor) -> Tensor:
        """Return the features."""
        sides = grids.new_tensor(grids.shape[2:])
        spacing_mm = FIELD_MM / sides

        def sample_around(shifts_mm: Tensor) -> Tensor:
            centres = (sides - 1) / 2 + shifts_mm / spacing_mm
            return fovea.foveate(grids[:, 0], spacing_mm, centres)

        found = outline_twice(self.segmenter, sample_around)
        # Where the two passes disagree, the given point is the better guess at the centre.
        shift_mm = found.shift_mm * found.agreement[:, None] ** 2
        centre = nn.functional.pad(shift_mm.flip(1) * 2 / FIELD_MM, (0, 3 - self.segmenter.dims))
        return torch.cat([centre, _traits(found)], dim=1)


def features_of(grids: NDArray | Tensor, device: torch.device = CPU) -> NDArray:
    """Return the features of CT grids of shape (n_cases, 1, *space)."""
    return on_cpu_if_full(device, partial(features_on_device, torch.as_tensor(grids))).cpu().numpy()


def features_on_device(grids: Tensor, device: torch.device) -> Tensor:
    """Return the features of CT grids, which may be anywhere, and leave them on the device that found them."""
    dims = grids.ndim - 2
    extractor = FeatureExtractor(dims, device)

    @torch.no_grad()
    def extract(batch: Tensor) -> Tensor:
        return extractor.forward(batch.to(device).float())

    return torch.cat(list(map_batches(extract, grids.split(CASES_PER_BATCH[device.type][dims]), device)))


def centres_of(features: Tensor, dims: int) -> Tensor:
    """Return the shifts that centre each case's sampling points on its nodule, shape (n_cases, 1, dims)."""
    return features[:, None, :dims]


def diameters_of(features: NDArray) -> NDArray:
    """Return each nodule's diameter in the axial plane, in mm."""
    return np.exp(features[:, CENTRE.stop + TRAITS.index("log diameter")], dtype=float)


def _traits(found: FovealOutlines) -> Tensor:
    """Return `TRAITS`, shape (batch, len(TRAITS))."""
    dims = found.hu.ndim - 1
    sizes = fovea.cell_sizes(dims).to(found.hu.device).flatten()
    probability = found.probability.flatten(1)
    # The square leaves out the faint haze far from the nodule, where the cells are large.
    masses = probability**2 * sizes
    weights = masses / masses.sum(dim=1, keepdim=True).clamp(min=1e-6)
    axial_mm = fovea.points_mm(dims).to(sizes.device).flatten(0, -2)[:, -2:]
    variance = (weights @ axial_mm**2 - (weights @ axial_mm) ** 2).mean(dim=1).clamp(min=0.01)
    # Along any axis, a uniform ball of diameter d has the variance d² / (4 (dims + 2)).
    log_diameter = (4 * (dims + 2) * variance).log() / 2
    # The constants keep the logarithms of next to nothing within bounds.
    log_sure_size = (probability**4 @ sizes + 1).log()
    log_uncalcified_size = ((masses * ((CALCIUM_HU - found.hu.flatten(1)) / 20).sigmoid()).sum(dim=1) + 5).log()
    signs = dict(zip(SIGNS, found.signs.unbind(1), strict=True))
    of_signs = [signs["calcified"].sigmoid(), signs["lobulated"], signs["spiculated"]]
    return torch.stack([log_diameter, log_sure_size, log_uncalcified_size, *of_signs], dim=1)
