"""The precision in which the classifiers compute."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context that uses bf16 on a GPU that has it.

    It keeps no cache of cast weights, which would go stale inside a graph.
    """
    enabled = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return torch.autocast("cuda" if enabled else "cpu", torch.bfloat16, enabled=enabled, cache_enabled=False)
