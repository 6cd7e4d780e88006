"""The network that outlines the nodule at a point: MONAI's residual U-Net, trained on phantoms alone."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from medssl.learning.measurement import fovea
from medssl.learning.measurement.folded_unet import FoldedUNet, channels_last
from medssl.learning.seeding import GLOBAL_GENERATOR

CHANNELS = (16, 32, 64, 64)
N_INPUTS = 4
N_EDGE_FEATURES = 8
# What the network says of the finding as a whole. The first is whether there is a nodule at the point at all.
SIGNS = ("nodule", "lobulated", "spiculated", "calcified", "subsolid")
# Bone and calcium tell an outline no more above this, and many data sets are clipped here.
HIGHEST_HU = 300
WEIGHTS_FOLDER = Path(__file__).parent
CPU = torch.device("cpu")
# Of slices (2) and of volumes (3). On the CPU a batch's activations stay in the cache. On a GPU they take about 1 GB.
CASES_PER_BATCH = {"cpu": {2: 128, 3: 8}, "cuda": {2: 4096, 3: 256}}


class BaseSegmenter(nn.Module):
    """From HU at the fovea's points, shape (batch, *space), to the logits of the outline and of `SIGNS`.

    The outline assumes that there is a nodule, so a faint one is still drawn whole. A subclass supplies the U-Net.
    """

    log_distance: Tensor
    signs: nn.Module

    def __init__(self, dims: int) -> None:
        super().__init__()
        self.dims = dims
        self.register_buffer("log_distance", fovea.points_mm(dims).norm(dim=-1).log() - 2, persistent=False)

    def forward(self, hu: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outline's logits, shaped as `hu`, and the signs' logits, shape (batch, len(SIGNS))."""
        features, outline = self._features_and_outline(self._inputs(hu))
        # The signs are read from the features at the point and from those inside the outline.
        every_other = (slice(None), *[slice(None, None, 2)] * self.dims)
        within = outline.detach()[every_other].sigmoid().flatten(1)[:, None] + 1e-4
        inside = (features.flatten(2) * within).sum(dim=2) / within.sum(dim=2)
        at_point = self._middle(features, 1).mean(dim=-1)
        return outline, self.signs(torch.cat([inside, at_point], dim=1))

    def _features_and_outline(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the U-Net's features at half the resolution, and the outline's logits."""
        raise NotImplementedError

    def _inputs(self, hu: Tensor) -> Tensor:
        """Return a lung window, a soft-tissue window, the contrast relative to the point's, and the distance."""
        hu = hu.clamp(-1024, HIGHEST_HU)
        per_image = (-1, *[1] * self.dims)
        around = self._middle(hu, hu.shape[-1] // 3)[:, ::7]
        lung = around.topk(around.shape[1] // 6 + 1, largest=False, sorted=False).values.amax(dim=1)
        lung = lung.clamp(max=-600).view(per_image)
        peak = self._middle(hu, 2).amax(dim=1).clamp(max=50).view(per_image)
        contrast = ((hu - lung) / (peak - lung).clamp(min=120)).clamp(-0.5, 1.5)
        channels = [(hu + 600) / 400, (hu / 150).clamp(min=-2) + 1, 3 * contrast - 1, self.log_distance.expand_as(hu)]
        return torch.stack(channels, dim=1).contiguous(memory_format=channels_last(self.dims))

    def _middle(self, values: Tensor, half_width: int) -> Tensor:
        middle = values.shape[-1] // 2
        for axis in range(-self.dims, 0):
            values = values.narrow(axis, middle - half_width, 2 * half_width)
        return values.flatten(-self.dims)


class Segmenter(BaseSegmenter):
    """The segmenter as it is trained."""

    def __init__(self, dims: int) -> None:
        # MONAI takes seconds to import, and only training needs it.
        from monai.networks.nets import UNet

        super().__init__(dims)
        self.unet = UNet(
            dims, N_INPUTS, N_EDGE_FEATURES, CHANNELS, strides=(2, 2, 2), num_res_units=2, act="relu", norm="batch"
        )
        self.outline = nn.Linear(N_EDGE_FEATURES, 1)
        nn.init.constant_(self.outline.bias, -4)  # Nearly every point is outside the nodule.
        self.signs = _sign_layers()
        self.to(memory_format=channels_last(dims))  # type: ignore[call-overload]

    def _features_and_outline(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        down, below, up = self.unet.model.children()
        features = below(down(inputs))
        return features, self.outline(up(features).movedim(1, -1))[..., 0]


class FoldedSegmenter(BaseSegmenter):
    """A trained segmenter as it is used, given its state. It has no batch statistics for training mode to change."""

    def __init__(self, dims: int, saved: Mapping[str, Tensor]) -> None:
        super().__init__(dims)
        self.unet = FoldedUNet(saved, fovea.SIDE[dims])
        with GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
            self.signs = _sign_layers().requires_grad_(False)
        self.signs.load_state_dict({name: saved[f"signs.{name}"] for name in self.signs.state_dict()})

    def _features_and_outline(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.unet.forward(inputs)


def _sign_layers() -> nn.Module:
    return nn.Sequential(nn.Linear(4 * CHANNELS[0], 64), nn.ReLU(), nn.Linear(64, len(SIGNS)))


def weights_name(dims: int) -> str:
    """Return the name of the file that holds the segmenter for slices (2) or for volumes (3)."""
    return f"segmenter_{dims}d.safetensors"


@cache
def pretrained(dims: int, device: torch.device = CPU) -> FoldedSegmenter:
    """Return the shipped segmenter for slices (2) or for volumes (3). Callers share it."""
    saved = {name: tensor.float() for name, tensor in load_file(WEIGHTS_FOLDER / weights_name(dims)).items()}
    return FoldedSegmenter(dims, saved).to(device).eval()
