"""Writes a fit out as a result: its report, each case's probabilities and, for a final one, the model."""

import math
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from medssl.learning.crossfit import Fit
from medssl.stats import quality
from medssl.stats.calibration import if_unlabelled
from medssl.stats.estimate import Estimate, labelled_share_interval
from medssl.stats.pool import Pool, moment_propensity
from medssl.store.results import ResultFolder
from medssl.store.runs import Run
from medssl.workflows.report import Answer, ByClass, Figure, Judged, Report, Truth
from medssl.workflows.snapshot import Snapshot

PACKAGES = ("medssl", "torch", "monai", "numpy", "scipy")


def write_result(
    folder: ResultFolder, run: Run, snapshot: Snapshot, fit: Fit, *, seconds: float, provisional: bool
) -> Report:
    """Nobody reads `folder` until the run's record names it."""
    classes, pool, findings = folder.project.classes, snapshot.pool, fit.findings
    mechanism, lead = findings.mechanism, findings.lead
    probabilities = {
        "corrected": lead.calibration.probabilities(fit.published.logits),
        "uncorrected": mechanism.uncorrected.probabilities(fit.published.logits),
    }
    estimates = dict(findings.estimates)
    if mechanism.self_masked and mechanism.by_appearance:
        estimates |= {"self-masked": mechanism.self_masked, "by-appearance": mechanism.by_appearance}

    def named(values: NDArray) -> dict:
        return dict(zip(classes, values.tolist(), strict=True))

    truth = None
    if (shares := snapshot.synthetic_shares(classes)) is not None:
        truth = Truth(prevalence=named(shares), phi=named(moment_propensity(pool.counts, shares, n_cases=pool.n_cases)))
    report = Report(
        **dict(_answer(classes, lead)),
        classes=list(classes),
        n_cases=pool.n_cases,
        n_labelled=int(pool.counts.sum()),
        n_patients=int(pool.patients.max()) + 1,
        labelled=named(pool.counts),
        labelled_share=_by_class(classes, pool.counts / pool.counts.sum(), labelled_share_interval(pool)),
        informative_p=None if math.isnan(mechanism.informative_p) else mechanism.informative_p,
        self_masked_p=None if math.isnan(mechanism.self_masked_p) else mechanism.self_masked_p,
        basis=mechanism.basis,
        converged=mechanism.converged,
        leader=findings.leader,
        conflicts=list(findings.conflicts),
        estimates={name: _answer(classes, estimate) for name, estimate in estimates.items()},
        quality={name: _judged(classes, values, pool, lead) for name, values in probabilities.items()},
        truth=truth,
        run=run.id,
        provisional=provisional,
        stage=fit.published.name,
        training_phi=named(fit.trained.phi),
        settings=run.settings,
        versions={"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        device=fit.device,
        seconds=round(seconds, 2),
        finished_at=datetime.now(UTC),
    )
    folder.write_report(report.model_dump_json(indent=2))
    per_case = {"labels": pool.labels, "folds": fit.folds, "logits": fit.published.logits}
    unlabelled = if_unlabelled(probabilities["corrected"], lead.phi)
    folder.write_arrays("cases", {**per_case, **probabilities, "if_unlabelled": unlabelled})
    if not provisional:
        weights, notes = fit.published.ensemble.to_arrays()
        calibration = {"slope": np.array([lead.calibration.slope]), "offsets": lead.calibration.offsets}
        folder.write_arrays("model", weights | calibration, notes)
    return report


def _by_class(classes: Sequence[str], estimates: NDArray, intervals: NDArray) -> ByClass:
    rows = zip(classes, estimates, intervals, strict=True)
    return {name: Figure(estimate=value, low=low, high=high) for name, value, (low, high) in rows}


def _answer(classes: Sequence[str], found: Estimate) -> Answer:
    return Answer(
        prevalence=_by_class(classes, found.prevalence, found.prevalence_interval),
        phi=_by_class(classes, found.phi, found.phi_interval),
        phi_ratio={name: _by_class(classes, found.ratio[k], found.ratio_interval[k]) for k, name in enumerate(classes)},
    )


def _judged(classes: Sequence[str], probabilities: NDArray, pool: Pool, lead: Estimate) -> Judged:
    figures = quality.pool_quality(probabilities, pool, lead.prevalence)
    values = np.array(list(figures.values()))
    return Judged(
        figures=_by_class(list(figures), values[:, 0], values[:, 1:]),
        reliability={
            name: quality.reliability(probabilities[:, k], k, pool, lead.phi) for k, name in enumerate(classes)
        },
    )
