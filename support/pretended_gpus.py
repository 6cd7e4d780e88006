"""Stand-ins for CUDA on a machine that has none. They show medssl's own logic, and nothing of a real card."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from medssl.learning.devices import choice
from medssl.learning.devices.self_check import DeviceCheck, PathTrial
from medssl.learning.loop import EAGER, GRAPHS

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
SOUND = DeviceCheck([PathTrial(GRAPHS, {}, 900, None), PathTrial(EAGER, {}, 100, None)])
TOO_OLD = DeviceCheck([PathTrial(GRAPHS, {}, 0, NO_KERNEL), PathTrial(EAGER, {}, 0, NO_KERNEL)])


def pretend_cards(monkeypatch, *checks):
    """Have torch find a card for each of these outcomes of a check. Return the cards, which note being checked."""
    cards = [
        SimpleNamespace(uuid=f"u{n}", name="Card", total_memory=2**33, check=check, was_checked=False)
        for n, check in enumerate(checks)
    ]

    def check_device(gpu):
        cards[gpu.index].was_checked = True
        return cards[gpu.index].check

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: cards[index])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: cards[gpu.index].name)
    monkeypatch.setattr(choice, "check_device", check_device)
    monkeypatch.setattr(choice, "_REFUSED", {})
    return cards


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph, it replays the same kernels on the same memory, and none of the Python between them."""

    def __init__(self):
        super().__init__()
        self.calls = []
        self.n_replays = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            # Aliases, since autograd may later give a tensor itself other memory.
            self.calls.append((operation, args, kwargs or {}, [each.detach() for each in _tensors(result)]))
        return result

    @torch.no_grad()
    def replay(self):
        self.n_replays += 1
        # A CPU cannot record kernels without running them, so the capture stands for the first replay.
        for operation, args, kwargs, results in self.calls if self.n_replays > 1 else ():
            for old, new in zip(results, _tensors(operation(*args, **kwargs)), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def _tensors(result):
    return [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]


def pretend_graphs(monkeypatch):
    """Let `StreamedFold` run on the CPU. Return the pretended default generator."""
    default = SimpleNamespace(state="its own")
    default.graphsafe_get_state = lambda: default.state
    default.graphsafe_set_state = lambda state: setattr(default, "state", state)

    @contextmanager
    def capture(graph, *, stream, capture_error_mode):
        graph.generator = default.state
        with graph:
            yield

    monkeypatch.setattr(torch.cuda, "Stream", lambda device: None)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", [default])
    return default
