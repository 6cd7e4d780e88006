"""A second's test of a device: each way of training on it must repeat what the CPU computes from the same batches."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax

from medssl.learning.device_data import DeviceData
from medssl.learning.ensemble import Ensemble
from medssl.learning.loop import EAGER, GRAPHS, THREADS, train_folds
from medssl.learning.measurement.features import diameters_of, features_of
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import Risk
from medssl.learning.schedule import Schedule
from medssl.learning.seeding import RandomSource
from medssl.learning.settings import RunSettings
from medssl.learning.step import FoldTrainer
from medssl.stats.pool import UNLABELLED

CPU = torch.device("cpu")
N_CASES = 32
# The default networks for CT and for pictures. They train side by side, as folds do.
NETWORKS = ("measured", "cnn")
SCHEDULE = Schedule(steps=24, n_labelled=16, n_unlabelled=16, learning_rate=2e-3)
STEPS_BEFORE_TIMING = 8
# Rounding to bf16 stays well below these, and a frozen batch or a lost update goes well beyond.
TOLERANCES = {"loss": 0.01, "probability": 0.01, "log diameter": 0.02}

Results = dict[str, NDArray]


@dataclass(frozen=True)
class PathTrial:
    """How one way of training did.

    Attributes:
        differences: The mean absolute difference from the CPU's results, by the names of `TOLERANCES`.
        fault: Why it cannot be used, or None if it agrees with the CPU.
    """

    path: str
    differences: dict[str, float]
    steps_per_s: float
    fault: str | None


@dataclass(frozen=True)
class DeviceCheck:
    """The trials of one device."""

    trials: Sequence[PathTrial]

    @property
    def best(self) -> PathTrial | None:
        """Return the fastest trial that agrees with the CPU."""
        return max((each for each in self.trials if not each.fault), key=lambda each: each.steps_per_s, default=None)


@cache
def check_device(device: torch.device) -> DeviceCheck:
    """Try each way of training on a device, once in a process."""
    # Graphs go first. If their failure spoils the device, the eager trial then finds that out.
    paths = (GRAPHS, EAGER) if device.type == "cuda" else (THREADS,)
    return DeviceCheck([_trial(device, path) for path in paths])


def _trial(device: torch.device, path: str) -> PathTrial:
    marks: list[float] = []
    try:
        trainers = _trainers(device, drawn_on=device)
        taken = train_folds(
            trainers, lambda _: marks.append(time.perf_counter()), graphs=path == GRAPHS, stride=STEPS_BEFORE_TIMING
        )
        results = _results(trainers)
        expected = _expected(device)
    # A driver, a card and a build of torch that do not fit together can raise anything.
    except Exception as error:
        return PathTrial(path, {}, 0.0, _first_line(error))
    differences = {name: float(np.abs(results[name] - expected[name]).mean()) for name in TOLERANCES}
    faults = [
        f"the {name} differs from the CPU's by {difference:.2g}"
        for name, difference in differences.items()
        # Written so that a NaN fails.
        if not difference <= TOLERANCES[name]
    ]
    if taken != path:
        faults.append(f"it ran as {taken}")
    steps_per_s = (SCHEDULE.steps - STEPS_BEFORE_TIMING) * len(trainers) / (marks[-1] - marks[0])
    return PathTrial(path, differences, steps_per_s, ", and ".join(faults) or None)


@cache
def _expected(drawn_on: torch.device) -> Results:
    """Return what the CPU computes, in full precision and one step after another, from a device's random numbers."""
    trainers = _trainers(CPU, drawn_on=drawn_on)
    for trainer in trainers:
        for _ in range(SCHEDULE.steps):
            trainer.step()
    return _results(trainers)


def _trainers(device: torch.device, *, drawn_on: torch.device) -> list[FoldTrainer]:
    images, labels, features = _discs()
    trainers = []
    for seed, network in enumerate(NETWORKS):
        spec = NetworkSpec.of(images, network, n_classes=2, hounsfield=True)
        own = features if spec.uses_features else None
        data = DeviceData.load(images, labels, spec, device, np.random.default_rng(seed), features=own)
        # The entropy has no threshold, at which rounding could tip a case.
        risk = Risk(RunSettings(unsupervised="entropy"), np.array([0.5, 0.5]))
        random = RandomSource.seeded(seed, device, drawn_on=drawn_on)
        trainers.append(FoldTrainer(spec.build_seeded(seed), risk, data, np.arange(N_CASES), SCHEDULE, random))
    return trainers


def _results(trainers: Sequence[FoldTrainer]) -> Results:
    images, _, features = _discs()
    ensembles = [Ensemble(each.data.spec, [each.network]) for each in trainers]
    logits = np.stack([each.logits(torch.from_numpy(images), features=features) for each in ensembles])
    return {
        "loss": torch.stack([each.losses for each in trainers]).cpu().numpy(),
        "probability": softmax(logits, axis=-1),
        "log diameter": np.log(diameters_of(features_of(images, trainers[0].device))),
    }


@cache
def _discs() -> tuple[NDArray, NDArray, NDArray]:
    """Return slices of bright discs, their labels and their features. The larger discs are class 1."""
    rng = np.random.default_rng(0)
    truth = np.arange(N_CASES) % 2
    radius = (5 + 3 * truth + rng.normal(0, 1, N_CASES)).reshape(-1, 1, 1, 1)
    distance = np.hypot(*(np.indices((64, 64)) - 31.5))
    images = (np.where(distance < radius, 30, -850) + rng.normal(0, 30, (N_CASES, 1, 64, 64))).astype(np.int16)
    return images, np.where(np.arange(N_CASES) < N_CASES // 2, truth, UNLABELLED), features_of(images)


def _first_line(error: Exception) -> str:
    """Return an error's cause. Torch follows it with advice on debugging. No patient's data is involved here."""
    return (str(error).strip().partition("\n")[0] or type(error).__name__).rstrip(".")
