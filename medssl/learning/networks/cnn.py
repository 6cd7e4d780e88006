"""Convolutional networks from MONAI, in two or three dimensions."""

import torch
from monai.networks.blocks import Convolution
from monai.networks.nets import DenseNet121, resnet10
from torch import Tensor, nn

# Output channels and stride of each layer. The first strides too, which is what makes a CPU enough.
LAYERS = ((24, 2), (32, 1), (64, 2), (64, 1))


class SmallConvNet(nn.Module):
    """Four convolutions, pooled over the whole map and over its middle, where the finding is."""

    def __init__(self, dims: int, channels: int, n_classes: int) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for width, stride in LAYERS:
            self.features.append(
                Convolution(dims, channels, width, stride, act=("relu", {"inplace": True}), norm="batch", bias=False)
            )
            channels = width
        self.head = nn.Linear(2 * channels, n_classes)

    def forward(self, images: Tensor) -> Tensor:
        """Return the logits of images of shape (batch, channels, *space)."""
        features = self.features(images)
        middle = features[(..., *[slice(side // 3, side - side // 3) for side in features.shape[2:]])]
        space = tuple(range(2, features.ndim))
        return self.head(torch.cat([features.mean(space), middle.mean(space)], dim=1))


def build(name: str, dims: int, channels: int, n_classes: int) -> nn.Module:
    """Return a new `resnet`, `densenet` or `cnn`."""
    if name == "resnet":
        return resnet10(spatial_dims=dims, n_input_channels=channels, num_classes=n_classes, conv1_t_stride=2)
    if name == "densenet":
        return DenseNet121(spatial_dims=dims, in_channels=channels, out_channels=n_classes)
    return SmallConvNet(dims, channels, n_classes)
