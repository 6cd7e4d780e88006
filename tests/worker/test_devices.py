from contextlib import ExitStack

import pytest

from medssl import MedsslError
from medssl.worker.devices import lock_device
from medssl.worker.tasks import tasks_on
from medssl.workflows.runs import reporting
from medssl.workflows.runs.models import Model
from support.pretended_gpus import NO_KERNEL, SOUND, TOO_OLD, pretend_cards


def test_each_of_two_pretended_gpus_gets_one_worker(empty, monkeypatch):
    cards = pretend_cards(monkeypatch, SOUND, SOUND)
    with ExitStack() as locks:

        def lock(device, or_cpu=False):
            return locks.enter_context(lock_device(empty, device, or_cpu=or_cpu))

        assert [lock(name).device for name in ("auto", "cpu", "auto")] == ["cuda:0", "cpu", "cuda:1"]
        assert lock("auto", or_cpu=True).device == "cpu"
        # The second card, as CUDA_VISIBLE_DEVICES=1 shows it.
        del cards[0]
        for device, message in (
            ("auto", "Every usable GPU"),
            ("cuda:0", "already has a worker"),
            ("cuda:1", "no device"),
        ):
            with pytest.raises(MedsslError, match=message):
                lock(device)
    with lock_device(empty, "auto", or_cpu=False) as worker:
        assert (worker.device, worker.device_name) == ("cuda:0", "Card, 8 GB")


def test_a_worker_checks_only_a_card_that_it_holds_and_passes_over_one_that_fails(empty, monkeypatch):
    cards = pretend_cards(monkeypatch, TOO_OLD, SOUND, SOUND)
    with lock_device(empty, "auto", or_cpu=False) as worker:
        assert worker.device == "cuda:1"
    assert [card.was_checked for card in cards] == [True, True, False]
    with pytest.raises(MedsslError, match=NO_KERNEL), lock_device(empty, "cuda:0", or_cpu=False):
        pass
    del cards[1:]
    # The app's own worker also imports, so it starts whatever is wrong with the GPU.
    for device, or_cpu in (("auto", False), ("cuda:0", True), ("cuda:5", True)):
        with lock_device(empty, device, or_cpu=or_cpu) as worker:
            assert worker.device == "cpu"
            assert NO_KERNEL in worker.device_name


def test_later_cases_are_scored_on_the_workers_own_device(trained, monkeypatch):
    def load(_folder, device):
        raise MedsslError(f"Loaded on {device}")

    monkeypatch.setattr(Model, "load", load)
    monkeypatch.setattr(reporting, "scored_up_to", lambda *_: 0)
    with pytest.raises(MedsslError, match="Loaded on cuda:1"):
        tasks_on("cuda:1")["score_later"](trained, 1)
