"""The default network for CT: the ray network, and beside it a linear model of the nodule's measurements."""

from torch import Tensor, nn

from medssl.learning.measurement.features import TRAITS
from medssl.learning.networks.rays import RayNetwork

# A run takes few and small steps, in which a linear model's weights would not get far enough without this factor.
GAIN = 4.0


class MeasuredNetwork(RayNetwork):
    """Two opinions of a nodule, whose logits are averaged."""

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_classes)
        self.linear = nn.Linear(len(TRAITS), n_classes)
        # Nothing is assumed of how any trait bears on any class.
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, rays: Tensor, traits: Tensor, weight_of_rays: Tensor | float = 0.5) -> Tensor:  # type: ignore[override]
        """Return the logits, given the rays and the standardised traits, shape (batch, len(TRAITS)).

        In training `weight_of_rays` is 0 or 1 at random for each case, so that neither opinion leans on the other.
        """
        return weight_of_rays * super().forward(rays) + (1 - weight_of_rays) * GAIN * self.linear(traits)
