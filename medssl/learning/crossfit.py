"""A run: train per fold, estimate φ out of fold, train again with it, and estimate again."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from medssl.learning.ensemble import Ensemble
from medssl.learning.folds import N_FOLDS, assign_folds, check_trainable
from medssl.learning.loop import choose_device, train_folds
from medssl.learning.networks import Blueprint
from medssl.learning.objectives import JointLikelihood, Objective, Risk, make_objective
from medssl.learning.schedule import Schedule, plan
from medssl.learning.settings import RunSettings
from medssl.learning.step import DeviceData, FoldTrainer
from medssl.stats.appearance import appearance
from medssl.stats.calibration import fit_free_phi, fit_shared_phi
from medssl.stats.findings import MOMENTS, RATES, Findings, weigh_evidence
from medssl.stats.mechanism import estimate_mechanism
from medssl.stats.pool import Pool, moment_propensity

# The second stage's networks are published alone, or dropped, only on this much evidence against the blend.
CLEAR_LOG_LIKELIHOOD = 4.0


@dataclass(frozen=True)
class Stage:
    """Networks by fold, each case's logits from those that never saw its patient, and the φ of their loss."""

    name: str
    networks: Sequence[Sequence[nn.Module]]
    logits: NDArray
    phi: NDArray


@dataclass(frozen=True)
class Fit:
    """What a run found.

    Attributes:
        stage: Whose networks these are: `supervised`, the method's name, or `blend`.
        logits: Out of fold, shape (n_cases, n_classes).
        training_phi: The φ of the method's loss.
        raw: The method's own networks, for comparing methods before any refit.
    """

    stage: str
    ensemble: Ensemble
    logits: NDArray
    folds: NDArray
    findings: Findings
    training_phi: NDArray
    raw: Ensemble
    device: str

    def predict(self, images: NDArray) -> NDArray:
        """Calibrated probabilities of new cases."""
        return self.findings.lead.calibration.probabilities(self.ensemble.logits(torch.from_numpy(images)))


class Observer:
    """Is told how a run is going. Either call may raise, which ends the run."""

    def progress(self, stage: str, losses: NDArray, fraction: float) -> None:
        """`losses` holds the stage's steps so far; `fraction` is of the whole run."""

    def provisional(self, fit: Fit) -> None:
        """The result of the first stage."""


def cross_fit(
    images: NDArray,
    pool: Pool,
    settings: RunSettings,
    *,
    classes: Sequence[object],
    hounsfield: bool,
    metadata: NDArray | None = None,
    observer: Observer | None = None,
) -> Fit:
    """Run all the stages.

    Args:
        images: Shape (n_cases, channels, *space).
        metadata: Numbers about each case, shape (n_cases, n), that join the test of self-masked selection.
    """
    rates = check_trainable(pool, classes, settings)
    run = _Run(images, pool, settings, hounsfield, observer or Observer())
    features = appearance(images, hounsfield=hounsfield)
    if metadata is not None:
        features = np.hstack([features, metadata])
    shares = {
        "mcar": pool.counts / pool.counts.sum(),
        "balanced": np.full(pool.n_classes, 1 / pool.n_classes),
    }.get(settings.phi)

    def conclude(stage: Stage, method: Stage, shares: NDArray | None) -> Fit:
        mechanism = estimate_mechanism(
            stage.logits, pool.labels, pool.patients, features=features, seed=settings.seed
        )
        chosen = None if shares is None else (settings.phi, shares)
        findings = weigh_evidence(mechanism, stage.logits, pool, rates=rates, chosen=chosen, seed=settings.seed)
        models = run.ensemble(stage), run.ensemble(method)
        return Fit(
            stage.name, models[0], stage.logits, run.folds, findings, method.phi, models[1], run.device_name
        )

    at_random = np.full(pool.n_classes, pool.labelled.mean())
    supervised = replace(settings, method="supervised")
    first = run.train("supervised", None, run.plan.supervised, lambda: Risk(supervised, at_random))
    provisional = conclude(first, first, shares)
    run.observer.provisional(provisional)

    if settings.phi == "mle":
        prior = settings.phi_prior
        joint = run.train(
            "mle", first, run.plan.corrected, lambda: JointLikelihood(at_random, prior, pool.n_cases)
        )
        phi = joint.phi
    elif settings.phi == RATES and rates:
        phi = moment_propensity(pool.counts, rates.middle, n_cases=pool.n_cases)
    else:
        # The paper's online estimator starts from no correction.
        phi = at_random if settings.phi.startswith("mm-online") else provisional.findings.lead.phi
    labelled_share = pool.counts / pool.n_cases
    second = run.train(
        settings.method, first, run.plan.corrected, lambda: make_objective(settings, phi, labelled_share)
    )
    if shares is None and settings.phi not in (MOMENTS, RATES):
        shares = _shares_from(second.phi, pool)
    return conclude(_best(first, second, pool), second, shares)


def _shares_from(phi: NDArray, pool: Pool) -> NDArray:
    """The shares that a φ learnt in training implies, scaled so that the unlabelled cases add up."""
    hidden = pool.counts * (1 / phi - 1) + 1e-9
    return np.asarray((pool.counts + hidden * pool.n_unlabelled / hidden.sum()) / pool.n_cases)


def _best(first: Stage, second: Stage, pool: Pool) -> Stage:
    """The blend of the two stages, unless one alone is clearly the more likely out of fold."""
    networks = [[*a, *b] for a, b in zip(first.networks, second.networks, strict=True)]
    blend = Stage("blend", networks, (first.logits + second.logits) / 2, second.phi)

    def evidence(stage: Stage) -> float:
        fit = fit_free_phi(stage.logits, pool, fit_shared_phi(stage.logits, pool))
        return fit.log_likelihood + CLEAR_LOG_LIKELIHOOD * (stage is blend)

    return max((blend, second, first), key=evidence)


class _Run:
    """What the stages share: the data on the device, the folds, the seeds and the count of steps."""

    def __init__(
        self, images: NDArray, pool: Pool, settings: RunSettings, hounsfield: bool, observer: Observer
    ) -> None:
        device = choose_device(settings.device)
        self.device_name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
        self.settings, self.observer = settings, observer
        self.blueprint = Blueprint.of(images, settings.network, n_classes=pool.n_classes, hounsfield=hounsfield)
        self.data = DeviceData(torch.from_numpy(images).to(device), pool.labels, self.blueprint)
        self.rng = np.random.default_rng(settings.seed)
        self.folds = assign_folds(pool, self.rng)
        self.plan = plan(self.blueprint, settings, n_labels=pool.counts.sum(), on_gpu=device.type == "cuda")
        self.steps_done = 0
        self.steps_in_all = self.plan.supervised.steps + self.plan.corrected.steps * (1 + (settings.phi == "mle"))

    def train(
        self, name: str, start: Stage | None, schedule: Schedule, objective: Callable[[], Objective]
    ) -> Stage:
        """One stage, from new networks or from copies of an earlier stage's."""
        trainers = []
        for fold, seed in enumerate(self.rng.integers(2**62, size=N_FOLDS).tolist()):
            network = deepcopy(start.networks[fold][0]) if start else self._new_network(seed)
            cases = np.flatnonzero(self.folds != fold)
            trainers.append(FoldTrainer(network, objective(), self.data, cases, schedule, seed))

        def report(losses: NDArray) -> None:
            self.observer.progress(name, losses, (self.steps_done + len(losses)) / self.steps_in_all)

        train_folds(trainers, report)
        self.steps_done += schedule.steps
        logits = np.empty((len(self.folds), self.blueprint.n_classes), np.float32)
        for fold, trainer in enumerate(trainers):
            # Gradients made inside a CUDA graph would keep its memory alive.
            trainer.optimiser.zero_grad()
            held_out = np.flatnonzero(self.folds == fold)
            logits[held_out] = Ensemble(self.blueprint, [trainer.network]).logits(self.data.images, held_out)
        phi = torch.stack([trainer.objective.phi() for trainer in trainers]).mean(dim=0)
        return Stage(name, [[each.network] for each in trainers], logits, phi.detach().cpu().double().numpy())

    def ensemble(self, stage: Stage) -> Ensemble:
        return Ensemble(self.blueprint, [network for fold in stage.networks for network in fold])

    def _new_network(self, seed: int) -> nn.Module:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return self.blueprint.build(pretrained=True, weights=self.settings.weights)
