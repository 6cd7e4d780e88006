"""Finds out, before a step is captured, whether it needs the host. A failed capture can spoil the whole process.

torch's sync debug mode would tell too. But it holds for every thread, so it would stop a worker that is also scoring.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
_COPIES = (aten._to_copy, aten.copy_)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def first_use_of_host(step: Callable[[], object], device: torch.device) -> str | None:
    """Run `step`, and name its first operation that copies between the host and `device` or waits for a value."""
    with _Watch(device) as watch:
        step()
    return next(iter(watch.found), None)


class _Watch(TorchDispatchMode):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device_type = device.type
        self.found: list[str] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if self._uses_host(operation, _tensors_in([args, list((kwargs or {}).values()), result])):
            self.found.append(operation.overloadpacket.__name__)
        return result

    def _uses_host(self, operation: Any, tensors: list[Tensor]) -> bool:
        name = operation.overloadpacket
        on_host = [each for each in tensors if each.device.type != self.device_type]
        if len(on_host) == len(tensors):
            return False
        # Except in a copy, a single number on the host travels as an argument of the kernel.
        if any(each.ndim > 0 or name in _COPIES for each in on_host):
            return True
        if name in _INDEXING:
            return any(each.dtype == torch.bool for each in tensors)
        # `torch.tensor` copies its numbers unseen, and then calls this.
        return name is aten.lift_fresh or not _READS_VALUES.isdisjoint(operation.tags)


def _tensors_in(values: object) -> list[Tensor]:
    if isinstance(values, list | tuple):
        return [tensor for each in values for tensor in _tensors_in(each)]
    return [values] if isinstance(values, Tensor) else []
