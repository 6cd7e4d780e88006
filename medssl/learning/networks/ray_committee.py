"""Trained ray networks that predict together, with the work that they have in common done once."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d
from torch.nn.utils import fuse_linear_bn_weights

from medssl.learning.networks.measured import MeasuredNetwork
from medssl.learning.networks.rays import RayNetwork


class RayCommittee:
    """Gives the mean of the networks' logits over several views. The networks must be in evaluation mode."""

    def __init__(self, networks: Sequence[RayNetwork]) -> None:
        self.networks = networks
        self.perceptrons = [_folded(network.read) for network in networks]

    def __call__(self, rays: Tensor, features: Tensor | None = None) -> Tensor:
        """Return the logits of samples of shape (batch, 1, n_views, n_rays, samples)."""
        n_cases = len(rays)
        # On the CPU, torch runs a convolution over the rays twice as fast as the linear layer that it equals.
        profiles = self.networks[0].profiles(rays.reshape(-1, 1, *rays.shape[-2:]))[:, :, None].movedim(-1, 1)
        logits = []
        for network, perceptron in zip(self.networks, self.perceptrons, strict=True):
            read = profiles
            for weight, bias in perceptron:
                read = conv2d(read, weight, bias).relu_()
            # The head is linear, so the views can be averaged along with their rays.
            own = network.head(read.movedim(1, -1).reshape(n_cases, -1, read.shape[1]).mean(dim=1))
            if isinstance(network, MeasuredNetwork):
                assert features is not None
                own = network.with_traits(own, features)
            logits.append(own)
        return torch.stack(logits).mean(dim=0)


def _folded(read: nn.Sequential) -> list[tuple[Tensor, Tensor]]:
    """Return the weight and the bias of each layer with its batch norm folded in, shaped for a convolution."""
    linears = [each for each in read if isinstance(each, nn.Linear)]
    norms = [each for each in read if isinstance(each, nn.BatchNorm1d)]
    layers: list[tuple[Tensor, Tensor]] = []
    for linear, norm in zip(linears, norms, strict=True):
        assert norm.running_mean is not None
        assert norm.running_var is not None
        weight, bias = fuse_linear_bn_weights(
            linear.weight, linear.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        layers.append((weight[..., None, None], bias))
    return layers
