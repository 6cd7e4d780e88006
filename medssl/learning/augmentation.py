"""Augmentation on the device: each view of a case is one resampling at randomly moved points."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from medssl.learning.seeding import RandomSource


@dataclass(frozen=True)
class Strength:
    """Limits of the random changes, besides any rotation and mirroring.

    `shift` is a fraction of half the field. The next three are in the network's units of intensity, in
    which air to water, or black to white, is 1. `traits` is in standard deviations. `saturation` is a
    fraction of a colour's distance from grey.
    """

    scale: float = 0.0
    shift: float = 0.0
    noise: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0
    traits: float = 0.0
    saturation: float = 0.0


WEAK = Strength(scale=0.08, shift=0.045, noise=0.02, brightness=0.03, contrast=0.04, traits=0.3, saturation=0.15)
STRONG = Strength(scale=0.15, shift=0.08, noise=0.07, brightness=0.07, contrast=0.12, traits=0.8, saturation=0.3)


def random_sample(
    images: Tensor, points: Tensor, strength: Strength, random: RandomSource, centres: Tensor | float = 0.0
) -> Tensor:
    """Sample each image, shape (batch, channels, *space), at its own random movement of `points` about its centre."""
    n = len(images)
    dims = points.shape[-1]
    rotations = orthogonal(random.normal((n, dims, dims)))
    zoom = 1 + random.around_zero((n, 1, 1), strength.scale)
    return sample(images, points, rotations * zoom, centres + random.around_zero((n, 1, dims), strength.shift))


def random_intensity(view: Tensor, strength: Strength, random: RandomSource) -> Tensor:
    """Change the saturation, contrast and brightness of each view, shape (batch, channels, *points), and add noise."""
    flat = view.flatten(2)
    n, channels, n_points = flat.shape
    if channels == 3:
        flat = _random_saturation(flat, strength.saturation, random)
    noise = random.normal((n, 1, n_points))
    gain = random.around_zero((n, 1, 1), strength.contrast)
    # Half the change in brightness is each channel's own, which tints a colour picture.
    shared, own = (random.around_zero((n, each, 1), strength.brightness / 2) for each in (1, channels))
    offset = shared + own - gain * flat.mean(dim=2, keepdim=True)
    return (flat * (1 + gain) + (offset + noise * random.around_zero((n, 1, 1), strength.noise))).view_as(view)


def _random_saturation(colours: Tensor, limit: float, random: RandomSource) -> Tensor:
    """Move each picture's colours, shape (batch, 3, n_points), towards or away from their grey.

    torchvision's `adjust_saturation` takes one Python number for the whole batch, which a CUDA graph would freeze.
    """
    # torchvision takes seconds to import, which a run on CT would spend for nothing.
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    grey = rgb_to_grayscale(colours[..., None])[..., 0]
    return colours + random.around_zero((len(colours), 1, 1), limit) * (colours - grey)


def random_errors(shape: tuple[int, int], strength: Strength, random: RandomSource) -> Tensor:
    """Return errors for standardised traits, about as large as another outline of the same nodule would make."""
    return random.around_zero(shape, strength.traits)


def fixed_rotations(dims: int, n_rotations: int) -> Tensor:
    """Return the rotations and mirrorings that every prediction uses, shape (n_rotations, dims, dims)."""
    if dims == 3:
        return orthogonal(torch.randn(n_rotations, 3, 3, generator=torch.Generator().manual_seed(0)))
    # Steps of the golden angle stay evenly spread, and never map a fan of rays onto itself.
    angles = torch.arange(n_rotations) * math.pi * (3 - math.sqrt(5))
    mirror = 1 - 2 * (torch.arange(n_rotations) % 2)
    return torch.stack([angles.cos() * mirror, angles.sin() * mirror, -angles.sin(), angles.cos()], 1).view(-1, 2, 2)


def sample(images: Tensor, points: Tensor, rotations: Tensor, shifts: Tensor | float = 0.0) -> Tensor:
    """Interpolate at `points @ rotations + shifts`, where -1 and 1 are the edges of the field.

    Returns:
        Shape (batch, channels, *points.shape[:-1]).
    """
    dims = points.shape[-1]
    moved = (points.reshape(-1, dims) @ rotations + shifts).expand(len(images), -1, -1)
    grid = moved.view(len(images), *[1] * (dims - 1), -1, dims)
    values = grid_sample(images, grid, padding_mode="border", align_corners=False)
    return values.view(*images.shape[:2], *points.shape[:-1])


def orthogonal(gaussian: Tensor) -> Tensor:
    """Turn Gaussian matrices into uniform rotations and mirrorings, by Gram-Schmidt on their rows.

    It is written out because a CUDA graph cannot hold `torch.linalg.qr`.
    """
    rows: list[Tensor] = []
    for row in gaussian.unbind(1):
        for earlier in rows:
            row = row - (row * earlier).sum(dim=1, keepdim=True) * earlier
        rows.append(normalize(row, dim=1))
    return torch.stack(rows, dim=1)
