"""AdamW, through torch's function and not through its class.

On a machine that has a GPU, the class asks at every step whether a graph is being captured. That opens a CUDA context,
and takes the card's memory, even in a run on the CPU.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class AdamW:
    """The moments of some parameters. They exist from the start, so no step differs from the one that is captured."""

    def __init__(self, parameters: Iterable[nn.Parameter], *, weight_decay: float) -> None:
        self.parameters = list(parameters)
        self.weight_decay = weight_decay
        self.means = [torch.zeros_like(each) for each in self.parameters]
        self.mean_squares = [torch.zeros_like(each) for each in self.parameters]
        self.n_steps = [each.new_zeros(()) for each in self.parameters]

    @torch.no_grad()
    def step(self, learning_rate: Tensor) -> None:
        """Move each parameter that has a gradient, and then drop the gradients."""
        gradients = {row: each.grad for row, each in enumerate(self.parameters) if each.grad is not None}
        adamw(
            [self.parameters[row] for row in gradients],
            list(gradients.values()),
            [self.means[row] for row in gradients],
            [self.mean_squares[row] for row in gradients],
            [],
            [self.n_steps[row] for row in gradients],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for each in self.parameters:
            each.grad = None
