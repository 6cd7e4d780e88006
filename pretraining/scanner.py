"""A simulated scanner of any kernel, slice thickness and dose, and the outline that a reader would draw on its image.

Blur, thick slices and resampling all act on one axis at a time, so each is a small matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr

from medssl.imaging.phantom.anatomy import AXES_MM, Volume, inside

SLICES_MM = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 5.0)
SLICE_CHANCES = (0.18, 0.27, 0.07, 0.14, 0.22, 0.09, 0.03)
# In a lung window, a nodule seems to end where its contrast has fallen to about this fraction of its peak.
VISIBLE_EDGE = 0.35


@dataclass(frozen=True)
class Scan:
    """An image in HU, the share of each voxel that is outlined, and their spacing as (z, y, x)."""

    hu: Volume
    outline: Volume
    spacing_mm: tuple[float, float, float]


def scan(rng: Generator, hu: Volume, extent: Volume) -> Scan:
    """Image the anatomy, a little enlarged or reduced, and outline the nodule whose extent is given."""
    thickness_mm = float(rng.choice(SLICES_MM, p=SLICE_CHANCES))
    pixel_mm = rng.uniform(0.55, 0.95)
    spacing_mm = (thickness_mm * float(rng.choice((1, 0.75), p=(0.7, 0.3))), pixel_mm, pixel_mm)
    zoom = rng.uniform(0.85, 1.15)
    sharpness = rng.beta(1.2, 1.6)
    kernel_mm = 0.85 - 0.45 * sharpness
    # Breathing and the heartbeat blur one direction more than the other.
    blurs_mm = (0.3 + 0.15 * thickness_mm, kernel_mm + rng.exponential(0.06), kernel_mm + rng.exponential(0.06))

    matrices = []
    for axis, step, width, blur in zip(AXES_MM, spacing_mm, (thickness_mm, 0.3, 0.3), blurs_mm, strict=True):
        positions = np.arange(zoom * axis[0] + step * rng.random(), zoom * axis[-1], step)
        matrices.append(_window(positions, zoom * axis, width, blur))
    # Readers outline slice by slice, and pass over the slices that a nodule only grazes.
    thin = matrices[0] ** 3
    visible = _along_axes(extent, [thin / thin.sum(axis=1, keepdims=True), *matrices[1:]])
    if sharpness > 0.6:
        # A sharp kernel overshoots at edges.
        overshoot = rng.uniform(0, 0.8)
        matrices[1:] = [each + overshoot * (each - _blur(len(each), 1.3) @ each) for each in matrices[1:]]
    image = _along_axes(hu, matrices)
    noise_hu = (13 + 55 * sharpness**2) * rng.lognormal(0, 0.45) / thickness_mm**0.3
    image += noise_hu * _noise(rng, image.shape, sharpness)

    peak = float(np.clip(visible.max(), 1e-3, 1))
    return Scan(image.clip(-1024, 3071), inside(visible / peak - VISIBLE_EDGE, 0.2), spacing_mm)


def resampled(original: Scan, step_mm: float, rng: Generator) -> Scan:
    """Return the scan on a grid of cubes, as many data sets are stored."""
    matrices = []
    for size, spacing in zip(original.hu.shape, original.spacing_mm, strict=True):
        positions = np.arange(rng.random(), size - 1, step_mm / spacing)
        matrices.append(np.maximum(1 - np.abs(positions[:, None] - np.arange(size)), 0).astype(np.float32))
    return Scan(_along_axes(original.hu, matrices), _along_axes(original.outline, matrices), (step_mm,) * 3)


def _window(positions: NDArray, sources: NDArray, width: float, blur: float) -> NDArray:
    """Return the weights, shape (positions, sources), of a slab of this width whose edges are blurred."""
    distance = positions[:, None] - sources
    weights = ndtr((distance + width / 2) / blur) - ndtr((distance - width / 2) / blur)
    weights[weights < 1e-6] = 0  # Subnormal floats would slow the products down.
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _blur(size: int, voxels: float) -> NDArray:
    return _window(np.arange(size), np.arange(size), 0.1, voxels)


def _noise(rng: Generator, shape: tuple[int, ...], sharpness: float) -> Volume:
    """Return noise of unit variance that lacks low frequencies and runs in streaks, as back-projection leaves it."""
    white = rng.random(shape, dtype=np.float32) - 0.5
    grain = 0.85 - 0.4 * sharpness
    across = _blur(shape[1], grain) - 0.6 * _blur(shape[1], 2.2)
    along = _blur(shape[2], grain * (1 + rng.exponential(0.5)))
    noise = _along_axes(white, [_blur(shape[0], rng.uniform(0.2, 0.6)), across, along])
    return np.asarray(noise / noise.std())


def _along_axes(volume: Volume, matrices: Sequence[NDArray]) -> Volume:
    z, y, x = matrices
    return np.asarray(y @ np.tensordot(z, volume, 1) @ x.T)
