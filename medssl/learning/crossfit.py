"""A run: train per fold, estimate φ out of fold, train again with it, and estimate again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.learning.devices.choice import choose_device
from medssl.learning.extrapolation import is_extrapolated
from medssl.learning.folds import check_trainable, feasible_rates
from medssl.learning.measurement.features import Measured, diameters_of
from medssl.learning.objectives import JointLikelihood, Risk, make_objective
from medssl.learning.settings import RunSettings
from medssl.learning.stages import Stage, StageTrainer
from medssl.learning.tabular.fusion import FusionTrainer, Shares
from medssl.learning.tabular.inputs import SideInputs
from medssl.learning.tabular.leaks import check_columns, check_embeddings
from medssl.stats.calibration import fit_free_phi, fit_shared_phi
from medssl.stats.design.samples import Design
from medssl.stats.findings import MOMENTS, RATES, Findings, weigh_evidence
from medssl.stats.moments import feasible
from medssl.stats.pool import Pool
from medssl.stats.selection.appearance import SIZE, appearance
from medssl.stats.selection.covariates import Covariates
from medssl.stats.selection.regions import Support
from medssl.stats.selection.statements import Statement

# One stage's networks are published alone only on this much evidence against the blend of both.
CLEAR_LOG_LIKELIHOOD = 4.0


@dataclass(frozen=True)
class Fit:
    """What a run found.

    Attributes:
        published: The stage whose logits the findings rest on: `supervised`, the method's own, or `blend`.
        trained: The method's own stage, for comparing methods before any refit.
        covariates: What was measured in each image, and then the metadata.
        support: Tells whether a new case's prediction is extrapolated. A provisional fit has none.
        shares: How much the image, each column and the embeddings count, if there is more than the image.
        cautions: Sentences on the columns and embeddings that may give the label away.
        device_note: How a GPU was used, or why none was.
    """

    published: Stage
    trained: Stage
    findings: Findings
    covariates: Covariates
    support: Support | None
    folds: NDArray
    device: str
    network: str
    shares: Shares | None = None
    cautions: Sequence[str] = ()
    device_note: str = ""

    def predict(self, images: NDArray, side: SideInputs | None = None) -> NDArray:
        """Return the calibrated probabilities of new cases, shape (n_images, n_classes)."""
        return self.findings.primary.calibration.probabilities(self.published.new_logits(images, side))

    def is_extrapolated(self, images: NDArray, side: SideInputs | None = None) -> NDArray:
        """Mark the new cases that look like none of the labelled ones, or that lack a value which those had."""
        assert self.support
        marks = is_extrapolated(self.support, images)
        fusion = self.published.fusion
        return marks | fusion.is_incomplete(side or SideInputs(len(images))) if fusion else marks


class Observer:
    """A listener that is told how a run is going. Either call may raise, which ends the run."""

    def progress(self, stage: str, losses: NDArray, fraction: float) -> None:
        """Receive the losses of the stage's steps so far, and the fraction of the whole run that is done."""

    def provisional(self, fit: Fit) -> None:
        """Receive the result of the first stage."""


def cross_fit(
    images: NDArray,
    pool: Pool,
    settings: RunSettings,
    *,
    classes: Sequence[object],
    hounsfield: bool,
    measured: Measured | None = None,
    metadata: Covariates | None = None,
    side: SideInputs | None = None,
    design: Design | None = None,
    observer: Observer | None = None,
) -> Fit:
    """Run all the stages.

    Args:
        images: Shape (n_cases, channels, *space).
        measured: What the segmenter found in each CT case. Without it, the images are measured here.
        metadata: What was recorded about each case. Readers may have chosen by it, as by the images.
        side: The columns and embeddings that the model reads beside the images.
        design: What the reading log knows. Without it, every label is taken for a reader's choice.
    """
    pool = pool.with_equal_images_joined(images)
    check_trainable(pool, classes)
    cautions = check_columns(side, pool) if side else []
    # These two refuse what they cannot use, before any time is spent.
    feasible_rates(pool, classes, settings)
    Statement.of(settings.chosen_by, settings.all_labelled, classes[: pool.n_real_classes])
    observer = observer or Observer()
    design = design or Design.unknown(pool)
    assumed = assumed_prevalences(pool)
    # A φ that is learnt in training sees every label, and so already includes the rounds.
    is_learnt = settings.phi not in ("auto", MOMENTS, RATES, *assumed)
    round_chances = 0.0 if is_learnt else design.round_chances
    if hounsfield and measured is None:
        measured = Measured.of(images, choose_device(settings.device).device)
    trainer = StageTrainer(
        images,
        pool,
        settings,
        hounsfield=hounsfield,
        on_progress=observer.progress,
        round_chances=round_chances,
        features=measured.features if measured else None,
    )
    looks = appearance(images, hounsfield=hounsfield)
    size = {SIZE: measured.diameters_mm} if measured else {}
    metadata = metadata or Covariates(pool.n_cases)
    fuser = FusionTrainer(side, pool, trainer.folds) if side else None
    if fuser:
        metadata = fuser.among(metadata)
        cautions += check_embeddings(fuser.logits_of_embeddings(), pool)
    covariates = metadata.with_measured(size | looks)

    def conclude(published: Stage, trained: Stage, prevalence: NDArray | None) -> Fit:
        shares = None
        if fuser:
            fusion, logits = fuser.fuse(published.logits)
            shares = fusion.shares(published.logits, fuser.inputs)
            published = replace(published, logits=logits, fusion=fusion)
        findings = weigh(
            published.logits, pool, covariates, settings, classes=classes, design=design, prevalence=prevalence
        )
        return Fit(
            published,
            trained,
            findings,
            covariates,
            support=None,
            folds=trainer.folds,
            device=trainer.choice.name,
            network=trainer.spec.network,
            shares=shares,
            cautions=cautions,
            device_note=trainer.device_note(),
        )

    at_random = np.full(pool.n_classes, pool.labelled.mean())
    first = trainer.train("supervised", Risk(replace(settings, method="supervised"), at_random))
    prevalence = assumed.get(settings.phi)
    provisional = conclude(first, first, prevalence)
    observer.provisional(provisional)

    if settings.phi == "mle":
        phi = trainer.train("mle", JointLikelihood(at_random, settings.phi_prior, pool.n_cases), first).phi
    elif settings.phi.startswith("mm-online"):
        phi = at_random
    else:
        phi = provisional.findings.labelled_fraction(RATES if settings.phi == RATES else None)
    second = trainer.train(settings.method, make_objective(settings, phi, pool.counts / pool.n_cases), first)
    if is_learnt:
        # A φ that was learnt in training need not make the unlabelled cases add up.
        prevalence = (pool.counts + feasible(pool.counts * (1 / second.phi - 1), pool.n_unlabelled)) / pool.n_cases
    final = conclude(_best(first, second, pool), second, prevalence)
    # A new case will be judged by its grid alone, so the support holds the sizes that the grids gave.
    sizes_mm = diameters_of(measured.features) if measured else None
    return replace(final, support=Support.of(images, looks, sizes_mm, final.findings.fit.extrapolated))


def assumed_prevalences(pool: Pool) -> dict[str, NDArray]:
    """Return the prevalences by each estimator that simply assumes them."""
    return {"mcar": pool.counts / pool.counts.sum(), "balanced": np.full(pool.n_classes, 1 / pool.n_classes)}


def weigh(
    logits: NDArray,
    pool: Pool,
    covariates: Covariates,
    settings: RunSettings,
    *,
    classes: Sequence[object],
    design: Design,
    prevalence: NDArray | None,
) -> Findings:
    """Make the estimates that the settings ask for. `prevalence` is that of their estimator, if it gives its own."""
    is_named = prevalence is not None or settings.phi == MOMENTS
    return weigh_evidence(
        logits,
        pool,
        covariates,
        design=design,
        statement=Statement.of(settings.chosen_by, settings.all_labelled, classes[: pool.n_real_classes]),
        rates=feasible_rates(pool, classes, settings),
        chosen=(settings.phi, prevalence) if is_named else None,
        seed=settings.seed,
    )


def _best(first: Stage, second: Stage, pool: Pool) -> Stage:
    """Return the blend of the two stages, unless one alone is clearly the more likely out of fold."""
    both = replace(first.ensemble, networks=[*first.ensemble.networks, *second.ensemble.networks])
    blend = Stage("blend", both, (first.logits + second.logits) / 2, second.phi)

    def evidence(stage: Stage) -> float:
        fit = fit_free_phi(stage.logits, pool, fit_shared_phi(stage.logits, pool))
        return fit.log_likelihood + CLEAR_LOG_LIKELIHOOD * (stage is blend)

    return max((blend, second, first), key=evidence)
