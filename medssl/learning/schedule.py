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
    """The schedules of the first, supervised stage and of the later ones."""

    supervised: Schedule
    corrected: Schedule


def plan(spec: NetworkSpec, settings: RunSettings, *, n_labels: int, on_gpu: bool) -> TrainingPlan:
    """Return the schedules of a run.

    Steps grow with the square root of labels times classes. Pictures gain from more, so a GPU gives them more.
    """
    size = math.sqrt(n_labels * spec.n_classes)
    for_pictures = (15, 40) if on_gpu else (8, 8)
    first, second = (factor * size for factor in ((4, 4) if spec.hounsfield else for_pictures))
    if settings.phi == "mle" or settings.phi.startswith("mm-online"):
        second = max(second, STEPS_FOR_PHI_TO_SETTLE)
    small = spec.reads_rays or spec.network == "cnn"
    rate = 4e-3 if small and not settings.weights else 1e-3

    def steps(wanted: float) -> int:
        return settings.steps or min(max(round(wanted), 50), 4000 if on_gpu else 1000)

    return TrainingPlan(Schedule(steps(first), 48, 0, rate), Schedule(steps(second), 32, 48, rate / 2))
