"""An endless, seeded stream of phantoms as the segmenters see them: around a simulated click."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from medssl.learning.measurement.fovea import foveate
from medssl.learning.measurement.segmenter import SIGNS
from pretraining.lungs import outside_lung, varied_lung
from pretraining.nodules import Grown, grow_nodule, typical_radius_mm
from pretraining.scanner import Scan, resampled, scan

NODULES_PER_LUNG = 4
# A scan costs more than a view of it, so each is clicked more than once.
CLICKS = {2: 3, 3: 2}
NO_NODULE = 0.09


@dataclass(frozen=True)
class Example:
    """HU and the outlined share at the fovea's points, and 0 or 1 for each of `SIGNS`."""

    hu: Tensor
    outline: Tensor
    signs: Tensor

    def mirrored(self, rng: Generator) -> "Example":
        """Return the example mirrored at random. The slices' axis is unlike the other two, so it stays first."""
        axes = [axis for axis in range(self.hu.ndim) if rng.random() < 0.5]
        swapped = int(rng.choice((-1, -2)))
        hu, outline = (each.flip(axes).transpose(-1, swapped) for each in (self.hu, self.outline))
        return Example(hu, outline, self.signs)


def examples(rng: Generator) -> Iterator[Example]:
    """Yield slices and volumes, mixed. Neighbours in the stream share a lung."""
    while True:
        radius_mm = typical_radius_mm(rng)
        lung = varied_lung(rng, radius_mm)
        for _ in range(NODULES_PER_LUNG):
            if rng.random() < NO_NODULE:
                hu = lung.hu if rng.random() < 0.75 else outside_lung(rng)
                grown = Grown(hu, np.zeros_like(hu), {})
            else:
                grown = grow_nodule(rng, lung, radius_mm * rng.lognormal(0, 0.17))
            native = scan(rng, grown.hu, grown.extent)
            volume = native
            # A data set may have been resampled, and a run resamples each crop again for its networks.
            for _ in range(rng.choice(3, p=(0.35, 0.4, 0.25))):
                volume = resampled(volume, rng.uniform(0.9, 1.25), rng)
            for dims, image in ((2, native), (3, volume)):
                outlined = np.column_stack(np.unravel_index(np.flatnonzero(image.outline > 0.5), image.hu.shape))
                yield from (_clicked(rng, image, outlined, grown.signs, dims) for _ in range(CLICKS[dims]))


def _clicked(rng: Generator, image: Scan, outlined: NDArray, signs: dict[str, bool], dims: int) -> Example:
    spacing_mm = np.array(image.spacing_mm)
    click = _click_within(rng, outlined, spacing_mm) if len(outlined) else rng.uniform(0.15, 0.85, 3) * image.hu.shape
    both = np.stack([image.hu, image.outline])
    if dims == 2:
        slices = outlined[:, 0] if len(outlined) else click[:1].astype(int)
        both = both[:, slices[np.abs(slices - click[0]).argmin()]]
    centres = torch.tensor(click[-dims:], dtype=torch.float32).expand(2, -1)
    seen = foveate(torch.from_numpy(both), torch.tensor(spacing_mm[-dims:], dtype=torch.float32), centres)
    shown = signs | {"nodule": len(outlined) > 0}
    return Example(seen[0], seen[1], torch.tensor([float(shown.get(name, False)) for name in SIGNS]))


def _click_within(rng: Generator, outlined: NDArray, spacing_mm: NDArray) -> NDArray:
    """Return fractional indices between the nodule's centre and any of its voxels, mostly in the inner half."""
    centre = outlined.mean(axis=0)
    towards = outlined[rng.integers(len(outlined))] - centre
    return np.asarray(centre + rng.beta(1.2, 1.8) * towards + rng.normal(0, 0.3, 3) / spacing_mm)
