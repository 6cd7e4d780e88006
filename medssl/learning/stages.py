"""One stage of a run: a network for each fold, and every case scored by the one that never saw its patient."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from medssl.learning.device_data import DeviceData
from medssl.learning.devices.choice import choose_device
from medssl.learning.ensemble import Ensemble
from medssl.learning.folds import N_FOLDS, assign_folds
from medssl.learning.loop import train_folds
from medssl.learning.measurement.features import features_of
from medssl.learning.networks.measured import MeasuredNetwork
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import Objective
from medssl.learning.schedule import plan
from medssl.learning.seeding import RandomSource
from medssl.learning.settings import RunSettings
from medssl.learning.step import FoldTrainer
from medssl.learning.tabular.fusion import Fusion
from medssl.learning.tabular.inputs import SideInputs
from medssl.stats.pool import Pool


@dataclass(frozen=True)
class Stage:
    """A trained stage. `logits` are out of fold, shape (n_cases, n_classes), and `phi` is the loss's last.

    Attributes:
        networks: None where the logits are a researcher's own scores.
        fusion: Joins the networks' logits with the columns and embeddings, if the run has any. `logits` include it.
    """

    name: str
    networks: Ensemble | None
    logits: NDArray
    phi: NDArray
    fusion: Fusion | None = None

    @property
    def ensemble(self) -> Ensemble:
        """Return the networks of a stage that has any."""
        assert self.networks
        return self.networks

    def new_logits(self, images: NDArray, side: SideInputs | None = None, features: NDArray | None = None) -> NDArray:
        """Return the logits of cases that it was not trained on. `features` are the segmenter's, if at hand."""
        logits = self.ensemble.logits(torch.from_numpy(images), features=features)
        return self.fusion.logits(logits, side or SideInputs(len(images))) if self.fusion else logits


class StageTrainer:
    """Holds what a run's stages share: the data on the device, the folds, the seeds and the count of steps."""

    def __init__(
        self,
        images: NDArray,
        pool: Pool,
        settings: RunSettings,
        *,
        hounsfield: bool,
        on_progress: Callable[[str, NDArray, float], None],
        round_chances: NDArray | float = 0.0,
        features: NDArray | None = None,
    ) -> None:
        self.choice = choose_device(settings.device)
        device = self.choice.device
        # How each stage so far was trained, by its name.
        self.paths: dict[str, str] = {}
        self.settings = settings
        self.on_progress = on_progress
        self.spec = NetworkSpec.of(images, settings.network, n_classes=pool.n_classes, hounsfield=hounsfield)
        self.features = None
        if self.spec.uses_features:
            self.features = features_of(images, device) if features is None else features
        self.rng = np.random.default_rng(settings.seed)
        self.folds = assign_folds(pool, self.rng)
        self.data = DeviceData.load(images, pool.labels, self.spec, device, self.rng, round_chances, self.features)
        self.images = self.data.images if len(self.data.cases) == pool.n_cases else torch.from_numpy(images)
        self.plan = plan(self.spec, settings, n_labels=pool.counts.sum(), on_gpu=device.type == "cuda")
        self.steps_done = 0
        self.steps_in_all = self.plan.supervised.steps + self.plan.corrected.steps * (1 + (settings.phi == "mle"))

    def fold_trainers(self, objective: Objective, start: Stage | None = None) -> list[FoldTrainer]:
        """Return a trainer for each fold, from a new network or a copy of an earlier stage's.

        Each fold gets its own copy of the loss.
        """
        schedule = self.plan.corrected if start else self.plan.supervised
        trainers = []
        for fold, seed in enumerate(self.rng.integers(2**62, size=N_FOLDS).tolist()):
            if start:
                network = deepcopy(start.ensemble.networks[fold])
            else:
                network = self.spec.build_seeded(seed, weights=self.settings.weights)
            cases = np.flatnonzero(self.folds[self.data.cases] != fold)
            if isinstance(network, MeasuredNetwork) and self.data.features is not None:
                network.standardise_on(self.data.features[cases])
            random = RandomSource.seeded(seed, self.choice.device)
            trainers.append(FoldTrainer(network, deepcopy(objective), self.data, cases, schedule, random))
        return trainers

    def train(self, name: str, objective: Objective, start: Stage | None = None) -> Stage:
        """Train every fold, and score each case with the network that never saw its patient."""

        def report(losses: NDArray) -> None:
            self.on_progress(name, losses, (self.steps_done + len(losses)) / self.steps_in_all)

        trainers = self.fold_trainers(objective, start)
        self.paths[name] = train_folds(trainers, report, graphs=self.choice.graphs)
        self.steps_done += len(trainers[0].losses)
        logits = np.empty((len(self.folds), self.spec.n_classes), np.float32)
        for fold, trainer in enumerate(trainers):
            held_out = np.flatnonzero(self.folds == fold)
            logits[held_out] = Ensemble(self.spec, [trainer.network]).logits(self.images, held_out, self.features)
        phi = torch.stack([trainer.objective.phi() for trainer in trainers]).mean(dim=0)
        ensemble = Ensemble(self.spec, [trainer.network for trainer in trainers])
        return Stage(name, ensemble, logits, phi.detach().cpu().double().numpy())

    def device_note(self) -> str:
        """Say how a GPU was used so far, or why none was."""
        if self.choice.device.type == "cpu":
            return self.choice.note
        return " ".join([self.choice.note, *(f"The {name} stage ran as {path}." for name, path in self.paths.items())])
