"""An ensemble and its calibration as one TorchScript module."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from medssl.errors import MedsslError
from medssl.learning.augmentation import fixed_rotations
from medssl.learning.ensemble import N_ROTATIONS, Ensemble
from medssl.learning.measurement.features import FeatureExtractor
from medssl.stats.calibration import Calibration
from medssl.workflows.runs.models import Model

TOLERANCE = 1e-4


class _Logits(nn.Module):
    """One case's logits. Its views make up the batch, so that each network is traced once."""

    def __init__(self, ensemble: Ensemble) -> None:
        super().__init__()
        self.spec = ensemble.spec
        self.networks = nn.ModuleList(ensemble.networks)
        self.extractor = FeatureExtractor(self.spec.dims) if self.spec.uses_features else None
        self.register_buffer("points", self.spec.points())
        self.register_buffer("rotations", fixed_rotations(self.spec.dims, N_ROTATIONS))

    def forward(self, image: Tensor) -> Tensor:
        """Return one image's logits, averaged over the views and the networks."""
        points = self.get_buffer("points")
        features = self.extractor(image) if self.extractor else None
        views = [self.spec.inputs(image, features, points, each) for each in self.get_buffer("rotations")]
        inputs = list(map(torch.cat, zip(*views, strict=True)))
        return torch.cat([network(*inputs) for network in self.networks]).mean(dim=0)


class Calibrated(nn.Module):
    """This gives each class's probability if the case is a nodule and, where modelled, that of its being none."""

    offsets: Tensor

    def __init__(self, logits: nn.Module, calibration: Calibration, n_classes: int, shape: list[int]) -> None:
        super().__init__()
        self.logits = logits
        self.slope = calibration.slope
        self.n_classes = n_classes
        self.shape = shape
        self.register_buffer("offsets", torch.tensor(calibration.offsets, dtype=torch.float32))

    def forward(self, images: Tensor) -> Tensor:
        """Return the probabilities of a batch of grids."""
        # Any other grid would be sampled without complaint, at the wrong scale.
        if list(images.shape[1:]) != self.shape:
            raise ValueError("The images are not on the model's grid. Pass them through the bundle's preprocessing.")
        scores = self.slope * torch.stack([self.logits(image) for image in images.float().split(1)]) + self.offsets
        return torch.cat([scores[:, : self.n_classes].softmax(1), scores.softmax(1)[:, self.n_classes :]], dim=1)


def traced(model: Model, n_classes: int) -> nn.Module:
    """Return a model as TorchScript.

    A trace keeps only the branches that its example took, so it is checked on other images before it is trusted.
    """
    ensemble = model.ensemble
    spec = ensemble.spec
    noise = torch.rand(3, *spec.image_shape, generator=torch.Generator().manual_seed(0))
    images = spec.origin + spec.unit * (2 * noise - 1 if spec.hounsfield else noise)
    # The tracer warns of each shape that it fixes, and torch that TorchScript is old. MONAI loads nothing newer.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        logits = torch.jit.trace(_Logits(ensemble).eval(), images[:1], check_trace=False)
        network = torch.jit.script(Calibrated(logits, model.calibration, n_classes, list(spec.image_shape)).eval())
        with torch.jit.optimized_execution(False):
            found = torch.stack([logits(image) for image in images[1:].split(1)])
    if not np.allclose(found, ensemble.logits(images[1:]), rtol=TOLERANCE, atol=TOLERANCE):
        raise MedsslError(f"The network '{spec.network}' gives other answers once exported. Train with another.")
    return network
