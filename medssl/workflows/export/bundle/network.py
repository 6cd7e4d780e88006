"""Runs inside an exported bundle: an ensemble and its calibration as one module."""

from pathlib import Path

import torch
from torch import Tensor, nn

from medssl.errors import MedsslError
from medssl.learning.ensemble import Ensemble
from medssl.stats.calibration import Calibration
from medssl.stats.pool import among_real

WEIGHTS = Path("models", "model.pt")


class Calibrated(nn.Module):
    """This gives each class's probability if the case is a nodule and, where modelled, that of its being none."""

    slope: Tensor
    offsets: Tensor

    def __init__(self, ensemble: Ensemble, calibration: Calibration, n_classes: int) -> None:
        super().__init__()
        self.ensemble = ensemble
        self.n_classes = n_classes
        self.networks = nn.ModuleList(ensemble.networks)
        self.register_buffer("slope", torch.tensor(calibration.slope, dtype=torch.float64))
        self.register_buffer("offsets", torch.tensor(calibration.offsets, dtype=torch.float64))

    def forward(self, images: Tensor) -> Tensor:
        """Return the probabilities of a batch of grids."""
        # Any other grid would be sampled without complaint, at the wrong scale.
        if images.shape[1:] != self.ensemble.spec.image_shape:
            raise MedsslError("The images are not on the model's grid. Pass them through the bundle's preprocessing.")
        calibration = Calibration(self.slope.item(), self.offsets.cpu().numpy())
        probabilities = calibration.probabilities(self.ensemble.logits(images))
        probabilities[:, : self.n_classes] = among_real(probabilities, self.n_classes)
        return torch.tensor(probabilities, dtype=torch.float32, device=images.device)


def load_network(bundle_root: str, notes: dict[str, str], n_classes: int, device: torch.device | str) -> Calibrated:
    """Rebuild a bundle's network from its state dictionary and the `notes` of `Ensemble.to_arrays`."""
    state = torch.load(bundle_root / WEIGHTS, weights_only=True)
    calibration = Calibration(state.pop("slope").item(), state.pop("offsets").numpy())
    weights = {name.removeprefix("networks."): tensor.numpy() for name, tensor in state.items()}
    return Calibrated(Ensemble.from_arrays(weights, notes, torch.device(device)), calibration, n_classes).eval()
