"""What a CT model is told of each nodule besides its image: a few numbers, from the outline on the network's grid.

They are smooth versions of what a radiologist measures, written in torch alone. So a bundle can hold them, and
saliency can follow them back to the image.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning.measurement import fovea
from medssl.learning.measurement.outlining import FovealOutlines, outline_twice
from medssl.learning.measurement.segmenter import SIGNS, pretrained

# The width of the CT grids that `imaging.grid` cuts.
FIELD_MM = 48.0
# A row of features begins with the nodule's centre, as (x, y, z) from -1 to 1 across the field. These follow it.
TRAITS = ("log diameter", "log long axis", "calcified", "lobulated", "spiculated")
CENTRE = slice(3)
N_FEATURES = CENTRE.stop + len(TRAITS)
GRIDS_AT_A_TIME = {2: 128, 3: 16}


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
    def of(cls, grids: NDArray) -> "Measured":
        """Measure grids whose crops are not at hand."""
        features = features_of(grids)
        return cls(features, diameters_of(features))

    def __getitem__(self, rows: NDArray) -> "Measured":
        return Measured(self.features[rows], self.diameters_mm[rows])


class FeatureExtractor(nn.Module):
    """From CT grids in HU, shape (batch, 1, *space), to their features, shape (batch, N_FEATURES)."""

    def __init__(self, dims: int) -> None:
        super().__init__()
        self.segmenter = pretrained(dims)

    def forward(self, grids: Tensor) -> Tensor:
        """Return the features."""
        sides = grids.new_tensor(grids.shape[2:])
        spacing_mm = FIELD_MM / sides

        def sample_around(shifts_mm: Tensor) -> Tensor:
            centres = (sides - 1) / 2 + shifts_mm / spacing_mm
            return fovea.foveate(grids[:, 0], spacing_mm, centres.expand(len(grids), -1))

        found = outline_twice(self.segmenter, sample_around)
        centre = nn.functional.pad(found.shift_mm.flip(1) * 2 / FIELD_MM, (0, 3 - self.segmenter.dims))
        return torch.cat([centre, _traits(found)], dim=1)


@torch.no_grad()
def features_of(grids: NDArray | Tensor) -> NDArray:
    """Return the features of CT grids of shape (n_cases, 1, *space)."""
    dims = grids.ndim - 2
    extractor = FeatureExtractor(dims)
    batches = torch.as_tensor(grids).split(GRIDS_AT_A_TIME[dims])
    return torch.cat([extractor(batch.cpu().float()) for batch in batches]).numpy()


def centres_of(features: Tensor, dims: int) -> Tensor:
    """Return the shifts that centre each case's sampling points on its nodule, shape (n_cases, 1, dims)."""
    return features[:, None, :dims]


def diameters_of(features: NDArray) -> NDArray:
    """Return each nodule's diameter in the axial plane, in mm."""
    return np.exp(features[:, CENTRE.stop + TRAITS.index("log diameter")], dtype=float)


def _traits(found: FovealOutlines) -> Tensor:
    """Return `TRAITS`, shape (batch, len(TRAITS))."""
    dims = found.hu.ndim - 1
    # The square leaves out the faint haze far from the nodule, where the cells are large.
    masses = found.probability**2 * fovea.cell_sizes(dims).to(found.hu.device)
    weights = masses.flatten(1) / masses.flatten(1).sum(dim=1, keepdim=True).clamp(min=1e-6)
    points_mm = fovea.points_mm(dims).to(masses.device).flatten(0, -2)
    y, x = (points_mm - fovea.centroid_mm(masses)[:, None])[..., -2:].unbind(-1)
    yy, xx, xy = ((weights * product).sum(dim=1) for product in (y * y, x * x, x * y))
    # These are the mean and the larger of the eigenvalues of the outline's covariance in the axial plane.
    mean = (yy + xx) / 2 + 0.01
    larger = mean + (((yy - xx) / 2) ** 2 + xy**2 + 1e-6).sqrt()
    # Along any axis, a uniform ball of diameter d has the variance d² / (4 (dims + 2)).
    log_diameter, log_long_axis = ((4 * (dims + 2) * variance).log() / 2 for variance in (mean, larger))
    signs = dict(zip(SIGNS, found.signs.unbind(1), strict=True))
    traits = [log_diameter, log_long_axis, signs["calcified"].sigmoid(), signs["lobulated"], signs["spiculated"]]
    return torch.stack(traits, dim=1)
