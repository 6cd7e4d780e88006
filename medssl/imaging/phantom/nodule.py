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
    SHAPE,
    SPACING_MM,
    Lung,
    Volume,
    fill_tubes,
    inside,
    make_lung,
    paint,
    texture,
    unit,
)
from medssl.imaging.phantom.shapes import (
    against_pleura,
    box_around_centre,
    calcium,
    depth_in_nodule,
    pleural_tags,
    spicules,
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
    _Profile(5.5, part_solid=0.02, ground_glass=0.08, lobulated=0.1, spiculated=0.03, calcified=0.35, cavitated=0.02),
    _Profile(9.5, part_solid=0.12, ground_glass=0.16, lobulated=0.4, spiculated=0.2, calcified=0.08, cavitated=0.04),
    _Profile(16.0, part_solid=0.26, ground_glass=0.05, lobulated=0.8, spiculated=0.7, calcified=0.02, cavitated=0.12),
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
    """Return the lung's attenuation with a nodule grown in it."""
    kind = rng.random()
    ground_glass = kind < profile.ground_glass
    solid = kind >= profile.ground_glass + profile.part_solid
    lobulated = rng.random() < profile.lobulated
    spiculated = rng.random() < profile.spiculated
    tissue_hu = rng.uniform(25, 65)
    core_mm = radius_mm if solid else radius_mm * rng.uniform(0.4, 0.65)

    box, points = box_around_centre(1.65 * radius_mm + 3)
    depth = depth_in_nodule(rng, points, radius_mm, lobulated=lobulated)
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
        strands = fill_tubes(spicules(rng, core_mm))
        if lung.pleura is not None and 0 < lung.pleura.distance_mm - core_mm < 14:
            strands = np.maximum(strands, fill_tubes(pleural_tags(rng, lung.pleura)))
        hu += strands * np.maximum(tissue_hu - hu, 0)
        # Strands too fine to resolve show as a ragged fringe.
        fringe = inside(depth - (radius_mm - core_mm) + 0.6 + 0.7 * rough, 3.0)
        local += rng.uniform(0.15, 0.4) * fringe * np.maximum(tissue_hu - local, 0)
    roughness = 0.1 if spiculated or not solid else 0.035
    core = depth - (radius_mm - core_mm) + roughness * min(core_mm, 7.0) * rough
    if lung.pleura is not None:
        core = against_pleura(core, lung.pleura.depth_mm[box])
    paint(local, inside(core, rng.uniform(0.8, 1.4) if solid else 2.0), tissue_hu + 9 * rough)

    if solid and rng.random() < profile.calcified:
        paint(local, calcium(rng, core, radius_mm), rng.uniform(500, 1200))
    elif solid and radius_mm > 4.5 and rng.random() < profile.cavitated:
        # Off centre, which leaves the wall thicker on one side.
        centre = unit(rng.standard_normal(3) * (0.3, 1, 1)) * 0.42 * radius_mm
        distance = np.linalg.norm(points - centre.astype(np.float32)[:, None, None, None], axis=0)
        cavity = rng.uniform(0.28, 0.38) * radius_mm - distance + 0.5 * rough
        cavity = np.minimum(cavity, np.linalg.norm(points, axis=0) - 1.2)  # The centre voxel stays tissue.
        paint(local, inside(np.minimum(cavity, core - 1.2)), AIR_HU)
    return hu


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
