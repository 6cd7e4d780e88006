"""Outlining in two passes: around the given point, and then around the centre of what the first pass found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from medssl.learning.measurement import fovea
from medssl.learning.measurement.segmenter import CPU, BaseSegmenter, pretrained


@dataclass(frozen=True)
class FovealOutlines:
    """A batch of outlines at the fovea's points, shape (batch, *space), centred on the nodules.

    Attributes:
        shift_mm: From each given point to the middle of its fovea, shape (batch, dims).
        probability: That a point lies in the nodule, by the mean of both passes.
        agreement: The Dice coefficient of the two passes.
        signs: The logits of `SIGNS`, shape (batch, len(SIGNS)).
    """

    shift_mm: Tensor
    hu: Tensor
    probability: Tensor
    agreement: Tensor
    signs: Tensor


@dataclass(frozen=True)
class Finding:
    """A slice or a volume in HU, with the spacing of its voxels and the point's index, all in the order of its axes."""

    hu: NDArray
    spacing_mm: NDArray
    point: NDArray


@dataclass(frozen=True)
class Outline:
    """One outline on its image's own voxels.

    Attributes:
        probability: That a voxel lies in the nodule. It covers the part of the image that the segmenter saw.
        start: The image's index of the first voxel of that part.
        nodule_probability: That there is a nodule at the point at all.
        agreement: The Dice coefficient of the two passes.
    """

    probability: NDArray
    start: NDArray
    nodule_probability: float
    agreement: float


def outline_twice(segmenter: BaseSegmenter, sample_around: Callable[[Tensor], Tensor]) -> FovealOutlines:
    """Outline a batch. The second pass sees each image mirrored, so that its errors differ from the first's.

    Args:
        sample_around: Returns the HU at the fovea's points, given shifts in mm of shape (1 or batch, dims).
    """
    dims = segmenter.dims
    space = list(range(1, dims + 1))
    offsets = fovea.offsets_mm(dims).to(segmenter.log_distance.device)
    sizes = fovea.cell_sizes(dims).to(offsets.device)

    first, first_signs = segmenter(sample_around(offsets.new_zeros(1, dims)))
    first = first.sigmoid()
    # The square leaves out the faint haze far from the nodule, where the cells are large.
    shift_mm = fovea.centroid_mm(first**2 * sizes)
    hu = sample_around(shift_mm)
    second, second_signs = segmenter(hu.flip(space))
    second = second.flip(space).sigmoid()

    first = fovea.interpolate(first, [fovea.index_of(offsets + shift_mm[:, axis, None], dims) for axis in range(dims)])
    overlap = (2 * first * second * sizes).sum(space) / ((first**2 + second**2) * sizes).sum(space).clamp(min=1e-6)
    # The first pass judges whether the point lies on a nodule. The second was moved onto whatever lay near.
    signs = torch.cat([first_signs[:, :1], (first_signs + second_signs)[:, 1:] / 2], dim=1)
    return FovealOutlines(shift_mm, hu, (first + second) / 2, overlap, signs)


@torch.no_grad()
def outline(findings: Sequence[Finding], device: torch.device = CPU) -> list[Outline]:
    """Outline a batch of slices, or one of volumes, of any sizes and spacings."""
    dims = findings[0].hu.ndim
    shapes = [each.hu.shape for each in findings]
    spacings_mm = torch.tensor(np.array([each.spacing_mm for each in findings]), dtype=torch.float32)
    points = torch.tensor(np.array([each.point for each in findings]), dtype=torch.float32)
    groups = [[row for row, shape in enumerate(shapes) if shape == each] for each in set(shapes)]
    stacks = [torch.from_numpy(np.array([findings[row].hu for row in rows], np.float32)) for rows in groups]

    def sample_around(shifts_mm: Tensor) -> Tensor:
        # The images stay on the host, since they are larger than their foveas and differ in shape.
        centres = points + shifts_mm.cpu() / spacings_mm
        hu = torch.empty(len(findings), *[fovea.SIDE[dims]] * dims)
        for rows, images in zip(groups, stacks, strict=True):
            hu[rows] = fovea.foveate(images, spacings_mm[rows], centres[rows])
        return hu.to(device)

    found = outline_twice(pretrained(dims, device), sample_around)
    centres = points + found.shift_mm.cpu() / spacings_mm
    probabilities, starts = _on_voxels(found.probability.cpu(), centres, spacings_mm, torch.tensor(shapes))
    return list(map(Outline, probabilities, starts, found.signs[:, 0].sigmoid().tolist(), found.agreement.tolist()))


def _on_voxels(foveal: Tensor, centres: Tensor, spacings_mm: Tensor, shapes: Tensor) -> tuple[list[NDArray], NDArray]:
    """Return each fovea's values at its image's voxels within its reach, and the index of the first of them."""
    dims = foveal.ndim - 1
    reach = fovea.offsets_mm(dims)[-1] / spacings_mm
    starts = (centres - reach).ceil().clamp(min=0).minimum(shapes - 1)
    counts = ((centres + reach).floor().clamp(min=0).minimum(shapes - 1) + 1 - starts).int()
    # Every case is given as many voxels as the largest has, and then keeps its own.
    positions = []
    for axis, count in enumerate(counts.amax(dim=0).tolist()):
        indices = starts[:, axis, None] + torch.arange(count)
        positions.append(fovea.index_of((indices - centres[:, axis, None]) * spacings_mm[:, axis, None], dims))
    values = fovea.interpolate(foveal, positions).numpy()
    boxes = [tuple(map(slice, each)) for each in counts.tolist()]
    return [own[box] for own, box in zip(values, boxes, strict=True)], starts.int().numpy()
