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
    mechanism, lead, logits, real = findings.mechanism, findings.lead, fit.published.logits, pool.real()
    corrected, uncorrected = (each.probabilities(logits) for each in (lead.calibration, mechanism.uncorrected))
    probabilities = {"corrected": pool.among_real(corrected), "uncorrected": pool.among_real(uncorrected)}
    estimates = dict(findings.estimates)
    if mechanism.self_masked and mechanism.by_appearance:
        estimates |= {"self-masked": mechanism.self_masked, "by-appearance": mechanism.by_appearance}

    def named(values: NDArray) -> dict:
        return dict(zip(classes, values[: len(classes)].tolist(), strict=True))

    truth = None
    if (shares := snapshot.synthetic_shares(classes)) is not None:
        truth = Truth(prevalence=named(shares), phi=named(moment_propensity(real.counts, shares, n_cases=pool.n_cases)))
    report = Report(
        **dict(_answer(classes, lead)),
        classes=list(classes),
        n_cases=run.last_case,
        n_labelled=int(real.counts.sum()),
        n_excluded=run.last_case - real.n_cases,
        excluded_share=_figure(lead.shares[-1], lead.shares_interval[-1]) if pool.has_extra_class else None,
        n_patients=int(pool.patients.max()) + 1,
        labelled=named(real.counts),
        labelled_share=_by_class(classes, pool.among_real(pool.counts), labelled_share_interval(real)),
        informative_p=None if math.isnan(mechanism.informative_p) else mechanism.informative_p,
        self_masked_p=None if math.isnan(mechanism.self_masked_p) else mechanism.self_masked_p,
        basis=mechanism.basis,
        converged=mechanism.converged,
        leader=findings.leader,
        conflicts=list(findings.conflicts),
        estimates={name: _answer(classes, estimate) for name, estimate in estimates.items()},
        quality={name: _judged(classes, p[pool.maybe_real], real, lead) for name, p in probabilities.items()},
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
    numbers = np.array([case.id for case in snapshot.cases])
    per_case = {"numbers": numbers, "labels": pool.labels, "folds": fit.folds, "logits": logits}
    per_case |= {"if_unlabelled": if_unlabelled(corrected, lead.phi), "excluded": corrected[:, len(classes) :]}
    folder.write_arrays("cases", per_case | probabilities)
    if not provisional:
        weights, notes = fit.published.ensemble.to_arrays()
        calibration = {"slope": np.array([lead.calibration.slope]), "offsets": lead.calibration.offsets}
        folder.write_arrays("model", weights | calibration, notes)
    return report


def _figure(estimate: float, interval: NDArray) -> Figure:
    return Figure(estimate=estimate, low=interval[0], high=interval[1])


def _by_class(classes: Sequence[str], estimates: NDArray, intervals: NDArray) -> ByClass:
    return {name: _figure(estimates[k], intervals[k]) for k, name in enumerate(classes)}


def _answer(classes: Sequence[str], found: Estimate) -> Answer:
    ratios = {name: _by_class(classes, found.ratio[k], found.ratio_interval[k]) for k, name in enumerate(classes)}
    return Answer(
        prevalence=_by_class(classes, found.prevalence, found.prevalence_interval),
        phi=_by_class(classes, found.phi, found.phi_interval),
        phi_ratio=ratios,
    )


def _judged(classes: Sequence[str], probabilities: NDArray, pool: Pool, lead: Estimate) -> Judged:
    figures = quality.pool_quality(probabilities, pool, lead.prevalence)
    return Judged(
        figures={name: _figure(values[0], values[1:]) for name, values in figures.items()},
        reliability={
            name: quality.reliability(probabilities[:, k], k, pool, lead.phi) for k, name in enumerate(classes)
        },
    )
