"""The networks on offer, and where in the field each one looks."""

from dataclasses import dataclass
from pathlib import Path

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.errors import MedsslError
from medssl.learning.augmentation import sample
from medssl.learning.measurement.features import centres_of
from medssl.learning.networks import backbones
from medssl.learning.networks.measured import MeasuredNetwork
from medssl.learning.networks.rays import CALCIUM_HU, HU_PER_UNIT, LUNG_HU, RayNetwork, Windows, ray_points
from medssl.learning.networks.weights import load_weights
from medssl.learning.seeding import GLOBAL_GENERATOR
from medssl.learning.settings import BACKBONES

SOFT_TISSUE_HU = (-160, 240)
# Pixels a side that each convolutional network is given, in 2D and in 3D.
SIDES = {"cnn": {2: 28, 3: 20}, "resnet": {2: 32, 3: 24}, "densenet": {2: 32, 3: 32}}
# On CT they see the middle 34 mm of the 48 mm field.
CT_FIELD = 0.7
RAY_NETWORKS = {"measured": MeasuredNetwork, "rays": RayNetwork}


@dataclass(frozen=True)
class NetworkSpec:
    """All that is needed to build a network again and feed it.

    Attributes:
        image_shape: Of one case: (channels, *space).
        origin, unit: The network sees (value − origin) / unit.
    """

    network: str
    n_classes: int
    image_shape: tuple[int, ...]
    hounsfield: bool
    origin: float
    unit: float

    @classmethod
    def of(cls, images: NDArray, network: str, *, n_classes: int, hounsfield: bool) -> "NetworkSpec":
        """Return the spec of the named network for these images, or refuse one that cannot read them."""
        if network == "auto":
            network = "measured" if hounsfield else "cnn"
        if network in RAY_NETWORKS and not hounsfield:
            raise MedsslError(f"The network '{network}' reads CT in Hounsfield units. For pictures, choose 'cnn'.")
        if network.startswith(BACKBONES) and images.ndim == 5:
            raise MedsslError("Pretrained backbones by name are 2D. For volumes, choose 'resnet' with weights.")
        origin, top = (0, HU_PER_UNIT) if hounsfield else (images.min(), images.max())
        unit = float(top) - float(origin) or 1.0
        return cls(network, n_classes, images.shape[1:], hounsfield, float(origin), unit)

    @property
    def reads_rays(self) -> bool:
        """Tell whether the network samples the field along rays, and not on a grid."""
        return self.network in RAY_NETWORKS

    @property
    def uses_features(self) -> bool:
        """Tell whether the network is centred on the segmenter's outline, and is told the nodule's traits."""
        return self.network == "measured"

    @property
    def dims(self) -> int:
        """Return the number of spatial dimensions, 2 or 3."""
        return len(self.image_shape) - 1

    def scaled(self, values: Tensor) -> Tensor:
        """Return the values in the network's units."""
        return (values - self.origin) / self.unit

    def inputs(self, images: Tensor, features: Tensor | None, points: Tensor, rotations: Tensor) -> tuple[Tensor, ...]:
        """Return the network's arguments for unaugmented images. It takes their features only if it uses them."""
        if features is None:
            return (self.scaled(sample(images, points, rotations)),)
        return self.scaled(sample(images, points, rotations, centres_of(features, self.dims))), features

    def points(self) -> Tensor:
        """Return where the network samples the field, as (x, y, z) from -1 to 1."""
        if self.reads_rays:
            return ray_points(self.dims)
        side = SIDES[self.network][self.dims] if self.network in SIDES else backbones.side_of(self.network)
        axis = ((torch.arange(side) + 0.5) * 2 / side - 1) * (CT_FIELD if self.hounsfield else 1)
        return torch.stack(torch.meshgrid([axis] * self.dims, indexing="ij")[::-1], dim=-1)

    def build_seeded(self, seed: int, *, weights: str | None = None) -> nn.Module:
        """Return a network to train, whose start follows from the seed. Torch's own generator is left as it was."""
        with GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return self.build(pretrained=True, weights=weights)

    def build(self, *, pretrained: bool = False, weights: str | None = None) -> nn.Module:
        """Return a new network.

        It starts from the file `weights`, or else if `pretrained` from a backbone's own.
        """
        channels = 3 if self.hounsfield else self.image_shape[0]
        if self.reads_rays:
            body: nn.Module = RAY_NETWORKS[self.network](self.n_classes)
        elif self.network in SIDES:
            # MONAI takes seconds to import, which a run on rays would spend for nothing.
            from medssl.learning.networks import cnn

            body = cnn.build(self.network, self.dims, channels, self.n_classes)
        else:
            body = backbones.build(self.network, channels, self.n_classes, pretrained=pretrained and not weights)
        if weights:
            load_weights(body, Path(weights))
        if self.reads_rays:
            return body
        if self.hounsfield:
            first: nn.Module = Windows(LUNG_HU, SOFT_TISSUE_HU, CALCIUM_HU)
        else:
            first = backbones.channel_adapter(self.network, channels)
        layout = torch.channels_last if self.dims == 2 else torch.channels_last_3d
        return nn.Sequential(first, _Centred(layout), body).to(memory_format=layout)  # type: ignore[call-overload]


class _Centred(nn.Module):
    """From 0 to 1 to about unit variance, which pretrained weights expect, with the channels last in memory."""

    def __init__(self, layout: torch.memory_format) -> None:
        super().__init__()
        self.layout = layout

    def forward(self, images: Tensor) -> Tensor:
        return ((images - 0.45) * 4.4).contiguous(memory_format=self.layout)
