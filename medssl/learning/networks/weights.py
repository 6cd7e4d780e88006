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
    """Take every tensor that fits. A head for other classes, or a stem for other channels, starts afresh."""
    own = network.state_dict()
    fitting = {name: tensor for name, tensor in saved.items() if name in own and own[name].shape == tensor.shape}
    if np.mean([name in fitting for name, _ in network.named_parameters()]) < MIN_MATCHING_WEIGHTS:
        raise MedsslError(
            f"Only {len(fitting)} of the network's {len(own)} tensors are in {source}. "
            "Choose the network that the file was saved from."
        )
    network.load_state_dict(fitting, strict=False)
