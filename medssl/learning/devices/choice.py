"""From a device's name to a device that has proved itself."""

import logging
from dataclasses import dataclass

import torch

from medssl.errors import MedsslError
from medssl.learning.devices.names import check_device_name
from medssl.learning.devices.self_check import CPU, check_device
from medssl.learning.loop import GRAPHS

# Why each GPU that this process has tried is of no use.
_REFUSED: dict[torch.device, str] = {}


@dataclass(frozen=True)
class DeviceChoice:
    """Where to compute, and how.

    Attributes:
        graphs: Whether training may replay CUDA graphs.
        note: What the check of a GPU found. For the CPU, it says why no GPU is used, if one was tried.
    """

    device: torch.device
    name: str
    graphs: bool = False
    note: str = ""


def choose_device(name: str) -> DeviceChoice:
    """Return the first GPU of that name that passes its check. If none does, `auto` is the CPU."""
    for gpu in gpus_named(name):
        if choice := try_gpu(gpu):
            return choice
    cpu = DeviceChoice(CPU, "CPU", note=" ".join(_REFUSED.values()))
    if name not in ("auto", "cpu"):
        raise MedsslError(f"{cpu.note} Use cpu. `medssl check-device` has the details.")
    return cpu


def gpus_named(name: str) -> list[torch.device]:
    """Return the GPUs that `auto`, `cpu`, `cuda` or `cuda:N` allows, without using any."""
    check_device_name(name)
    if name == "cpu":
        return []
    # Unlike `is_available`, this counts a card whose driver is too old, so that its check can say so.
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    index = name.partition(":")[2]
    named = gpus[int(index) :][:1] if index else gpus
    if not named and name != "auto":
        raise MedsslError(f"There is no device '{name}': PyTorch finds {len(gpus)} GPUs.")
    return named


def try_gpu(gpu: torch.device) -> DeviceChoice | None:
    """Return the fastest way of using a GPU that agrees with the CPU, if there is any."""
    check = check_device(gpu)
    if not check.best:
        if gpu not in _REFUSED:
            _REFUSED[gpu] = f"The GPU {gpu} failed its check: {check.trials[-1].fault}."
            logging.getLogger(__name__).warning("%s medssl will not use it.", _REFUSED[gpu])
        return None
    note = " ".join(
        f"In the device's check, {trial.path} {f'failed: {trial.fault}' if trial.fault else 'agreed with the CPU'}."
        for trial in check.trials
    )
    return DeviceChoice(gpu, torch.cuda.get_device_name(gpu), check.best.path == GRAPHS, note)
