"""A run on the scores of somebody else's model. It trains nothing, and weighs the evidence as any run does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from medssl.learning.crossfit import Fit, assumed_prevalences, weigh
from medssl.learning.folds import check_trainable
from medssl.learning.measurement.features import Measured
from medssl.learning.settings import RunSettings
from medssl.learning.stages import Stage
from medssl.stats.design.samples import Design
from medssl.stats.pool import Pool
from medssl.stats.selection.appearance import SIZE, appearance
from medssl.stats.selection.covariates import Covariates


def fit_scores(
    logits: NDArray,
    images: NDArray,
    pool: Pool,
    settings: RunSettings,
    *,
    classes: Sequence[object],
    measured: Measured | None,
    metadata: Covariates,
    design: Design,
) -> Fit:
    """Make every estimate from out-of-fold `logits`. The images still say what the cases may have been chosen by."""
    pool = pool.with_equal_images_joined(images)
    check_trainable(pool, classes)
    size = {SIZE: measured.diameters_mm} if measured else {}
    covariates = metadata.with_measured(size | appearance(images, hounsfield=measured is not None))
    prevalence = assumed_prevalences(pool).get(settings.phi)
    findings = weigh(logits, pool, covariates, settings, classes=classes, design=design, prevalence=prevalence)
    stage = Stage("scores", None, logits, findings.labelled_fraction())
    return Fit(stage, stage, findings, covariates, None, np.zeros(pool.n_cases, int), "cpu", "none")
