"""Trained networks that predict together."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning.augmentation import fixed_rotations
from medssl.learning.measurement.features import features_of
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.seeding import GLOBAL_GENERATOR
from medssl.learning.step import mixed_precision

N_ROTATIONS = 6
VOXELS_PER_BATCH = {"cpu": 2**20, "cuda": 2**25}


@dataclass(frozen=True)
class Ensemble:
    """Networks of one spec, whose logits are averaged."""

    spec: NetworkSpec
    networks: Sequence[nn.Module]

    @property
    def device(self) -> torch.device:
        """Return the device that the networks are on."""
        return next(self.networks[0].parameters()).device

    @torch.no_grad()
    def logits(self, images: Tensor, cases: NDArray | None = None, features: NDArray | None = None) -> NDArray:
        """Return the mean logits over the networks and fixed rotations, for `cases` or for every image.

        Args:
            features: Those of every image, if they are at hand. Otherwise a network that needs them finds them.
        """
        device = self.device
        points = self.spec.points().to(device)
        rotations = fixed_rotations(self.spec.dims, N_ROTATIONS).to(device)
        rows = torch.as_tensor(np.arange(len(images)) if cases is None else cases, device=images.device)
        size = max(int(np.prod(self.spec.image_shape)), points.numel())
        batches = []
        for chosen in rows.split(max(1, VOXELS_PER_BATCH[device.type] // size)):
            batch = images[chosen].to(device).float()
            own = None
            if self.spec.uses_features:
                found = features_of(batch, device) if features is None else features[chosen.cpu().numpy()]
                own = batch.new_tensor(found)
            views = [self.spec.inputs(batch, own, points, rotation) for rotation in rotations]
            with mixed_precision(device):
                logits = [network.eval()(*view) for network in self.networks for view in views]
            batches.append(torch.stack(logits).float().mean(dim=0))
        return torch.cat(batches).cpu().numpy()

    def to_arrays(self) -> tuple[dict[str, NDArray], dict[str, str]]:
        """Return the weights, and the text from which `from_arrays` rebuilds their networks.

        Saved models hold the spec under the key `blueprint`.
        """
        state = nn.ModuleList(self.networks).state_dict()
        weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in state.items()}
        return weights, {"blueprint": json.dumps(asdict(self.spec)), "n_networks": str(len(self.networks))}

    @classmethod
    def from_arrays(cls, weights: dict[str, NDArray], notes: dict[str, str], device: torch.device) -> "Ensemble":
        """Rebuild on `device` the ensemble that `to_arrays` saved."""
        saved = json.loads(notes["blueprint"])
        spec = NetworkSpec(**{**saved, "image_shape": tuple(saved["image_shape"])})
        with GLOBAL_GENERATOR:
            networks = nn.ModuleList(spec.build() for _ in range(int(notes["n_networks"])))
        networks.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return cls(spec, list(networks.to(device)))
