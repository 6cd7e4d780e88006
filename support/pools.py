"""Small pools of CT discs, whose class is their size."""

import numpy as np

from medssl.stats.pool import Pool


def discs(n=160, *, dims=2, side=24, phi=(0.25, 0.8), seed=0):
    """Images of shape (n, 1, *space), the pool, and the true classes."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(phi), size=n)
    distance = np.linalg.norm(np.indices([side] * dims) - (side - 1) / 2, axis=0) / side
    radius = (0.08 + 0.08 * truth + rng.normal(0, 0.012, n)).reshape(n, 1, *[1] * dims)
    images = np.where(distance < radius, 30, -850) + rng.normal(0, 30, (n, 1, *distance.shape))
    labels = np.where(rng.random(n) < np.array(phi)[truth], truth, -1)
    return images.astype(np.int16), Pool.of(labels, np.arange(n) // 2, len(phi)), truth
