"""What `medssl check-device` prints. It is meant for a bug report, so it names no machine, person or path."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version

import monai
import numpy as np
import torch
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.devices import rates
from medssl.learning.devices.choice import choose_device, gpus_named
from medssl.learning.devices.self_check import CPU, TOLERANCES, PathTrial, check_device
from medssl.stats.pool import Pool

N_CASES = 200
SECONDS = 1.5


def diagnose(name: str) -> Iterator[str]:
    """Yield the lines of the report as they become known. At its end, raise if a device cannot be trusted."""
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    yield f"medssl {version('medssl')}, torch {torch.__version__}, MONAI {monai.__version__}, NumPy {np.__version__}"
    yield f"This torch is built for {f'CUDA {torch.version.cuda}' if torch.version.cuda else 'no CUDA'}."
    gpus = gpus_named(name)
    if not gpus and name != "cpu":
        yield "PyTorch finds no GPU."
    limits = ", ".join(f"{limit} in the {quantity}" for quantity, limit in TOLERANCES.items())
    yield f"\nEach way of training must repeat the CPU's plain steps. It may differ by a mean of {limits}."
    for device in gpus or [CPU]:
        yield f"\n{_describe(device)}"
        yield from map(_trial_line, check_device(device).trials)
    choice = choose_device(name)
    if best := check_device(choice.device).best:
        yield f"\nRuns use {best.path} on {choice.device}.\n"
        for dims in rates.SHAPES:
            yield rates_line(*rates.made_up_pool(N_CASES, dims), choice.device, seconds=SECONDS)
    if failed := [str(device) for device in gpus or [CPU] if not check_device(device).best]:
        raise MedsslError(f"No way of training on {' or '.join(failed)} passed the check.")


def rates_line(images: NDArray, pool: Pool, device: torch.device, *, seconds: float) -> str:
    """Time the steps, MONAI's loader and the segmenter on these images, and say how they did."""
    default, cnn = (rates.step_rate(images, pool, each, str(device), seconds=seconds) for each in ("measured", "cnn"))
    loader = rates.loader_rate(images, device, seconds=seconds)
    return (
        f"{images.ndim - 2}D, images a second: the default network {default:,.0f}; cnn {cnn:,.0f}; "
        f"cnn fed by MONAI's loader {loader:,.0f} (medssl is {cnn / loader:.1f} times as fast); "
        f"outlining {rates.measuring_rate(images, device):,.0f}"
    )


def _describe(device: torch.device) -> str:
    # With too old a driver, even a card's name cannot be had.
    if device.type == "cpu" or not torch.cuda.is_available():
        return str(device)
    card = torch.cuda.get_device_properties(device)
    return (
        f"{device}: {card.name}, {card.total_memory / 2**30:.0f} GB, sm_{card.major}{card.minor}. "
        f"This torch has code for {', '.join(torch.cuda.get_arch_list())}."
    )


def _trial_line(trial: PathTrial) -> str:
    verdict = f"FAILED: {trial.fault}" if trial.fault else "passed"
    if not trial.differences:
        return f"  {trial.path}: {verdict}"
    differences = ", ".join(f"{quantity} {difference:.2g}" for quantity, difference in trial.differences.items())
    return f"  {trial.path}: {verdict} ({differences}; {trial.steps_per_s:,.0f} steps a second)"
