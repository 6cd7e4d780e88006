"""The lung around a synthetic nodule: parenchyma, vessels, a bronchus, a fissure and the chest wall.

Nothing here knows the nodule's class or size, so the background cannot give the label away.
Positions are in millimetres from the centre voxel, ordered z, y, x.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Volume = NDArray[np.floating]  # Always float32, which NumPy's type stubs lose track of in arithmetic.
Vectors = NDArray[np.float64]

SHAPE = (33, 65, 65)
SPACING_MM = (1.25, 0.75, 0.75)
AXES_MM = tuple((np.arange(n, dtype=np.float32) - n // 2) * s for n, s in zip(SHAPE, SPACING_MM, strict=True))
Z_MM, Y_MM, X_MM = np.ix_(*AXES_MM)

AIR_HU = -1000.0
FAT_HU = -100.0
MUSCLE_HU = 50.0

_POINTS_PER_MM3 = 4.0
_POINTS_PER_MM = 1.3


@dataclass(frozen=True)
class Tubes:
    """Tapering, bowed segments. Points have shape (n, 3) and radii shape (n,)."""

    start: Vectors
    end: Vectors
    start_radius: Vectors
    end_radius: Vectors
    bow: Vectors  # How far the midpoint lies off the straight line.


@dataclass(frozen=True)
class Pleura:
    """The lung's surface: its nearest point is `distance_mm` along the unit vector `outward`."""

    outward: Vectors
    distance_mm: float
    depth_mm: Volume  # Positive in the chest wall, negative in the lung.


@dataclass(frozen=True)
class Lung:
    """A crop without its nodule, before the scanner's blur and noise."""

    hu: Volume
    pleura: Pleura | None


def unit(vectors: Vectors) -> Vectors:
    """Scale each vector along the last axis to length one."""
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)))


def inside(depth_mm: Volume, edge_mm: float = 0.8) -> Volume:
    """Return the share of each voxel that a shape fills, from the depth of the voxel's centre below its surface."""
    return np.clip(depth_mm / edge_mm + 0.5, 0, 1)


def paint(hu: Volume, share: Volume, tissue_hu: Volume | float) -> None:
    """Mix a tissue into `hu` in place. Attenuation adds linearly, so this is the partial-volume effect."""
    hu += share * (tissue_hu - hu)


def texture(rng: np.random.Generator, scale_mm: float, shape: tuple[int, ...] = SHAPE) -> Volume:
    """Return a smooth random field of unit variance whose blobs are about `scale_mm` across."""
    # Interpolating a coarse lattice costs far less than blurring noise at full resolution.
    bases = []
    for n, spacing in zip(shape, SPACING_MM, strict=True):
        position = np.arange(n) * spacing / scale_mm + rng.random()
        basis = np.exp(-((position[:, None] - np.arange(-1, position[-1] + 2)) ** 2))
        basis[basis < 1e-4] = 0  # Subnormal floats would slow the products down.
        bases.append(unit(basis).astype(np.float32))
    z, y, x = bases
    lattice = rng.standard_normal((z.shape[1], y.shape[1], x.shape[1]), dtype=np.float32)
    return np.asarray(np.tensordot(z, y @ lattice @ x.T, axes=1), dtype=np.float32)


def fill_tubes(tubes: Tubes) -> Volume:
    """Return the share of each voxel that the tubes fill.

    Each tube's volume is divided among evenly spread points, so a vessel thinner than a voxel comes out
    faint, as it does on CT, and the cost follows the tubes' volume instead of the crop's.
    """
    chord = tubes.end - tubes.start
    length = np.linalg.norm(chord, axis=1)
    counts = np.ceil(length * np.maximum(np.pi * tubes.start_radius**2 * _POINTS_PER_MM3, _POINTS_PER_MM))
    counts[np.abs(tubes.start + chord / 2).max(axis=1) > AXES_MM[2][-1] + length / 2] = 0
    counts = counts.astype(np.intp)

    def per_point(values: NDArray[np.generic]) -> Volume:
        return np.repeat(values.T.astype(np.float32), counts, axis=-1)

    rank = np.arange(counts.sum(), dtype=np.float32) - per_point(np.cumsum(counts) - counts)
    along = (rank + 0.5) / per_point(counts)
    radius = per_point(tubes.start_radius) + along * per_point(tubes.end_radius - tubes.start_radius)
    # Steps by powers of the plastic number cover the cross-section more evenly than random draws.
    angle = rank * (2 * np.pi * 0.7548777)
    area = rank * 0.5698403
    off_axis = radius * np.sqrt(area - np.floor(area)) * (radius > 0.4)
    across = unit(np.cross(chord, tubes.bow))
    points = per_point(tubes.start) + along * (per_point(chord) + 4 * (1 - along) * per_point(tubes.bow))
    points += per_point(across) * (off_axis * np.cos(angle))
    points += per_point(unit(np.cross(chord, across))) * (off_axis * np.sin(angle))
    return _splat(points, np.pi * radius**2 * per_point(length / np.maximum(counts, 1)))


def _splat(points_mm: Volume, volume_mm3: Volume) -> Volume:
    """Share each point's volume among the eight voxels around it. Points have shape (3, n)."""
    # A margin of one voxel keeps structures from fading at the crop's faces.
    nz, ny, nx = padded = tuple(n + 2 for n in SHAPE)
    last = np.array(padded, dtype=np.float32)[:, None] - 1
    position = points_mm / np.array(SPACING_MM, dtype=np.float32)[:, None] + last / 2
    kept = ((position >= 0) & (position < last)).all(axis=0)
    position = np.compress(kept, position, axis=1)
    corner = np.floor(position)
    fz, fy, fx = position - corner
    index = ((corner[0] * ny + corner[1]) * nx + corner[2]).astype(np.intp)
    share = volume_mm3[kept] / float(np.prod(SPACING_MM))
    grid = np.zeros(nz * ny * nx, dtype=np.float32)
    for dz, wz in enumerate((share * (1 - fz), share * fz)):
        for dy, wy in enumerate((wz * (1 - fy), wz * fy)):
            for dx, wx in enumerate((wy * (1 - fx), wy * fx)):
                np.add.at(grid[(dz * ny + dy) * nx + dx :], index, wx)
    return np.clip(grid.reshape(padded)[1:-1, 1:-1, 1:-1], 0, 1)


def _grow_trees(
    rng: np.random.Generator, start: Vectors, heading: Vectors, radius: Vectors, *, thinnest_mm: float
) -> Tubes:
    """Fork each root again and again, until its branches are too thin to see or far outside the crop."""
    generations = []
    while len(radius):
        n = len(radius)
        length = (4.0 + 5.0 * radius) * rng.uniform(0.6, 1.4, n)
        end = start + heading * length[:, None]
        bow = rng.normal(0, 0.06, (n, 3)) * length[:, None]
        generations.append((start, end, radius, 0.93 * radius, bow))
        # Murray's law: the radii's cubes add up, and the thinner branch turns further.
        minor = rng.uniform(0.08, 0.5, n)
        flow = np.concatenate([minor, 1 - minor])
        side = unit(np.cross(heading, rng.standard_normal((n, 3))))
        turn = 1.25 * (1 - flow[:, None]) * np.concatenate([side, -side])
        start = np.tile(end, (2, 1))
        heading = unit(np.tile(heading, (2, 1)) + turn)
        radius = 0.95 * np.tile(radius, 2) * np.cbrt(flow)
        alive = (radius > thinnest_mm) & (np.abs(start).max(axis=1) < 36)
        start, heading, radius = start[alive], heading[alive], radius[alive]
    return Tubes(*(np.concatenate(part) for part in zip(*generations, strict=True)))


def vessel_trees(rng: np.random.Generator, outward: Vectors, calibre_mm: float) -> Volume:
    """Return the share of each voxel in trees from the hilum, twigs of other trees and any feeding vessels."""
    n_trunks = int(rng.integers(5, 9))
    n_twigs = int(rng.integers(55, 100))
    offset = unit(np.cross(outward, rng.standard_normal((n_trunks, 3)))) * rng.uniform(9, 28, (n_trunks, 1))
    start = np.concatenate([offset - outward * rng.uniform(20, 28), rng.uniform(-25, 25, (n_twigs, 3))])
    start[n_trunks:] -= 7 * outward  # Twigs grow outwards, so they must start upstream to fill the crop.
    spread = np.repeat([0.3, 0.75], [n_trunks, n_twigs])[:, None]
    heading = unit(outward + spread * rng.standard_normal(start.shape))
    radius = np.concatenate([calibre_mm * rng.uniform(0.65, 1.1, n_trunks), rng.uniform(0.38, 0.8, n_twigs)])
    trees = _grow_trees(rng, start, heading, radius, thinnest_mm=0.28)
    share = fill_tubes(trees)
    if n_feeders := int(rng.choice(3, p=(0.4, 0.4, 0.2))):
        origin = 38 * unit(rng.normal(-outward, (0.35, 0.7, 0.7), (n_feeders, 3)))
        radius = rng.uniform(0.8, 1.3, n_feeders)
        feeders = Tubes(origin, 0 * origin, radius, 0.5 * radius, rng.normal(0, 1.3, origin.shape))
        share = np.maximum(share, fill_tubes(feeders))
    return share


def add_bronchus(hu: Volume, rng: np.random.Generator, outward: Vectors, blood_hu: float) -> None:
    """Paint a forking airway with its wall, and the artery that always runs beside it."""
    heading = unit(rng.normal(outward, 0.5, (1, 3)))
    side = unit(np.cross(heading, rng.standard_normal(3)))
    start = side * rng.uniform(11, 19) - heading * rng.uniform(26, 30)
    radius = rng.uniform(1.4, 2.0, 1)
    lumen = _grow_trees(rng, start, heading, radius, thinnest_mm=0.8)
    shift = unit(np.cross(heading, side)) * 2 * radius
    artery = Tubes(lumen.start + shift, lumen.end + shift, 0.9 * lumen.start_radius, 0.85 * lumen.end_radius, lumen.bow)
    wall = Tubes(lumen.start, lumen.end, 1.4 * lumen.start_radius, 1.35 * lumen.end_radius, lumen.bow)
    paint(hu, fill_tubes(artery), blood_hu)
    paint(hu, fill_tubes(wall), 0.0)
    paint(hu, np.minimum(1.25 * fill_tubes(lumen), 1), AIR_HU)


def coordinate_along(direction: Vectors) -> Volume:
    """Return every voxel's coordinate along a direction."""
    z, y, x = direction.astype(np.float32)
    return np.asarray(z * Z_MM + (y * Y_MM + x * X_MM), dtype=np.float32)


def add_fissure(hu: Volume, rng: np.random.Generator) -> None:
    """Paint a thin, gently curved sheet of pleura. Vessels do not cross it, so it lies in a clear band."""
    height = coordinate_along(unit(rng.normal((0.8, 0.8, 0), 0.3))) - rng.uniform(-14, 14) + 1.5 * texture(rng, 20)
    distance = np.abs(height)
    paint(hu, inside(1.6 - distance, 2.5), float(np.median(hu[::4, ::4, ::4])))
    hu += rng.uniform(130, 240) * inside(0.4 - distance, 0.9)


def _pleura(rng: np.random.Generator, outward: Vectors) -> Pleura:
    # Drawn without regard to the nodule's size: a nodule is juxtapleural when it happens to reach this far.
    distance = rng.uniform(2.5, 6) if rng.random() < 0.3 else rng.uniform(6, 21)
    around = unit(np.cross(outward, (1.0, 0.0, 0.0)))
    ripple = 0.5 * texture(rng, 16)
    depth = coordinate_along(outward) - distance + ripple - ripple[tuple(n // 2 for n in SHAPE)]
    depth += coordinate_along(around) ** 2 / (2 * rng.uniform(35, 110)) + Z_MM**2 / (2 * rng.uniform(90, 300))
    return Pleura(outward, distance, depth)


def chest_wall(rng: np.random.Generator, pleura: Pleura) -> Volume:
    """Return the HU of the wall: intercostal muscle and ribs in fat, a sheet of muscle, then subcutaneous fat."""
    around = unit(np.cross(pleura.outward, (1.0, 0.0, 0.0)))
    pitch = rng.uniform(23, 29)
    half_height = rng.uniform(5.5, 7.5)
    half_width = rng.uniform(3.0, 4.2)
    level = (coordinate_along(around * rng.uniform(-0.6, 0.6)) + Z_MM) / pitch + rng.random()
    off_rib = (level - np.rint(level)) * pitch
    across_rib = (pleura.depth_mm - half_width - 1.3) / half_width
    in_rib = (1 - np.sqrt((off_rib / half_height) ** 2 + across_rib**2)) * half_width

    grain = texture(rng, 2.5)
    depth = pleura.depth_mm + 0.8 * texture(rng, 9) + 0.2 * grain
    sheet_mm = rng.uniform(3, 8)
    sheet = inside(sheet_mm - np.abs(depth - (2 * half_width + rng.uniform(2.5, 4.5) + sheet_mm)))
    intercostal = inside(half_width - 1.2 - np.abs(depth - half_width - 1.3))
    muscle = np.maximum(np.maximum(sheet, intercostal), inside(0.9 - pleura.depth_mm))
    hu = FAT_HU + (MUSCLE_HU - FAT_HU) * muscle + 9 * grain
    paint(hu, inside(in_rib), rng.uniform(750, 1200))
    paint(hu, inside(in_rib - 1.2), rng.uniform(120, 280) + 45 * grain)
    return hu


def make_lung(rng: np.random.Generator) -> Lung:
    """Draw the anatomy of one crop."""
    has_wall = rng.random() < 0.55
    # The chest wall is close to upright; in the middle of the lung, vessels run in any direction.
    outward = unit(rng.standard_normal(3) * (0.2 if has_wall else 1.0, 1.0, 1.0))
    blood_hu = rng.uniform(130, 240) if rng.random() < 0.3 else rng.uniform(35, 55)  # With or without contrast.

    hu = rng.normal(-860, 25) + 11 * texture(rng, 9) + rng.uniform(12, 22) * texture(rng, 1.5)
    hu += rng.uniform(0, 0.8) * Y_MM  # Lying supine, the back of the lung is denser.
    vessels = vessel_trees(rng, outward, rng.uniform(1.0, 1.5) if has_wall else rng.uniform(1.3, 2.0))
    pleura = _pleura(rng, outward) if has_wall else None
    if pleura is not None:
        vessels *= inside(-pleura.depth_mm - 2.5, 6)  # Normal vessels fade before they reach the pleura.
    paint(hu, vessels, blood_hu)
    if rng.random() < (0.12 if has_wall else 0.6):
        add_bronchus(hu, rng, outward, blood_hu)
    elif rng.random() < 0.3:
        add_fissure(hu, rng)
    if pleura is not None:
        paint(hu, inside(pleura.depth_mm), chest_wall(rng, pleura))
    return Lung(hu, pleura)
