from dataclasses import replace

import pytest
import torch

from medssl import MedsslError
from medssl.learning import ensemble, step
from medssl.learning.devices import diagnosis, self_check
from medssl.learning.devices.choice import choose_device
from medssl.learning.devices.self_check import CPU, DeviceCheck, check_device
from medssl.learning.loop import THREADS
from medssl.learning.step import FoldTrainer
from support.pretended_gpus import NO_KERNEL, SOUND, TOO_OLD, pretend_cards


def trial_with(monkeypatch, *changes):
    """Try a CPU that has been changed against the results of the unchanged one."""
    self_check._expected(CPU)
    for change in changes:
        monkeypatch.setattr(*change)
    return self_check._trial(CPU, THREADS)


def test_the_check_allows_for_a_gpus_precision(monkeypatch):
    def bf16(_device):
        return torch.autocast("cpu", torch.bfloat16)

    trial = trial_with(monkeypatch, (step, "mixed_precision", bf16), (ensemble, "mixed_precision", bf16))
    assert trial.fault is None
    assert 0 < trial.differences["loss"] < self_check.TOLERANCES["loss"] / 3


def frozen_batch(trainer, take_step):
    state = trainer.random.generator.get_state()
    take_step(trainer)
    if trainer.clock > 3:
        trainer.random.generator.set_state(state)


def frozen_rate(trainer, take_step):
    trainer.rates[3:] = trainer.rates[3].clone()
    take_step(trainer)


def no_kernel(_trainer, _take_step):
    raise RuntimeError(f"{NO_KERNEL}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")


@pytest.mark.parametrize(
    ("faulty", "fault"),
    [(frozen_batch, "the loss differs"), (frozen_rate, "the probability differs"), (no_kernel, NO_KERNEL)],
)
def test_the_check_finds_what_a_faulty_graph_or_card_would_do(faulty, fault, monkeypatch):
    take_step = FoldTrainer.step
    trial = trial_with(monkeypatch, (FoldTrainer, "step", lambda trainer: faulty(trainer, take_step)))
    assert fault in trial.fault
    assert "debugging" not in trial.fault


def test_the_check_finds_wrong_outlines(monkeypatch):
    features_of = self_check.features_of
    trial = trial_with(monkeypatch, (self_check, "features_of", lambda *arguments: features_of(*arguments) + 0.05))
    assert trial.fault == "the log diameter differs from the CPU's by 0.05"


def test_auto_passes_over_a_card_that_fails_and_says_why(monkeypatch, caplog):
    cards = pretend_cards(monkeypatch, TOO_OLD, SOUND)
    assert choose_device("cpu").note == ""
    assert not any(card.was_checked for card in cards)
    assert choose_device("auto").device == torch.device("cuda:1")
    del cards[1]
    reason = f"The GPU cuda:0 failed its check: {NO_KERNEL}."
    assert (choose_device("auto").device, choose_device("auto").note) == (CPU, reason)
    assert caplog.text.count(reason) == 1
    for name, message in (("cuda", reason), ("cuda:1", "PyTorch finds 1 GPUs"), ("gpu", "Choose from auto")):
        with pytest.raises(MedsslError, match=message):
            choose_device(name)


def test_the_fastest_way_that_agrees_is_used(monkeypatch):
    graphs, eager = SOUND.trials
    wrong, slow = replace(graphs, fault="the loss differs"), replace(graphs, steps_per_s=50)
    pretend_cards(monkeypatch, SOUND, DeviceCheck([wrong, eager]), DeviceCheck([slow, eager]))
    choices = [choose_device(f"cuda:{index}") for index in range(3)]
    assert [choice.graphs for choice in choices] == [True, False, False]
    assert "CUDA graphs failed: the loss differs." in choices[1].note


@pytest.mark.skipif(torch.cuda.is_available(), reason="the card here would pass")
def test_a_card_that_torch_counts_but_cannot_use_fails_the_real_check(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("medssl.learning.devices.choice._REFUSED", {})
    monkeypatch.setattr(diagnosis, "rates_line", lambda *_, **__: "rates")
    lines = []
    with pytest.raises(MedsslError, match="No way of training on cuda:0 passed"):
        lines.extend(diagnosis.diagnose("auto"))
    assert "\n".join(lines).count("FAILED: ") == 2
    assert "\nRuns use CPU threads on cpu.\n" in lines


@pytest.mark.gpu
def test_both_ways_of_training_on_this_gpu_agree_with_the_cpu():
    assert [trial.fault for trial in check_device(torch.device("cuda:0")).trials] == [None, None]
