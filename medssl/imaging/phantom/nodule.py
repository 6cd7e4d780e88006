"""Seeded, synthetic chest-CT crops with a nodule at the centre, for the demo.

The classes overlap, as they do in the clinic. Size is the main cue; calcification and a smooth margin lean
benign; spiculation, lobulation and a part-solid texture lean malignant. The rates are chosen to make a
learnable demo and are not clinical estimates.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from medssl.imaging.phantom.anatomy import (
    AIR_HU,
    AXES_MM,
    SHAPE,
    SPACING_MM,
    Lung,
    Pleura,
    Tubes,
    Volume,
    fill_tubes,
    inside,
    make_lung,
    paint,
    texture,
    unit,
)

__all__ = ["CLASSES", "SPACING_MM", "Phantom", "make_phantom"]

CLASSES = ("benign", "indeterminate", "malignant")

_DIAMETER_LOG_SD = 0.27
_DIAMETER_RANGE_MM = (3.5, 28.0)
_SCANNER_RANGE_HU = (-1024, 3071)


@dataclass(frozen=True)
class Phantom:
    """One synthetic crop.

    Attributes:
        voxels: Hounsfield units, shape (33, 65, 65) as z, y, x, with the nodule at the centre voxel.
        diameter_mm: The nodule's mean diameter, with its ground glass and without its spicules.
            A nodule that reaches the pleura is cut off there, and is narrower in that direction.
    """

    voxels: NDArray[np.int16]
    diameter_mm: float


@dataclass(frozen=True)
class _Profile:
    """A class's typical size, and its chance of showing each sign."""

    median_diameter_mm: float
    part_solid: float
    ground_glass: float
    lobulated: float
    spiculated: float
    calcified: float
    cavitated: float


_PROFILES = (
    _Profile(
        5.5,
        part_solid=0.02,
        ground_glass=0.08,
        lobulated=0.1,
        spiculated=0.03,
        calcified=0.35,
        cavitated=0.02,
    ),
    _Profile(9.5, part_solid=0.12, ground_glass=0.16, lobulated=0.4, spiculated=0.2, calcified=0.08, cavitated=0.04),
    _Profile(
        16.0,
        part_solid=0.26,
        ground_glass=0.05,
        lobulated=0.8,
        spiculated=0.7,
        calcified=0.02,
        cavitated=0.12,
    ),
)


def make_phantom(label: int, rng: np.random.Generator) -> Phantom:
    """Draw one crop whose nodule is of the class `CLASSES[label]`.

    >>> make_phantom(2, np.random.default_rng(0)).voxels.shape
    (33, 65, 65)
    """
    if label not in range(len(CLASSES)):
        raise ValueError(f"The label is {label!r}. Use 0, 1 or 2, an index into {CLASSES}.")
    # Separate streams, so that the nodule's draws cannot shift those of the lung or the scanner.
    lung_rng, nodule_rng, scanner_rng = (np.random.default_rng(seed) for seed in rng.integers(2**63, size=3))
    profile = _PROFILES[label]
    size = profile.median_diameter_mm * nodule_rng.lognormal(0, _DIAMETER_LOG_SD)
    diameter_mm = float(np.clip(size, *_DIAMETER_RANGE_MM))
    lung = make_lung(lung_rng)
    hu = _with_nodule(lung, nodule_rng, profile, diameter_mm / 2)
    if lung.pleura is not None:
        paint(hu, inside(lung.pleura.depth_mm - 1), lung.hu)  # Strands and ground glass end at the pleura.
    return Phantom(_scan(hu, scanner_rng), diameter_mm)


def _with_nodule(lung: Lung, rng: np.random.Generator, profile: _Profile, radius_mm: float) -> Volume:
    """The lung's attenuation with a nodule grown in it."""
    kind = rng.random()
    ground_glass = kind < profile.ground_glass
    solid = kind >= profile.ground_glass + profile.part_solid
    lobulated, spiculated = rng.random() < profile.lobulated, rng.random() < profile.spiculated
    tissue_hu = rng.uniform(25, 65)
    core_mm = radius_mm if solid else radius_mm * rng.uniform(0.4, 0.65)

    reach_mm = 1.65 * radius_mm + 3
    box = tuple(slice(*np.searchsorted(axis, (-reach_mm, reach_mm))) for axis in AXES_MM)
    points = np.stack(np.meshgrid(*(axis[part] for axis, part in zip(AXES_MM, box, strict=True)), indexing="ij"))
    depth = _depth_in_nodule(rng, points, radius_mm, lobulated=lobulated)
    rough = texture(rng, 2.0, depth.shape)
    hu = lung.hu.copy()
    local = hu[box]

    if not solid:
        # Ground glass fills part of the air, so vessels stay visible through it.
        haze = inside(depth + 0.1 * radius_mm * rough, 1 + 0.3 * radius_mm)
        local += haze * rng.uniform(0.28, 0.46) * (1 + 0.16 * rough) * np.maximum(tissue_hu - local, 0)
    if ground_glass:
        return hu
    if spiculated:
        strands = fill_tubes(_spicules(rng, core_mm))
        if lung.pleura is not None and 0 < lung.pleura.distance_mm - core_mm < 14:
            strands = np.maximum(strands, fill_tubes(_pleural_tags(rng, lung.pleura)))
        hu += strands * np.maximum(tissue_hu - hu, 0)
        # Strands too fine to resolve show as a ragged fringe.
        fringe = inside(depth - (radius_mm - core_mm) + 0.6 + 0.7 * rough, 3.0)
        local += rng.uniform(0.15, 0.4) * fringe * np.maximum(tissue_hu - local, 0)
    roughness = 0.1 if spiculated or not solid else 0.035
    core = depth - (radius_mm - core_mm) + roughness * min(core_mm, 7.0) * rough
    if lung.pleura is not None:
        core = _against_pleura(core, lung.pleura.depth_mm[box])
    paint(local, inside(core, rng.uniform(0.8, 1.4) if solid else 2.0), tissue_hu + 9 * rough)

    if solid and rng.random() < profile.calcified:
        paint(local, _calcium(rng, core, radius_mm), rng.uniform(500, 1200))
    elif solid and radius_mm > 4.5 and rng.random() < profile.cavitated:
        # Off centre, which leaves the wall thicker on one side.
        centre = unit(rng.standard_normal(3) * (0.3, 1, 1)) * 0.42 * radius_mm
        distance = np.linalg.norm(points - centre.astype(np.float32)[:, None, None, None], axis=0)
        cavity = rng.uniform(0.28, 0.38) * radius_mm - distance + 0.5 * rough
        cavity = np.minimum(cavity, np.linalg.norm(points, axis=0) - 1.2)  # The centre voxel stays tissue.
        paint(local, inside(np.minimum(cavity, core - 1.2)), AIR_HU)
    return hu


def _depth_in_nodule(rng: np.random.Generator, points: Volume, radius_mm: float, *, lobulated: bool) -> Volume:
    """Depth below the surface of a tilted ellipsoid with lobes, at points of shape (3, z, y, x)."""
    stretch = rng.normal(0, 0.12, 3).clip(-0.2, 0.2)
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0] * np.exp(stretch - stretch.mean())[:, None]
    warped = axes.astype(np.float32) @ points.reshape(3, -1)
    distance = np.sqrt((warped * warped).sum(axis=0))
    n_lobes, height, sharpness = (12, 0.5, 7.0) if lobulated else (5, 0.2, 3.0)
    lobes = unit(rng.standard_normal((n_lobes, 3))).astype(np.float32)
    heights = rng.uniform(0.5 * height, height, (n_lobes, 1)).astype(np.float32)
    # The tallest lobe wins, which leaves the sharp notches that a sum would smooth away.
    relief = (heights * np.exp(sharpness * (lobes @ (warped / np.maximum(distance, 1e-3)) - 1))).max(axis=0)
    depth = radius_mm * (1 + relief - relief.mean()) - distance
    return np.asarray(depth.reshape(points.shape[1:]), dtype=np.float32)


def _against_pleura(depth_mm: Volume, wall_depth_mm: Volume) -> Volume:
    """Broaden the nodule's base where it meets the pleura, and stop it there."""
    base = 1.2 * inside(wall_depth_mm + 1.2, 2.4)
    return np.asarray(np.minimum(depth_mm + base, 1.0 - wall_depth_mm))


def _spicules(rng: np.random.Generator, radius_mm: float) -> Tubes:
    n = int(rng.uniform(7, 12) * radius_mm) + 8
    direction = unit(rng.standard_normal((n, 3)))
    length = (2 + 0.55 * radius_mm) * rng.uniform(0.4, 1.6, (n, 1))
    start = 0.8 * radius_mm * direction
    end = radius_mm * direction + length * unit(rng.normal(direction, 0.3))
    base = rng.uniform(0.55, 1.1, n) * min(1.0, 0.4 + radius_mm / 12)
    return Tubes(start, end, base, np.full(n, 0.2), rng.normal(0, 0.5, (n, 3)))


def _pleural_tags(rng: np.random.Generator, pleura: Pleura) -> Tubes:
    """Strands to the pleura, which widen where they tent it."""
    n = int(rng.integers(1, 3))
    direction = unit(rng.normal(pleura.outward, (0.06, 0.3, 0.3), (n, 3)))
    end = direction * pleura.distance_mm / np.maximum(direction @ pleura.outward, 0.6)[:, None]
    tent = end - 3 * direction
    return Tubes(
        start=np.concatenate([0 * end, end + direction]),
        end=np.concatenate([end, tent]),
        start_radius=np.repeat([0.9, 1.7], n),
        end_radius=np.repeat([0.45, 0.4], n),
        bow=rng.normal(0, 0.2, (2 * n, 3)),
    )


def _calcium(rng: np.random.Generator, depth_mm: Volume, radius_mm: float) -> Volume:
    """Share of each voxel that is calcified, in one of the patterns that mark a benign nodule."""
    pattern = rng.choice(("central", "popcorn", "diffuse"), p=(0.35, 0.2, 0.45))
    if pattern == "central":
        return inside(depth_mm - 0.55 * radius_mm)
    if pattern == "popcorn":
        clumps = texture(rng, 1.3, depth_mm.shape)
        return inside(np.minimum(depth_mm - 0.2 * radius_mm, clumps - 0.1))
    return inside(depth_mm - 0.4)


def _scan(hu: Volume, rng: np.random.Generator) -> NDArray[np.int16]:
    """Image the anatomy with one scanner's kernel, slice thickness and dose."""
    sharpness = rng.random()
    blur = 0.85 - 0.45 * sharpness
    image = ndimage.gaussian_filter(hu, (rng.uniform(0.3, 0.6), blur, blur), truncate=3, mode="nearest")

    # Filtered back-projection leaves noise without low frequencies, in streaks along the body's long axis.
    white = rng.standard_normal(SHAPE, dtype=np.float32)
    grain = 0.8 - 0.35 * sharpness
    noise = ndimage.gaussian_filter(white, (0.4, grain, grain * rng.uniform(1, 1.5)), truncate=2.5, mode="wrap")
    noise -= 0.7 * ndimage.uniform_filter(noise, (1, 5, 5), mode="wrap")
    noise_hu = (10 + 22 * sharpness**2) * rng.lognormal(0, 0.25)
    image += noise * (noise_hu / float(noise.std()))
    return np.asarray(np.rint(image).clip(*_SCANNER_RANGE_HU), dtype=np.int16)
