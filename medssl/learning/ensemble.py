"""Trained networks that predict together."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning.augmentation import fixed_rotations
from medssl.learning.batches import map_batches
from medssl.learning.devices.memory import on_cpu_if_full
from medssl.learning.devices.precision import mixed_precision
from medssl.learning.measurement.features import features_on_device
from medssl.learning.networks.ray_committee import RayCommittee
from medssl.learning.networks.rays import RayNetwork
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.seeding import GLOBAL_GENERATOR

N_ROTATIONS = 6
VOXELS_PER_BATCH = {"cpu": 2**19, "cuda": 2**25}


@dataclass(frozen=True)
class Ensemble:
    """Networks of one spec, whose logits are averaged."""

    spec: NetworkSpec
    networks: Sequence[nn.Module]

    @property
    def device(self) -> torch.device:
        """Return the device that the networks are on."""
        return next(self.networks[0].parameters()).device

    def logits(self, images: Tensor, cases: NDArray | None = None, features: NDArray | None = None) -> NDArray:
        """Return the mean logits over the networks and fixed rotations, for `cases` or for every image.

        Args:
            features: Those of every image, if they are at hand. Otherwise a network that needs them finds them.
        """
        return on_cpu_if_full(self.device, lambda device: self._on(device)._logits(images, cases, features))

    def _on(self, device: torch.device) -> "Ensemble":
        if device == self.device:
            return self
        # Through the host's arrays, since a full GPU has no room for a copy.
        return self.from_arrays(*self.to_arrays(), device)

    @torch.no_grad()
    def _logits(self, images: Tensor, cases: NDArray | None, features: NDArray | None) -> NDArray:
        device = self.device
        score = self._scorer()
        rows = torch.as_tensor(np.arange(len(images)) if cases is None else cases, device=images.device)
        known = None if features is None else torch.tensor(features, dtype=torch.float32, device=images.device)

        @torch.no_grad()
        def logits_of(chosen: Tensor) -> Tensor:
            batch = images[chosen].to(device).float()
            if not self.spec.uses_features:
                return score(batch, None)
            return score(batch, features_on_device(batch, device) if known is None else known[chosen].to(device))

        size = max(int(np.prod(self.spec.image_shape)), self.spec.points().numel())
        batches = rows.split(max(1, VOXELS_PER_BATCH[device.type] // size))
        return torch.cat(list(map_batches(logits_of, batches, device))).cpu().numpy()

    def _scorer(self) -> Callable[[Tensor, Tensor | None], Tensor]:
        """Return the function from a batch on the device, and its features if they are used, to its mean logits."""
        device = self.device
        points = self.spec.points().to(device)
        rotations = fixed_rotations(self.spec.dims, N_ROTATIONS).to(device)
        networks = [network.eval() for network in self.networks]
        if self.spec.reads_rays:
            committee = RayCommittee(cast(list[RayNetwork], networks))
            every_view = points @ rotations[:, None]
            unturned = torch.eye(self.spec.dims, device=device)
            return lambda batch, features: committee(*self.spec.inputs(batch, features, every_view, unturned))

        def one_by_one(batch: Tensor, features: Tensor | None) -> Tensor:
            views = [self.spec.inputs(batch, features, points, rotation) for rotation in rotations]
            with mixed_precision(device):
                logits = [network(*view) for network in networks for view in views]
            return torch.stack(logits).float().mean(dim=0)

        return one_by_one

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
