"""The points at which the segmenter sees a crop: close together at the nodule, and further apart outwards.

So a nodule of 4 mm and one of 30 mm are both drawn to about the same fraction of their size, on few points.
"""

import torch
from torch import Tensor

SIDE = {2: 32, 3: 24}
CENTRAL_STEP_MM = {2: 0.6, 3: 0.8}
# The step grows by a factor of e over this many points. The outermost then lie 23 mm from the middle.
GROWTH = {2: 6.1, 3: 4.5}


def offsets_mm(dims: int) -> Tensor:
    """Return the points' distances from the middle along each axis, shape (side,)."""
    return CENTRAL_STEP_MM[dims] * GROWTH[dims] * _from_middle(dims).sinh()


def steps_mm(dims: int) -> Tensor:
    """Return the length that each point stands for, shape (side,)."""
    return CENTRAL_STEP_MM[dims] * _from_middle(dims).cosh()


def cell_sizes(dims: int) -> Tensor:
    """Return the area or the volume that each point stands for, shape (*space)."""
    return torch.stack(torch.meshgrid([steps_mm(dims)] * dims, indexing="ij")).prod(dim=0)


def points_mm(dims: int) -> Tensor:
    """Return every point's place relative to the middle, shape (*space, dims)."""
    return torch.stack(torch.meshgrid([offsets_mm(dims)] * dims, indexing="ij"), dim=-1)


def centroid_mm(masses: Tensor) -> Tensor:
    """Return the centre of each of a batch of masses at the fovea's points, shape (batch, dims)."""
    points = points_mm(masses.ndim - 1).to(masses.device).flatten(0, -2)
    return masses.flatten(1) @ points / masses.flatten(1).sum(dim=1, keepdim=True).clamp(min=1e-6)


def index_of(distances_mm: Tensor, dims: int) -> Tensor:
    """Return the fractional index of each distance from the middle: the inverse of `offsets_mm`."""
    return GROWTH[dims] * (distances_mm / (CENTRAL_STEP_MM[dims] * GROWTH[dims])).asinh() + (SIDE[dims] - 1) / 2


def foveate(images: Tensor, spacing_mm: Tensor, centres: Tensor) -> Tensor:
    """Sample each image around its own centre. Beyond an image, its edge repeats.

    Args:
        images: Shape (batch, *space).
        spacing_mm: The voxels' size along each axis, shape (dims,) or (batch, dims).
        centres: Fractional indices, shape (batch, dims), or (1, dims) for one centre in them all.
    """
    dims = images.ndim - 1
    offsets = offsets_mm(dims).to(images.device)
    steps = steps_mm(dims).to(images.device)
    positions = [centres[:, axis, None] + offsets / spacing_mm[..., axis, None] for axis in range(dims)]
    return interpolate(images, positions, [steps / spacing_mm[..., axis, None] for axis in range(dims)])


def interpolate(images: Tensor, positions: list[Tensor], steps: list[Tensor] | None = None) -> Tensor:
    """Interpolate linearly along one axis at a time.

    Args:
        positions: For each axis, fractional indices of shape (batch or 1, n_points).
        steps: For each axis, how many voxels each point stands for. Over one, they are averaged.
    """
    for axis, wanted in enumerate(positions):
        size = images.shape[1]
        distance = (wanted.clamp(0, size - 1)[..., None] - torch.arange(size, device=images.device)).abs()
        width = steps[axis].clamp(min=1)[..., None] if steps else 1.0
        weights = (1 - distance / width).clamp(min=0)
        weights = weights / weights.sum(dim=-1, keepdim=True)
        # Each axis goes to the end as it is done, so that they finish in their first order.
        images = torch.einsum("bs...,bps->b...p", images, weights)
    return images


def _from_middle(dims: int) -> Tensor:
    return (torch.arange(SIDE[dims]) - (SIDE[dims] - 1) / 2) / GROWTH[dims]
