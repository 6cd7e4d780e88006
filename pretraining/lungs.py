"""Lungs as varied as those of a clinic: the walls, vessels and disease that an outline must leave out.

The demo's lungs are tidy. These add the diaphragm and the heart, wedges between two walls, hilar vessels,
emphysema, scars and patchy opacity. Every rate here is chosen to cover the range, and is no clinical estimate.
"""

import numpy as np
from numpy.random import Generator

from medssl.imaging.phantom.anatomy import (
    SHAPE,
    X_MM,
    Y_MM,
    Z_MM,
    Lung,
    Pleura,
    Tubes,
    Vectors,
    Volume,
    add_bronchus,
    add_fissure,
    chest_wall,
    coordinate_along,
    fill_tubes,
    inside,
    paint,
    texture,
    unit,
    vessel_trees,
)

CENTRE = tuple(size // 2 for size in SHAPE)
SQUARED_RADIUS_MM2 = Z_MM**2 + Y_MM**2 + X_MM**2


def varied_lung(rng: Generator, radius_mm: float) -> Lung:
    """Draw the surroundings of a nodule of about this radius. Half of the walls are near enough to touch it."""
    has_wall = rng.random() < 0.62
    is_chest_wall = rng.random() < 0.65
    outward = unit(rng.standard_normal(3) * (0.3 if has_wall and is_chest_wall else 1.0, 1.0, 1.0))
    blood_hu = rng.uniform(100, 300) if rng.random() < 0.35 else rng.uniform(25, 60)

    hu = _parenchyma(rng)
    calibre_mm = rng.uniform(0.8, 1.5) if has_wall else rng.uniform(1.0, 2.3)
    vessels = vessel_trees(rng, outward, calibre_mm) * rng.uniform(0.65, 1.0)
    if rng.random() < (0.05 if has_wall else 0.25):
        vessels = np.maximum(vessels, _large_vessels(rng, radius_mm))
    pleura = _wall(rng, outward, _distance_mm(rng, radius_mm), concave=is_chest_wall) if has_wall else None
    if pleura is not None:
        vessels *= inside(-pleura.depth_mm - rng.uniform(0, 3), 6)
    paint(hu, vessels, blood_hu)
    if rng.random() < (0.1 if has_wall else 0.45):
        add_bronchus(hu, rng, outward, blood_hu)
    if rng.random() < 0.15:
        add_fissure(hu, rng)
    if rng.random() < 0.12:
        _add_sheet(hu, rng, radius_mm)
    if rng.random() < 0.15:
        paint(hu, _scars(rng), 20.0)
    if pleura is None:
        return Lung(hu, None)

    paint(hu, inside(pleura.depth_mm), chest_wall(rng, pleura) if is_chest_wall else _organ(rng, pleura, blood_hu))
    if rng.random() < 0.25:
        # A second wall makes a wedge, as between the ribs and the diaphragm.
        facing = unit(rng.normal(-0.6 * outward, 0.6))
        second = _wall(rng, facing, _distance_mm(rng, radius_mm) + 1, concave=False)
        paint(hu, inside(second.depth_mm) * inside(-pleura.depth_mm), _organ(rng, second, blood_hu))
        pleura = Pleura(outward, pleura.distance_mm, np.maximum(pleura.depth_mm, second.depth_mm))
    return Lung(hu, pleura)


def outside_lung(rng: Generator) -> Volume:
    """Return the HU of what a misplaced point may lie in: muscle, fat, bone, an organ, or the air round the body."""
    if rng.random() < 0.2:
        skin = _wall(rng, unit(rng.standard_normal(3)), rng.uniform(-5, 40), concave=False)
        return np.asarray(-1000 + 900 * inside(skin.depth_mm), np.float32)
    hu = np.full(SHAPE, rng.uniform(20, 200), np.float32)
    paint(hu, inside(texture(rng, rng.uniform(8, 25)) - rng.uniform(-1, 2.5), 0.3), -100.0)
    if rng.random() < 0.4:
        paint(hu, inside(texture(rng, rng.uniform(10, 25)) - rng.uniform(0, 1.5), 0.2), rng.uniform(200, 800))
    return hu


def _parenchyma(rng: Generator) -> Volume:
    """Return the HU of aerated lung, at times with emphysema or with patches of opacity."""
    hu = float(np.clip(rng.normal(-850, 50), -940, -680)) + rng.uniform(5, 25) * texture(rng, 9)
    hu += rng.uniform(5, 35) * texture(rng, rng.uniform(1.2, 2.5))
    hu += rng.uniform(0, 1.5) * Y_MM
    if rng.random() < 0.1:
        paint(hu, inside(texture(rng, rng.uniform(2, 6)) - rng.uniform(-0.3, 1), 0.6), -980.0)
    if rng.random() < 0.15:
        patches = inside(texture(rng, rng.uniform(4, 12)) - rng.uniform(0, 1.3), 1.5)
        hu += patches * rng.uniform(60, 260) * (1 + 0.4 * texture(rng, 1.8))
    return hu


def _distance_mm(rng: Generator, radius_mm: float) -> float:
    """Return the distance from the nodule's centre to a wall."""
    if rng.random() < 0.5:
        return radius_mm * rng.uniform(0.15, 1.15)
    return radius_mm + rng.uniform(0.5, 4) ** 2


def _wall(rng: Generator, outward: Vectors, distance_mm: float, *, concave: bool) -> Pleura:
    """Return a surface that curves round the lung as the ribs do, or else bulges into it as an organ does."""
    around = unit(np.cross(outward, (1.0, 0.01, 0.0)))
    upward = np.cross(outward, around)
    bend_mm = np.exp(rng.uniform(np.log((14, 40)), np.log((130, 300))))
    curve = coordinate_along(around) ** 2 / (2 * bend_mm[0]) + coordinate_along(upward) ** 2 / (2 * bend_mm[1])
    ripple = rng.uniform(0.2, 1.3) * texture(rng, rng.uniform(10, 20))
    depth = coordinate_along(outward) - distance_mm + ripple - ripple[CENTRE] + (curve if concave else -curve)
    return Pleura(outward, distance_mm, depth.astype(np.float32))


def _organ(rng: Generator, surface: Pleura, blood_hu: float) -> Volume:
    """Return the HU of the liver, the heart, the aorta or a vertebra, under a layer of fat of any thickness."""
    tissue_hu = float(rng.choice([rng.uniform(30, 110), blood_hu, rng.uniform(150, 450)], p=(0.55, 0.3, 0.15)))
    under_fat = inside(surface.depth_mm - rng.uniform(-3, 6) + 2 * texture(rng, 10))
    return np.asarray(-90 + (tissue_hu + 90) * under_fat, np.float32)


def _large_vessels(rng: Generator, radius_mm: float) -> Volume:
    """Return the share of each voxel in one or two hilar vessels, which pass beside the nodule."""
    n = int(rng.integers(1, 3))
    heading = unit(rng.standard_normal((n, 3)))
    calibre = rng.uniform(1.3, 4.5, n)
    gap = 0.8 * (radius_mm + calibre) + rng.exponential(2.5, n)
    nearest = unit(np.cross(heading, rng.standard_normal((n, 3)))) * gap[:, None]
    bow = rng.normal(0, 0.7, (n, 3))
    return fill_tubes(Tubes(nearest - 32 * heading, nearest + 32 * heading, calibre, 0.7 * calibre, bow))


def _add_sheet(hu: Volume, rng: Generator, radius_mm: float) -> None:
    """Paint a fissure or a band of atelectasis that the nodule sits on."""
    height = coordinate_along(unit(rng.standard_normal(3))) - rng.uniform(0, radius_mm)
    wave = 1.5 * texture(rng, 20)
    hu += rng.uniform(100, 450) * inside(0.4 - np.abs(height + wave - wave[CENTRE]), 1.0)


def _scars(rng: Generator) -> Volume:
    """Return the share of each voxel in a tangle of fibrous strands."""
    n = int(rng.integers(8, 120))
    start = rng.normal(rng.normal(0, 7, 3), rng.uniform(5, 14), (n, 3))
    radius = rng.uniform(0.25, 0.8, n)
    return fill_tubes(Tubes(start, rng.normal(start, 4), radius, 0.7 * radius, rng.normal(0, 1, (n, 3))))
