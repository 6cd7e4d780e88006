"""The default network for CT: the ray network, and beside it a linear model of the nodule's traits."""

import torch
from torch import Tensor, nn

from medssl.learning.measurement.features import CENTRE, TRAITS
from medssl.learning.networks.rays import RayNetwork

# A run takes few and small steps, in which a linear model's weights would not get far enough without this factor.
GAIN = 4.0
# A trait counts for no more than this many standard deviations, and one that hardly varies is not blown up.
MAX_DEVIATION = 4.0
MIN_SD = 0.1


class MeasuredNetwork(RayNetwork):
    """Two opinions of a nodule, whose logits are averaged."""

    means: Tensor
    sds: Tensor

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.linear = nn.Linear(len(TRAITS), n_classes)
        # Nothing is assumed of how any trait bears on any class.
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)
        self.register_buffer("means", torch.zeros(len(TRAITS)))
        self.register_buffer("sds", torch.ones(len(TRAITS)))

    def standardise_on(self, features: Tensor) -> None:
        """Take each trait's mean and standard deviation from these cases, which need no labels."""
        traits = features[:, CENTRE.stop :]
        self.means.copy_(traits.mean(dim=0))
        self.sds.copy_(traits.std(dim=0).clamp(min=MIN_SD))

    def forward(  # type: ignore[override]
        self, rays: Tensor, features: Tensor, errors: Tensor | float = 0.0, weight_of_rays: Tensor | float = 0.5
    ) -> Tensor:
        """Return the logits, given the rays and the segmenter's features.

        Args:
            errors: Training adds these to the traits, in standard deviations.
            weight_of_rays: Training sets it to 0 or 1 at random, so that neither opinion leans on the other.
        """
        return self.with_traits(super().forward(rays), features, errors, weight_of_rays)

    def with_traits(
        self, of_rays: Tensor, features: Tensor, errors: Tensor | float = 0.0, weight_of_rays: Tensor | float = 0.5
    ) -> Tensor:
        """Return the logits, given those of the rays alone. The other arguments are those of `forward`."""
        traits = ((features[:, CENTRE.stop :] - self.means) / self.sds).clamp(-MAX_DEVIATION, MAX_DEVIATION) + errors
        return weight_of_rays * of_rays + (1 - weight_of_rays) * GAIN * self.linear(traits)
