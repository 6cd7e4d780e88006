"""Which parts of an image a prediction is most sensitive to."""

import torch
from monai.transforms import GaussianSmooth
from monai.visualize import VanillaGrad
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning.augmentation import fixed_rotations
from medssl.learning.ensemble import Ensemble
from medssl.learning.measurement.features import FeatureExtractor

# The ray network touches few pixels in any one rotation, so a map needs more of them than a prediction does.
N_RAY_ROTATIONS = 24
N_OTHER_ROTATIONS = 4
BLUR_PIXELS = 1.0


class _Contrast(nn.Module):
    """Each class's logit less the mean of all, averaged over the networks and rotations, for one image."""

    def __init__(self, ensemble: Ensemble) -> None:
        super().__init__()
        self.spec = ensemble.spec
        self.networks = nn.ModuleList(ensemble.networks)
        self.rotations = fixed_rotations(self.spec.dims, N_RAY_ROTATIONS if self.spec.reads_rays else N_OTHER_ROTATIONS)
        self.extractor = FeatureExtractor(self.spec.dims) if self.spec.uses_features else None

    def views(self, image: Tensor, features: Tensor | None) -> tuple[Tensor, ...]:
        n = len(self.rotations)
        own = None if features is None else features.expand(n, -1)
        return self.spec.inputs(image.expand(n, *image.shape[1:]), own, self.spec.points(), self.rotations)

    def features(self, image: Tensor) -> Tensor | None:
        return self.extractor(image) if self.extractor else None

    def forward(self, image: Tensor) -> Tensor:
        views = self.views(image, self.features(image))
        logits = torch.cat([network(*views) for network in self.networks]).mean(dim=0, keepdim=True)
        return logits - logits.mean()


def saliency(ensemble: Ensemble, image: Tensor, k: int, features: NDArray | None = None) -> NDArray:
    """Return the size of the gradient of class `k`'s evidence, smoothed, from 0 to 1.

    Args:
        ensemble: On the CPU.
        image: Shape (channels, *space). The result has shape `space`.
        features: The image's, shape (1, N_FEATURES), if they are at hand. The gradient outlines it again.
    """
    # MONAI leaves the model in the mode in which it found it.
    model = _Contrast(ensemble).eval()
    batch = image[None].float()
    gradient = VanillaGrad(model)(batch.clone(), index=k)
    # Every ray starts at the centre, which would otherwise outshine the rest just by being sampled most often.
    own = model.features(batch) if features is None else batch.new_tensor(features)
    (density,) = torch.autograd.grad(model.views(batch.requires_grad_(), own)[0].sum(), batch)
    size, density = (GaussianSmooth(BLUR_PIXELS)(each.abs().sum(dim=1))[0] for each in (gradient, density))
    size = size / density.clamp(min=density.mean())
    return (size / size.max().clamp(min=1e-30)).numpy()
