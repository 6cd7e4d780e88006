"""The segmenter's trained U-Net, rearranged to give the same numbers sooner. It needs torch alone.

Each batch norm is folded into its convolution. The last layers have too few channels to fill a processor's vectors,
so they work on blocks of neighbouring points, whose channels are laid side by side.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

BATCH_NORM_EPSILON = 1e-5
# Points a side in a block of the last features, and in a block of the outline.
FEATURE_BLOCK = 2
OUTLINE_BLOCK = 4


def channels_last(dims: int) -> torch.memory_format:
    """Return the layout in which convolutions of slices (2) or of volumes (3) are fastest."""
    return torch.channels_last if dims == 2 else torch.channels_last_3d


class FoldedUNet(nn.Module):
    """From the segmenter's inputs to its features at half the resolution, and the logits of its outline.

    Args:
        saved: The state of a trained `Segmenter`, under MONAI's names.
        side: The inputs' points along each axis.
    """

    def __init__(self, saved: Mapping[str, Tensor], side: int) -> None:
        super().__init__()
        levels = [f"unet.model{'.1.submodule' * depth}" for depth in range(4)]
        self.down = nn.ModuleList(_ResidualUnit(saved, f"{level}.0", stride=2) for level in levels[:3])
        self.bottom = _ResidualUnit(saved, levels[3])
        self.up = nn.ModuleList(
            nn.Sequential(
                _Doubling(*_folded(saved, f"{level}.2.0", transposed=True)),
                nn.ReLU(inplace=True),
                _ResidualUnit(saved, f"{level}.2.1"),
            )
            for level in (levels[2], levels[1])
        )
        self.outline = _Outline(saved, side)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features, shape (batch, channels, *half the space), and the logits, shape (batch, *space)."""
        skipped = []
        for unit in self.down:
            inputs = unit(inputs)
            skipped.append(inputs)
        features = torch.cat([skipped.pop(), self.bottom(inputs)], dim=1)
        for unit in self.up:
            features = torch.cat([skipped.pop(), unit(features)], dim=1)
        return features, self.outline(features)


class _Convolution(nn.Module):
    """A convolution with fixed weights."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1, padding: int = 1) -> None:
        super().__init__()
        self.dims = weight.ndim - 2
        self.stride = stride
        self.padding = padding
        self.register_buffer("weight", weight.detach().contiguous(memory_format=channels_last(self.dims)))
        self.register_buffer("bias", bias.detach())

    def forward(self, values: Tensor) -> Tensor:
        convolve = functional.conv2d if self.dims == 2 else functional.conv3d
        return convolve(values, self.weight, self.bias, self.stride, self.padding)


class _Doubling(_Convolution):
    """A transposed convolution that doubles each side."""

    def forward(self, values: Tensor) -> Tensor:
        convolve = functional.conv_transpose2d if self.dims == 2 else functional.conv_transpose3d
        return convolve(values, self.weight, self.bias, stride=2, padding=1, output_padding=1)


class _ResidualUnit(nn.Module):
    """One or two rectified convolutions, added to the input. With a stride, the input is convolved to fit."""

    def __init__(self, saved: Mapping[str, Tensor], name: str, stride: int = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(_Convolution(*_folded(saved, f"{name}.conv.unit0"), stride), nn.ReLU(inplace=True))
        if f"{name}.conv.unit1.conv.weight" in saved:
            self.layers.extend([_Convolution(*_folded(saved, f"{name}.conv.unit1")), nn.ReLU(inplace=True)])
        self.shortcut = _Convolution(*_layer(saved, f"{name}.residual"), stride) if stride > 1 else None

    def forward(self, values: Tensor) -> Tensor:
        if self.shortcut is None:
            return values + self.layers(values)
        return self.shortcut(values).add_(self.layers(values))


class _Outline(nn.Module):
    """The last doubling and all that follows it, as two convolutions over blocks.

    The blocks of features start one point before the field and end one after it. Those are the next layer's padding.
    """

    in_field: Tensor

    def __init__(self, saved: Mapping[str, Tensor], side: int) -> None:
        super().__init__()
        weight, bias = _folded(saved, "unet.model.2.0", transposed=True)
        self.dims = dims = weight.ndim - 2
        in_feature_block = torch.arange(FEATURE_BLOCK)
        # A block takes the first two taps of the point that it lies on, and the third of the point before.
        taps = torch.tensor([2, 0]) + in_feature_block[:, None, None]
        self.features = _Convolution(
            _in_blocks(weight.transpose(0, 1), taps), bias.repeat_interleave(FEATURE_BLOCK**dims)
        )

        points = functional.pad(torch.ones([side] * dims), [1, 1] * dims)
        for axis in range(dims):
            points = points.unfold(axis, FEATURE_BLOCK, FEATURE_BLOCK)
        in_field = points.flatten(dims).tile(len(bias)).movedim(-1, 0)[None]
        self.register_buffer("in_field", in_field.contiguous(memory_format=channels_last(dims)))

        weight, bias = _last_layers_as_one(saved)
        taps = FEATURE_BLOCK * torch.arange(3) + in_feature_block[:, None] - torch.arange(OUTLINE_BLOCK)[:, None, None]
        self.logits = _Convolution(_in_blocks(weight, taps), bias.repeat(OUTLINE_BLOCK**dims), stride=2, padding=0)

    def forward(self, features: Tensor) -> Tensor:
        blocks = self.logits(self.features(features).mul_(self.in_field).relu_())
        blocks = blocks.unflatten(1, [OUTLINE_BLOCK] * self.dims)
        interleaved = [each for axis in range(1, self.dims + 1) for each in (self.dims + axis, axis)]
        return blocks.permute(0, *interleaved).reshape(-1, *[OUTLINE_BLOCK * blocks.shape[-1]] * self.dims)


def _layer(saved: Mapping[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    return saved[f"{name}.weight"], saved[f"{name}.bias"]


def _folded(saved: Mapping[str, Tensor], name: str, *, transposed: bool = False) -> tuple[Tensor, Tensor]:
    """Return the weight and the bias of the one convolution that equals a convolution and its batch norm."""
    statistics = saved[f"{name}.adn.N.running_mean"], saved[f"{name}.adn.N.running_var"]
    return fuse_conv_bn_weights(
        *_layer(saved, f"{name}.conv"), *statistics, BATCH_NORM_EPSILON, *_layer(saved, f"{name}.adn.N"), transposed
    )


def _last_layers_as_one(saved: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Return the convolution that equals the last residual unit and the linear layer. Neither is rectified."""
    weight, bias = _layer(saved, "unet.model.2.1.conv.unit0.conv")
    mixture, offset = _layer(saved, "outline")
    shortcut = nn.init.dirac_(torch.empty_like(weight))
    return torch.tensordot(mixture, weight + shortcut, dims=1), mixture @ bias + offset


def _in_blocks(weight: Tensor, taps: Tensor) -> Tensor:
    """Return the kernel that does to blocks what `weight`, shape (out, in, *space), does to points.

    Args:
        taps: The index into `weight` along any one axis. Its shape is (places in a block that is written, places in
            a block that is read, width of the new kernel). An index beyond `weight` stands for zero.
    """
    width = weight.shape[-1]
    chosen = (taps[..., None] == torch.arange(width)).to(weight.dtype)
    for _ in range(weight.ndim - 2):
        # Each axis goes to the end as it is done, so that they finish in their first order.
        weight = torch.einsum("oit...,pqkt->opiq...k", weight, chosen).flatten(2, 3).flatten(0, 1)
    return weight
