"""Stands in for `safetensors.torch` inside a bundle, which holds medssl's files of weights in torch's own format."""

from pathlib import Path

import torch
from torch import Tensor


def bundled_name(path: Path) -> Path:
    """Return the name that a .safetensors file has in a bundle."""
    return path.with_suffix(".pt")


def load_file(path: Path) -> dict[str, Tensor]:
    """Return the weights that medssl has in this file."""
    return dict(torch.load(bundled_name(path), weights_only=True))
