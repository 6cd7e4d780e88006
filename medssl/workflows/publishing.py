"""Writes a fit out as a result: its report, each case's probabilities and, for a final one, the model."""

import math
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from medssl.imaging.grid import FIELD_MM
from medssl.learning.crossfit import Fit
from medssl.stats import quality
from medssl.stats.appearance import apparent_diameter_mm
from medssl.stats.calibration import if_unlabelled
from medssl.stats.estimate import Estimate, Evidence, labelled_share_interval
from medssl.stats.pool import Pool, moment_propensity
from medssl.store.results import ResultFolder
from medssl.workflows.material import Material
from medssl.workflows.patterns import clearest_pair, describe_pattern
from medssl.workflows.report import Answer, ByClass, Figure, Judged, Report, Response, Truth

PACKAGES = ("medssl", "torch", "monai", "numpy", "scipy")


def write_result(folder: ResultFolder, material: Material, fit: Fit, *, seconds: float, provisional: bool) -> Report:
    """Nobody reads `folder` until the run's record names it."""
    run, snapshot, timeline = material.run, material.snapshot, material.timeline
    classes, pool, findings = folder.project.classes, snapshot.pool, fit.findings
    mechanism, lead, logits, real = findings.mechanism, findings.lead, fit.published.logits, pool.real()
    corrected, uncorrected = (each.probabilities(logits) for each in (lead.calibration, findings.uncorrected))
    probabilities = {"corrected": pool.among_real(corrected), "uncorrected": pool.among_real(uncorrected)}
    estimates, fraction = dict(findings.estimates), findings.labelled_fraction()
    if mechanism.self_masked and mechanism.by_appearance:
        estimates |= {"self-masked": mechanism.self_masked, "by-appearance": mechanism.by_appearance}
    weights = quality.label_weights(pool, fraction, lead.shares, timeline.design.round_chances)
    real_weights, n_cases = weights[pool.maybe_real], pool.n_cases + pool.n_set_aside
    pattern = describe_pattern(
        snapshot,
        timeline,
        mechanism,
        pair=clearest_pair(lead.ratio_interval[: len(classes), : len(classes)]),
        sizes_mm=apparent_diameter_mm(material.grids, FIELD_MM) if material.hounsfield else None,
        seed=run.settings["seed"],
    )

    def named(values: NDArray) -> dict:
        return dict(zip(classes, values[: len(classes)].tolist(), strict=True))

    truth = None
    if (shares := snapshot.synthetic_shares(classes)) is not None:
        chosen = mechanism.evidence.pool.real().counts
        truth = Truth(prevalence=named(shares), phi=named(moment_propensity(chosen, shares, n_cases=pool.n_cases)))
    report = Report(
        **dict(_answer(classes, lead)),
        classes=list(classes),
        n_cases=n_cases,
        n_labelled=int(real.counts.sum()),
        n_excluded=n_cases - real.n_cases,
        excluded_share=Figure.of(lead.shares[-1], lead.shares_interval[-1]) if pool.has_extra_class else None,
        n_patients=int(pool.patients.max()) + 1,
        labelled=named(real.counts),
        labelled_share=_by_class(classes, pool.among_real(pool.counts), labelled_share_interval(real)),
        informative_p=None if math.isnan(findings.informative_p) else findings.informative_p,
        self_masked_p=None if math.isnan(mechanism.self_masked_p) else mechanism.self_masked_p,
        basis=mechanism.basis,
        converged=mechanism.converged,
        leader=findings.leader,
        best=findings.best,
        conflicts=list(findings.conflicts),
        estimates={name: _answer(classes, estimate) for name, estimate in estimates.items()},
        quality={name: _judged(classes, p[pool.maybe_real], real, real_weights) for name, p in probabilities.items()},
        truth=truth,
        readers_chose=bool(mechanism.evidence.chances.unit),
        effective_size=quality.effective_size(real_weights),
        pattern=pattern,
        rounds=timeline.rounds,
        phi_response=_responses(classes, mechanism.evidence),
        run=run.id,
        provisional=provisional,
        stage=fit.published.name,
        network=fit.network,
        training_phi=named(fit.trained.phi),
        settings=run.settings,
        versions={"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        device=fit.device,
        seconds=round(seconds, 2),
        finished_at=datetime.now(UTC),
    )
    folder.write_report(report.model_dump_json(indent=2))
    per_case = {"numbers": snapshot.numbers, "labels": pool.labels, "folds": fit.folds, "logits": logits}
    per_case |= {"if_unlabelled": if_unlabelled(corrected, fraction), "excluded": corrected[:, len(classes) :]}
    per_case |= {"weights": weights, "patients": pool.patients}
    folder.write_arrays("cases", per_case | probabilities)
    if not provisional:
        model, notes = fit.published.ensemble.to_arrays()
        calibration = {"slope": np.array([lead.calibration.slope]), "offsets": lead.calibration.offsets}
        folder.write_arrays("model", model | calibration, notes)
    return report


def _responses(classes: Sequence[str], evidence: Evidence) -> dict[str, Response]:
    pool, chances = evidence.pool, evidence.chances
    none, whole = (
        chances.n_expected(count - pool.counts) / chances.rate / (chances.n_labels + 1e-9)
        for count in (0, pool.n_cases)
    )
    return {name: Response(base=none[k], slope=whole[k] - none[k]) for k, name in enumerate(classes)}


def _by_class(classes: Sequence[str], estimates: NDArray, intervals: NDArray) -> ByClass:
    return {name: Figure.of(estimates[k], intervals[k]) for k, name in enumerate(classes)}


def _answer(classes: Sequence[str], found: Estimate) -> Answer:
    ratios = {name: _by_class(classes, found.ratio[k], found.ratio_interval[k]) for k, name in enumerate(classes)}
    return Answer(
        prevalence=_by_class(classes, found.prevalence, found.prevalence_interval),
        phi=_by_class(classes, found.phi, found.phi_interval),
        phi_ratio=ratios,
    )


def _judged(classes: Sequence[str], probabilities: NDArray, pool: Pool, weights: NDArray) -> Judged:
    figures = quality.pool_quality(probabilities, pool, weights)
    return Judged(
        figures={name: Figure.of(values[0], values[1:]) for name, values in figures.items()},
        reliability={
            name: quality.reliability(probabilities[:, k], k, pool, weights) for k, name in enumerate(classes)
        },
    )
