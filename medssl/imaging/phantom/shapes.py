"""The shapes that a synthetic nodule is made of. Positions are in millimetres from its centre, ordered z, y, x."""

import numpy as np

from medssl.imaging.phantom.anatomy import AXES_MM, Pleura, Tubes, Volume, inside, texture, unit


def box_around_centre(reach_mm: float) -> tuple[tuple[slice, ...], Volume]:
    """Return the part of the crop within `reach_mm` along each axis, and its points, shape (3, z, y, x)."""
    box = tuple(slice(*np.searchsorted(axis, (-reach_mm, reach_mm))) for axis in AXES_MM)
    axes = [axis[part] for axis, part in zip(AXES_MM, box, strict=True)]
    return box, np.stack(np.meshgrid(*axes, indexing="ij"))


def depth_in_nodule(rng: np.random.Generator, points: Volume, radius_mm: float, *, lobulated: bool) -> Volume:
    """Return the depth below the surface of a tilted ellipsoid with lobes, at points of shape (3, z, y, x)."""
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


def against_pleura(depth_mm: Volume, wall_depth_mm: Volume) -> Volume:
    """Broaden the nodule's base where it meets the pleura, and stop it there."""
    base = 1.2 * inside(wall_depth_mm + 1.2, 2.4)
    return np.asarray(np.minimum(depth_mm + base, 1.0 - wall_depth_mm))


def spicules(rng: np.random.Generator, radius_mm: float) -> Tubes:
    """Return tapering strands that radiate from a nodule's surface."""
    n = int(rng.uniform(7, 12) * radius_mm) + 8
    direction = unit(rng.standard_normal((n, 3)))
    length = (2 + 0.55 * radius_mm) * rng.uniform(0.4, 1.6, (n, 1))
    start = 0.8 * radius_mm * direction
    end = radius_mm * direction + length * unit(rng.normal(direction, 0.3))
    base = rng.uniform(0.55, 1.1, n) * min(1.0, 0.4 + radius_mm / 12)
    return Tubes(start, end, base, np.full(n, 0.2), rng.normal(0, 0.5, (n, 3)))


def pleural_tags(rng: np.random.Generator, pleura: Pleura) -> Tubes:
    """Return strands to the pleura, which widen where they tent it."""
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


def calcium(rng: np.random.Generator, depth_mm: Volume, radius_mm: float) -> Volume:
    """Return the share of each voxel that is calcified, in one of the patterns that mark a benign nodule."""
    pattern = rng.choice(("central", "popcorn", "diffuse"), p=(0.35, 0.2, 0.45))
    if pattern == "central":
        return inside(depth_mm - 0.55 * radius_mm)
    if pattern == "popcorn":
        clumps = texture(rng, 1.3, depth_mm.shape)
        return inside(np.minimum(depth_mm - 0.2 * radius_mm, clumps - 0.1))
    return inside(depth_mm - 0.4)
