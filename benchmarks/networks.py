"""The networks side by side, on the nodule cubes and the blood cells: `python -m benchmarks.networks DATA`.

A whole run of a large network takes too long on a CPU. So each row is one network: the first fold of a run's first,
supervised stage, with a run's own loop, batches, augmentation and learning rate. Within a data set, every network has
the same draws, labels and steps. It is calibrated on the true classes of the fold that it did not train on, which takes
the readers' selection out of the comparison, and is scored on the draw's test cases.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from medssl.errors import MedsslError
from medssl.learning.ensemble import Ensemble
from medssl.learning.loop import train_folds
from medssl.learning.objectives import Risk
from medssl.learning.settings import BACKBONES, RunSettings
from medssl.learning.stages import StageTrainer
from medssl.stats.calibration import Calibration
from medssl.workflows.benchmark.datasets import load_dataset
from medssl.workflows.benchmark.draws import read_draws
from medssl.workflows.benchmark.scoring import Trial

HEADINGS = ("Data", "Network", "Parameters", "Draws", "Steps", "AUC", "Accuracy", "Log-loss", "Training, s")


@dataclass(frozen=True)
class Protocol:
    """What is compared on one data set by default. With no `steps`, it takes as many as a run would."""

    scenario: str
    steps: int | None
    networks: tuple[str, ...]


PROTOCOLS = {
    "cubes": Protocol("favour_malignant", None, ("measured", "rays", "cnn", "resnet", "densenet")),
    "blood": Protocol("favour_rare", 150, ("cnn", "torchvision:resnet18")),
}


@dataclass(frozen=True)
class Result:
    """One network on one draw. `seconds` counts only the steps of training."""

    n_parameters: int
    steps: int
    quality: dict[str, float]
    seconds: float


def train_and_score(trial: Trial, settings: RunSettings) -> Result:
    """Train the first fold's supervised network, calibrate it on that fold, and score it on the test cases."""
    images = trial.data.images
    stage = StageTrainer(
        images[trial.in_pool], trial.pool, settings, hounsfield=trial.data.hounsfield, on_progress=lambda *_: None
    )
    at_random = np.full(trial.pool.n_classes, trial.pool.labelled.mean())
    trainer = stage.fold_trainers(Risk(settings, at_random))[0]
    started = time.perf_counter()
    train_folds([trainer], lambda _: None, graphs=stage.choice.graphs)
    seconds = time.perf_counter() - started

    model = Ensemble(stage.spec, [trainer.network])
    held_out = np.flatnonzero(stage.folds == 0)
    memberships = np.eye(trial.pool.n_classes)[trial.truth[trial.in_pool][held_out]]
    calibration = Calibration.fitted_to(memberships, model.logits(stage.images, held_out, stage.features))
    probabilities = calibration.probabilities(model.logits(torch.from_numpy(images[trial.in_test])))
    n_parameters = sum(each.numel() for each in trainer.network.parameters())
    return Result(n_parameters, len(trainer.losses), trial.quality_of(probabilities, trial.in_test), seconds)


def figures(results: Sequence[Result]) -> list[str]:
    """Return a row's cells from the parameters on, as means over the draws."""
    return [
        f"{results[0].n_parameters:,}",
        str(len(results)),
        f"{np.mean([each.steps for each in results]):.0f}",
        *(f"{np.mean([each.quality[name] for each in results]):.3f}" for name in ("auc", "accuracy", "log_loss")),
        f"{np.mean([each.seconds for each in results]):.1f}",
    ]


def print_row(cells: Sequence[str]) -> None:
    """Print one line of a Markdown table at once, since the next may be minutes away."""
    print("|", " | ".join(cells), "|", flush=True)


def compare(name: str, options: argparse.Namespace) -> None:
    """Print a row for each network on one data set."""
    protocol = PROTOCOLS[name]
    steps = protocol.steps if options.steps is None else options.steps or None
    base = RunSettings(method="supervised", steps=steps, device=options.device)
    data = load_dataset(options.data / name)
    draws = read_draws([options.data / name / "draws.csv"], data, [protocol.scenario], options.draws)
    for network in options.networks or protocol.networks:
        settings = replace(base, network=network, weights=options.weights if network.startswith(BACKBONES) else None)
        results = [train_and_score(Trial.of(data, draw), settings) for draw in draws]
        print_row([name, f"`{network}`", *figures(results)])


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds cubes/ and blood/.")
    parser.add_argument("--sets", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    parser.add_argument("--networks", nargs="+", help="In place of each set's own list.")
    parser.add_argument("--draws", type=int, default=1, help="How many, from the first.")
    parser.add_argument("--steps", type=int, help="In place of each set's own. 0 takes as many as a run would.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--weights", help="A .safetensors file for the backbone, which otherwise downloads its own.")
    options = parser.parse_args()
    print_row(HEADINGS)
    print_row(["---"] * len(HEADINGS))
    try:
        for name in options.sets:
            compare(name, options)
    except MedsslError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
