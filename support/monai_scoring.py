"""The peer of `predict`: a trained model's networks as they were trained, fed by MONAI's transforms and DataLoader."""

import torch
from monai import transforms
from monai.data import DataLoader, Dataset
from numpy.typing import NDArray
from safetensors.torch import load_file

from medssl.imaging.grid import FIELD_MM
from medssl.learning.augmentation import fixed_rotations
from medssl.learning.ensemble import N_ROTATIONS, Ensemble
from medssl.learning.measurement.features import FeatureExtractor
from medssl.learning.measurement.segmenter import WEIGHTS_FOLDER, Segmenter, weights_name

BATCH = {2: 128, 3: 8}


def monai_segmenter(dims: int) -> Segmenter:
    """Return the shipped weights in the MONAI U-Net that they were trained in."""
    segmenter = Segmenter(dims)
    segmenter.load_state_dict(load_file(WEIGHTS_FOLDER / weights_name(dims)))
    return segmenter.eval()


class MonaiScorer:
    """Scores CT with an ensemble of the default network, in batches."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.spec = ensemble.spec
        self.networks = [network.eval() for network in ensemble.networks]
        self.extractor = FeatureExtractor(self.spec.dims)
        self.extractor.segmenter = monai_segmenter(self.spec.dims)

    def logits_of_crops(self, images: NDArray, spacing_mm: list[float], n_workers: int) -> NDArray:
        """Resample crops of one spacing to the grid, and score them."""
        side = self.spec.image_shape[-1]
        resample = transforms.Affine(
            scale_params=[FIELD_MM / side / each for each in spacing_mm],
            spatial_size=self.spec.image_shape[1:],
            padding_mode="border",
            image_only=True,
        )
        return self._logits(Dataset(list(images[:, None]), resample), n_workers)

    def logits_of_grids(self, grids: NDArray) -> NDArray:
        """Score images that are on the grid already."""
        return self._logits(Dataset(list(grids[:, None])), n_workers=0)

    @torch.no_grad()
    def _logits(self, data: Dataset, n_workers: int) -> NDArray:
        points = self.spec.points()
        rotations = fixed_rotations(self.spec.dims, N_ROTATIONS)
        logits = []
        for loaded in DataLoader(data, n_workers, batch_size=BATCH[self.spec.dims]):
            # MONAI's own kind of tensor would slow every operation.
            batch = loaded.as_subclass(torch.Tensor).float()
            features = self.extractor(batch)
            views = [self.spec.inputs(batch, features, points, rotation) for rotation in rotations]
            logits.append(torch.stack([network(*view) for network in self.networks for view in views]).mean(dim=0))
        return torch.cat(logits).numpy()
