"""Starting a network from weights that were trained elsewhere."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from medssl.errors import MedsslError

MIN_MATCHING_WEIGHTS = 0.8


def load_weights(network: nn.Module, path: Path) -> None:
    """Start the network from a .safetensors file."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        saved = load_file(path)
    except (OSError, SafetensorError) as error:
        raise MedsslError(f"Cannot read the weights '{path.name}': {error}. Give a .safetensors file.") from error
    take_fitting(network, saved, source=f"'{path.name}'")


def take_fitting(network: nn.Module, saved: Mapping[str, Tensor], *, source: str) -> None:
    """Take every tensor that fits. A head for other classes starts afresh."""
    own = network.state_dict()
    adapted = {name: _for_channels(tensor, own[name]) for name, tensor in saved.items() if name in own}
    fitting = {name: tensor for name, tensor in adapted.items() if own[name].shape == tensor.shape}
    if np.mean([name in fitting for name, _ in network.named_parameters()]) < MIN_MATCHING_WEIGHTS:
        raise MedsslError(
            f"Only {len(fitting)} of the network's {len(own)} tensors are in {source}. "
            "Choose the network that the file was saved from."
        )
    network.load_state_dict(fitting, strict=False)


def _for_channels(saved: Tensor, own: Tensor) -> Tensor:
    """Adapt a first layer for colour to other channels, so that it answers a grey picture as it did. Others stay."""
    if saved.ndim != 4 or own.ndim != 4 or saved.shape[1] != 3 or own.shape[1] == 3:
        return saved
    return (saved.float().sum(dim=1, keepdim=True) / own.shape[1]).expand(-1, own.shape[1], -1, -1)
