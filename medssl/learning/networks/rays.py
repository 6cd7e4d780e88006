"""The default network for CT: it reads a nodule along rays from its centre.

A nodule's size, density and margin are all in how attenuation falls off outwards. One small perceptron reads
every ray, and the rays are averaged. So rotation needs no learning, a slice and a volume differ only in
where the rays point, and a few dozen labels are enough.
"""

import math

import torch
from torch import Tensor, nn

N_RAYS = {2: 16, 3: 32}
SAMPLES_PER_RAY = 14
WIDTH = 48
LUNG_HU = (-1000, 200)
CALCIUM_HU = (100, 400)
GROUND_GLASS_HU = (-950, -550)
SOLID_HU = (-550, 50)
MARGIN_HU = (0, 400)
HU_PER_UNIT = 1000


class Windows(nn.Module):
    """A layer that maps each channel's range of HU to 0 to 1.

    One channel in gives one channel out for every range.
    """

    low: Tensor
    width: Tensor

    def __init__(self, *ranges_hu: tuple[int, int]) -> None:
        super().__init__()
        low, high = torch.tensor(ranges_hu).T / HU_PER_UNIT
        self.register_buffer("low", low, persistent=False)
        self.register_buffer("width", high - low, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        """Return the windowed values, shape (batch, n_ranges, *points)."""
        shape = (-1, *[1] * (values.ndim - 2))
        return ((values - self.low.view(shape)) / self.width.view(shape)).clamp(0, 1)


def ray_points(dims: int) -> Tensor:
    """Return evenly spread rays, shape (n_rays, samples, dims), sampled most closely where small nodules end."""
    index = torch.arange(N_RAYS[dims])
    if dims == 2:
        angle = index * 2 * math.pi / len(index)
        directions = torch.stack([angle.cos(), angle.sin()], dim=1)
    else:
        angle = index * math.pi * (3 - math.sqrt(5))
        height = (2 * index + 1) / len(index) - 1
        radius = (1 - height**2).sqrt()
        directions = torch.stack([radius * angle.cos(), radius * angle.sin(), height], dim=1)
    return directions[:, None] * torch.linspace(0.2, 0.96, SAMPLES_PER_RAY)[:, None] ** 2


class RayNetwork(nn.Module):
    """One perceptron that reads every ray, and a linear head on the mean of the rays."""

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.windows = Windows(LUNG_HU, CALCIUM_HU, GROUND_GLASS_HU, SOLID_HU, MARGIN_HU)
        self.read = nn.Sequential(*_layer(len(self.windows.low) * SAMPLES_PER_RAY), *_layer(WIDTH))
        self.head = nn.Linear(WIDTH, n_classes)

    def forward(self, rays: Tensor) -> Tensor:
        """Return the logits of samples of shape (batch, 1, n_rays, samples)."""
        profiles = self.profiles(rays)
        read = self.read(profiles.flatten(0, 1))
        return self.head(read.unflatten(0, profiles.shape[:2]).mean(dim=1))

    def profiles(self, rays: Tensor) -> Tensor:
        """Return what the perceptron reads of each ray, shape (batch, n_rays, n_inputs). Nothing in it is learnt."""
        # The running minimum stays high only inside the nodule, so it drops the vessels and wall beyond.
        core = rays.cummin(dim=-1).values
        margin = rays.diff(dim=-1, prepend=rays[..., :1]).abs()
        return self.windows(torch.cat([rays, rays, core, core, margin], dim=1)).transpose(1, 2).flatten(2)


def _layer(n_inputs: int) -> list[nn.Module]:
    return [nn.Linear(n_inputs, WIDTH, bias=False), nn.BatchNorm1d(WIDTH), nn.ReLU(inplace=True)]
