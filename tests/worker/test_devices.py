from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import torch

from medssl import MedsslError
from medssl.worker.devices import lock_device


def test_each_of_two_pretended_gpus_gets_one_worker(empty, monkeypatch):
    cards = [SimpleNamespace(uuid=f"u{n}", name="Card", total_memory=2**33) for n in range(2)]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: cards[index])
    with ExitStack() as locks:

        def lock(device, or_cpu=False):
            return locks.enter_context(lock_device(empty, device, or_cpu=or_cpu))

        assert [lock(name).device for name in ("auto", "cpu", "auto")] == ["cuda:0", "cpu", "cuda:1"]
        assert lock("auto", or_cpu=True).device == "cpu"
        # The second card, as CUDA_VISIBLE_DEVICES=1 shows it.
        del cards[0]
        for device, message in (("auto", "Every GPU"), ("cuda:0", "already has a worker"), ("cuda:1", "no device")):
            with pytest.raises(MedsslError, match=message):
                lock(device)
    with lock_device(empty, "auto", or_cpu=False) as worker:
        assert (worker.device, worker.device_name) == ("cuda:0", "Card, 8 GB")
