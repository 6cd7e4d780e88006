"""How long and how fast each stage trains. Longer is not better: a network soon memorises a few labels."""

import math
from dataclasses import dataclass

from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.settings import RunSettings

# These estimators start from no correction and learn φ along with the network.
STEPS_FOR_PHI_TO_SETTLE = 250


@dataclass(frozen=True)
class Schedule:
    """Steps per fold, the labelled and unlabelled cases in each, and the peak learning rate."""

    steps: int
    n_labelled: int
    n_unlabelled: int
    learning_rate: float


@dataclass(frozen=True)
class TrainingPlan:
    supervised: Schedule
    corrected: Schedule


def plan(spec: NetworkSpec, settings: RunSettings, *, n_labels: int, on_gpu: bool) -> TrainingPlan:
    """Steps grow with the square root of labels times classes. Pictures gain from more, so a GPU gives them more."""
    size = math.sqrt(n_labels * spec.n_classes)
    if spec.hounsfield:
        first, second = 4 * size, 4 * size
    else:
        first, second = (15 * size, 40 * size) if on_gpu else (8 * size, 8 * size)
    if settings.phi == "mle" or settings.phi.startswith("mm-online"):
        second = max(second, STEPS_FOR_PHI_TO_SETTLE)
    small = spec.network in ("rays", "cnn")
    rate = 4e-3 if small and not settings.weights else 1e-3

    def steps(wanted: float) -> int:
        return settings.steps or min(max(round(wanted), 50), 4000 if on_gpu else 1000)

    return TrainingPlan(Schedule(steps(first), 48, 0, rate), Schedule(steps(second), 32, 48, rate / 2))
