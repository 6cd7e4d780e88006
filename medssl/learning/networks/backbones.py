"""2D backbones by name, from torchvision and timm. Each library is imported only when it is asked for."""

from collections import OrderedDict
from http.client import HTTPException
from pickle import UnpicklingError
from typing import Any

from torch import Tensor, nn

from medssl.errors import MedsslError
from medssl.learning.networks.weights import take_fitting
from medssl.learning.settings import TIMM, TORCHVISION

SIDE = 64
# These of torchvision's networks cannot read so small an image.
LARGER_SIDES = {"inception_v3": 96, "maxvit_": 224, "vit_": 224}
# The default weights of this one are for 518 pixels a side.
OTHER_WEIGHTS = {"vit_h_14": "IMAGENET1K_SWAG_LINEAR_V1"}
# Left alone, these two give extra outputs in training, and scale their input only if they were built with weights.
INCEPTIONS = ("googlenet", "inception_v3")
INCEPTION_OPTIONS = {"aux_logits": False, "transform_input": True, "init_weights": False}
BATCH_NORM_MOMENTUM = 0.1


def side_of(network: str) -> int:
    """Return the pixels a side that a backbone is given.

    >>> side_of("torchvision:resnet18"), side_of("torchvision:vit_b_16")
    (64, 224)
    """
    return next((side for start, side in LARGER_SIDES.items() if network.startswith(TORCHVISION + start)), SIDE)


def channel_adapter(network: str, channels: int) -> nn.Module:
    """Return what turns a picture's channels into those that the network reads.

    torchvision's networks read three. A learnt mixture, which starts as grey, lets them keep their first layer.
    """
    if channels == 3 or not network.startswith(TORCHVISION):
        return nn.Identity()
    mixture = nn.Conv2d(channels, 3, kernel_size=1, bias=False)
    nn.init.constant_(mixture.weight, 1 / channels)
    return mixture


def build(network: str, channels: int, n_classes: int, *, pretrained: bool) -> nn.Module:
    """Return the backbone with a new head and, if `pretrained`, its published weights. These may be downloaded."""
    if network.startswith(TIMM):
        return _timm(network.removeprefix(TIMM), channels, n_classes, pretrained)
    return _torchvision(network.removeprefix(TORCHVISION), n_classes, pretrained)


def _torchvision(name: str, n_classes: int, pretrained: bool) -> nn.Module:
    from torchvision import models, ops

    if name not in models.list_models(models):
        raise MedsslError(f"torchvision has no classifier '{name}'. One that it has is resnet18.")
    network = models.get_model(name, num_classes=n_classes, **(INCEPTION_OPTIONS if name in INCEPTIONS else {}))
    if isinstance(network, models.MNASNet):
        # Its class refuses weights that lack torch's version notes, as all in a .safetensors file do.
        pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        network = nn.Sequential(OrderedDict(layers=network.layers, pool=pool, classifier=network.classifier))
    for module in network.modules():
        if isinstance(module, nn.Dropout | ops.StochasticDepth):
            # They draw on torch's one generator, which the folds' threads share, so a seed would not repeat a run.
            module.p = 0.0
        elif isinstance(module, nn.BatchNorm2d):
            # Some are set for ImageNet's long schedules, and would end a run here with ImageNet's statistics.
            module.momentum = BATCH_NORM_MOMENTUM
    if pretrained:
        take_fitting(network, _imagenet_weights(name), source=f"torchvision's {name}")
    return network


def _imagenet_weights(name: str) -> dict[str, Tensor]:
    from torchvision import models

    try:
        return models.get_model(name, weights=OTHER_WEIGHTS.get(name, "DEFAULT"), progress=False).state_dict()
    except (OSError, HTTPException, RuntimeError, EOFError, UnpicklingError) as error:
        raise MedsslError(
            f"Cannot get the ImageNet weights of '{name}' ({type(error).__name__}). Check that download.pytorch.org "
            "can be reached, or give them as a .safetensors file: --weights, or Starting weights on the Train page."
        ) from error


def _timm(name: str, channels: int, n_classes: int, pretrained: bool) -> nn.Module:
    try:
        import timm
    except ImportError:
        raise MedsslError("This backbone needs timm. Install it with: pip install timm") from None
    if not timm.is_model(name):
        raise MedsslError(f"timm has no model '{name}'. One that it has is resnet18.a1_in1k.")
    options: dict[str, Any] = {"pretrained": pretrained, "in_chans": channels, "num_classes": n_classes}
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = SIDE
        return timm.create_model(name, **options)
    except (OSError, RuntimeError) as error:
        raise MedsslError(
            f"Cannot load the backbone '{name}' ({type(error).__name__}). Check its name and that "
            "huggingface.co can be reached, or give its weights as a file."
        ) from error
