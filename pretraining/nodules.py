"""Nodules of every size, shape and density, each with the part of the crop that a radiologist would call nodule."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from medssl.imaging.phantom.anatomy import (
    SHAPE,
    Lung,
    Tubes,
    Volume,
    fill_tubes,
    inside,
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

RADIUS_RANGE_MM = (1.2, 16.0)


@dataclass(frozen=True)
class Grown:
    """A lung with a nodule in it, before it is scanned.

    Attributes:
        extent: 1 in the nodule and 0 outside.
        signs: Whether the nodule shows each sign, by name.
    """

    hu: Volume
    extent: Volume
    signs: dict[str, bool]


def typical_radius_mm(rng: Generator) -> float:
    """Draw a radius. Most nodules are small, but large ones must be seen often enough to be learnt."""
    if rng.random() < 0.52:
        return float(rng.lognormal(np.log(2.3), 0.33))
    return float(np.exp(rng.uniform(np.log(3), np.log(15))))


def grow_nodule(rng: Generator, lung: Lung, radius_mm: float) -> Grown:
    """Grow one nodule at the lung's centre."""
    kind = rng.choice(("solid", "part-solid", "ground glass"), p=(0.66, 0.18, 0.16))
    # Ground glass is seldom noticed while it is tiny.
    radius_mm = float(np.clip(radius_mm + (kind != "solid") * rng.uniform(0, 1.8), *RADIUS_RANGE_MM))
    is_large = radius_mm > 4
    signs = {
        "lobulated": rng.random() < (0.55 if is_large else 0.25),
        "spiculated": kind != "ground glass" and rng.random() < (0.4 if is_large else 0.12),
        "calcified": kind == "solid" and rng.random() < 0.16,
        "subsolid": kind != "solid",
    }
    box, points = box_around_centre(1.9 * radius_mm + 3)
    depth = _depth(rng, points, radius_mm, lobulated=signs["lobulated"])
    in_lung: float | Volume = 1.0
    if lung.pleura is not None:
        depth = against_pleura(depth, lung.pleura.depth_mm[box] + rng.uniform(0, 1))
        in_lung = inside(-lung.pleura.depth_mm)

    hu = lung.hu.copy()
    tissue_hu = rng.uniform(-10, 90)
    strands = _strands(rng, lung, radius_mm, spiculated=signs["spiculated"]) * in_lung
    hu += strands * np.maximum(tissue_hu - hu, 0)
    filled = _filled(rng, depth, radius_mm, kind=kind, ragged=signs["spiculated"])
    local = hu[box]
    local += filled * np.maximum(tissue_hu - local, 0)
    if kind == "solid":
        # Inside a solid nodule, neither an enhanced vessel nor the wall's muscle shows.
        local -= inside(depth - 1) * np.maximum(local - tissue_hu, 0)

    extent = np.zeros(SHAPE, np.float32)
    extent[box] = inside(depth)
    if signs["calcified"]:
        paint(local, calcium(rng, depth, radius_mm), rng.uniform(350, 1600))
    elif radius_mm > 3.5 and rng.random() < 0.16:
        _add_air(rng, local, depth, radius_mm)
    return Grown(hu, extent, signs)


def _depth(rng: Generator, points: Volume, radius_mm: float, *, lobulated: bool) -> Volume:
    """Return the depth below the nodule's surface: an ovoid, at times flat, angular or irregular."""
    stretch = rng.normal(0, rng.uniform(0.05, 0.3), 3).clip(-0.45, 0.45)
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0] * np.exp(stretch - stretch.mean())[:, None]
    warped = np.tensordot(axes.astype(np.float32), points, 1)
    if rng.random() < 0.55:
        for axis in warped:
            axis += rng.uniform(0.1, 0.35) * radius_mm * texture(rng, max(1.1 * radius_mm, 2), axis.shape)
    if lobulated and radius_mm > 3.5 and rng.random() < 0.5:
        return _confluent(rng, warped, radius_mm)
    if radius_mm < 6 and rng.random() < 0.15:
        # Lymph nodes in the lung are often triangular.
        faces = unit(rng.standard_normal((4, 3))).astype(np.float32)
        below_faces = 0.7 * radius_mm - np.tensordot(faces, warped, 1).max(axis=0)
        return np.minimum(depth_in_nodule(rng, warped, 1.2 * radius_mm, lobulated=lobulated), below_faces)
    return depth_in_nodule(rng, warped, radius_mm, lobulated=lobulated)


def _confluent(rng: Generator, points: Volume, radius_mm: float) -> Volume:
    """Return the depth in a mass of several lumps that have grown together, each touching the one in the middle."""
    depth = rng.uniform(0.5, 0.8) * radius_mm - np.linalg.norm(points, axis=0)
    for direction in unit(rng.standard_normal((rng.integers(2, 6), 3))):
        centre = (rng.uniform(0.45, 0.85) * radius_mm * direction).astype(np.float32)
        distance = np.linalg.norm(points - centre[:, None, None, None], axis=0)
        depth = np.maximum(depth, rng.uniform(0.35, 0.7) * radius_mm - distance)
    return np.asarray(depth + 0.07 * radius_mm * texture(rng, 0.4 * radius_mm, depth.shape), np.float32)


def _filled(rng: Generator, depth: Volume, radius_mm: float, *, kind: str, ragged: bool) -> Volume:
    """Return the share of each voxel's air that the nodule replaces."""
    rough = texture(rng, rng.uniform(1.3, 3), depth.shape)
    if kind == "solid":
        # A small nodule seldom reaches soft tissue's density, even on thin slices.
        fullness: float | Volume = min(1.0, rng.uniform(0.45, 1.25) + 0.08 * radius_mm)
        edge_mm = rng.uniform(0.7, 1.6 + 0.12 * radius_mm) + ragged
        roughness_mm = min(radius_mm, 7.0) * rng.uniform(0.02, 0.14 if ragged else 0.07)
        if radius_mm > 3.5 and rng.random() < 0.25:
            # Many masses are mottled, and not of one density.
            fullness *= np.minimum(1 + rng.uniform(0.05, 0.25) * (texture(rng, 3.5, depth.shape) - 0.5), 1)
        return fullness * inside(depth - 0.3 * (edge_mm - 0.7) + roughness_mm * rough, edge_mm)
    # Ground glass fades out, and is outlined to where it is last seen.
    fading_mm = 1 + rng.uniform(0.1, 0.7) * radius_mm
    haze = inside(depth - 0.2 * fading_mm + 0.08 * radius_mm * rough, fading_mm)
    haze *= np.exp(rng.uniform(np.log(0.07), np.log(0.5))) * (1 + rng.uniform(0.05, 0.35) * rough)
    if kind == "ground glass":
        return haze.clip(0, 1)
    clumps = rng.uniform(0.05, 0.3) * radius_mm * texture(rng, max(0.5 * radius_mm, 1.5), depth.shape)
    core = inside(np.minimum(depth - rng.uniform(0.15, 0.65) * radius_mm + clumps, depth), rng.uniform(1, 3))
    return np.maximum(haze, rng.uniform(0.55, 1) * core).clip(0, 1)


def _strands(rng: Generator, lung: Lung, radius_mm: float, *, spiculated: bool) -> Volume:
    """Return the share of each voxel in what touches the nodule without being part of it."""
    n_vessels = int(rng.choice(4, p=(0.45, 0.3, 0.15, 0.1)))
    parts = [spicules(rng, radius_mm)] if spiculated else []
    if n_vessels:
        start = rng.normal(0, 0.45 * radius_mm, (n_vessels, 3))
        end = start + unit(rng.standard_normal((n_vessels, 3))) * (radius_mm + rng.uniform(5, 25, (n_vessels, 1)))
        calibre = rng.uniform(0.3, min(0.4 + 0.22 * radius_mm, 2.0), n_vessels)
        parts.append(Tubes(start, end, calibre, calibre * rng.uniform(0.5, 1.3), rng.normal(0, 1, end.shape)))
    if lung.pleura is not None and 0 < lung.pleura.distance_mm - radius_mm < 12 and rng.random() < 0.35:
        parts.append(pleural_tags(rng, lung.pleura))
    share = np.zeros(SHAPE, np.float32)
    for tubes in parts:
        share = np.maximum(share, rng.uniform(0.5, 1) * fill_tubes(tubes))
    return share


def _add_air(rng: Generator, hu: Volume, depth: Volume, radius_mm: float) -> None:
    """Paint a cavity or bubbles of air, which an outline includes."""
    if rng.random() < 0.5:
        air = depth - rng.uniform(0.3, 0.7) * radius_mm + 0.2 * radius_mm * texture(rng, radius_mm, depth.shape)
    else:
        air = 1.5 * (texture(rng, rng.uniform(1.5, 3), depth.shape) - rng.uniform(0.5, 1.4))
    paint(hu, inside(np.minimum(air, depth - 1.2)), rng.uniform(-1000, -750))
