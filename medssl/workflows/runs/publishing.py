"""A fit, written out as a result: its report, each case's probabilities and, for a final one, the model."""

import math
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from medssl.learning.crossfit import Fit
from medssl.learning.settings import RunSettings
from medssl.report.paper.schema import StudyRecord
from medssl.report.schema import (
    ByClass,
    EmptyRegion,
    EstimateReport,
    Features,
    Interval,
    Metrics,
    ReadsUsed,
    Report,
    Response,
    Sensitivity,
    Truth,
)
from medssl.stats import metrics
from medssl.stats.estimate import Estimate, Evidence, labelled_share_interval
from medssl.stats.findings import Findings
from medssl.stats.given_scores import look_in_sample
from medssl.stats.narrowing import expected_narrowing
from medssl.stats.pool import Pool, moment_propensity
from medssl.stats.reader_bias import clearest_pair
from medssl.stats.selection import sensitivity
from medssl.stats.selection.appearance import SIZE
from medssl.stats.selection.regions import Region
from medssl.store.folder.results import ResultFolder
from medssl.workflows.runs.inputs.metadata import read_covariates
from medssl.workflows.runs.inputs.score_columns import saved_map
from medssl.workflows.runs.patterns import describe_pattern
from medssl.workflows.runs.provenance.command import command_of
from medssl.workflows.runs.provenance.networks import network_record
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.training_data import TrainingData

PACKAGES = ("medssl", "torch", "monai", "numpy", "scipy")
# The sensitivity plot runs from 1/100 to 100.
ODDS_RATIOS = np.geomspace(0.01, 100, 41)


def write_result(folder: ResultFolder, data: TrainingData, fit: Fit, *, seconds: float, provisional: bool) -> Report:
    """Write a fit's files, and return its report. Nobody reads `folder` until the run's record names it."""
    classes = data.snapshot.merge.classes
    findings = fit.findings
    mechanism = findings.mechanism
    primary = findings.primary
    completion = findings.completion
    pool = completion.pool
    real = pool.real()
    logits = fit.published.logits
    corrected, uncorrected = (each.probabilities(logits) for each in (primary.calibration, findings.uncorrected))
    probabilities = {"corrected": pool.among_real(corrected), "uncorrected": pool.among_real(uncorrected)}
    evaluation = metrics.Evaluation(completion, primary.prevalence_interval)
    n_cases = pool.n_cases + pool.n_set_aside
    pattern = describe_pattern(
        data.snapshot,
        data.timeline,
        mechanism,
        pair=clearest_pair(primary.ratio_interval[: len(classes), : len(classes)]),
        sizes_mm=next((each.values for each in fit.covariates.members if each.name == SIZE), None),
        seed=data.run.settings["seed"],
    )

    def named(values: NDArray) -> dict:
        return dict(zip(classes, values[: len(classes)].tolist(), strict=True))

    truth = None
    if (prevalence := data.snapshot.true_prevalence()) is not None:
        chosen = mechanism.evidence.pool.real().counts
        truth = Truth(
            prevalence=named(prevalence), phi=named(moment_propensity(chosen, prevalence, n_cases=pool.n_cases))
        )
    report = Report(
        **dict(_estimate_report(classes, primary)),
        target=data.target.name,
        target_reason=data.target.reason,
        reads=_reads_used(data.snapshot),
        classes=list(classes),
        n_cases=n_cases,
        n_labelled=int(real.counts.sum()),
        n_excluded=n_cases - real.n_cases,
        excluded_share=Interval.of(primary.pool_prevalence[-1], primary.pool_prevalence_interval[-1])
        if pool.has_extra_class
        else None,
        n_patients=int(data.snapshot.pool.patients.max()) + 1,
        labelled=named(real.counts),
        labelled_share=_by_class(classes, pool.among_real(pool.counts), labelled_share_interval(real)),
        informative_p=None if math.isnan(findings.informative_p) else findings.informative_p,
        self_masked_p=None if math.isnan(mechanism.self_masked_p) else mechanism.self_masked_p,
        basis=mechanism.basis,
        converged=mechanism.converged,
        leader=findings.primary_name,
        best=findings.best,
        conflicts=list(findings.conflicts),
        estimates={name: _estimate_report(classes, estimate) for name, estimate in findings.estimates.items()},
        quality={name: _metrics(classes, p, evaluation) for name, p in probabilities.items()},
        truth=truth,
        readers_chose=bool(mechanism.evidence.propensity.unit),
        effective_size=metrics.effective_size(completion.weights[pool.maybe_real]),
        pattern=pattern,
        rounds=data.timeline.rounds,
        phi_response=_responses(classes, mechanism.evidence),
        n_unsampled=findings.n_unsampled,
        n_equal_images=_n_joined(data.snapshot.pool, pool),
        regions=[_region(each, pool) for each in findings.fit.regions],
        sensitivity=_sensitivities(classes, findings),
        narrowing=expected_narrowing(findings),
        run=data.run.id,
        provisional=provisional,
        stage=fit.published.name,
        network=fit.network,
        scores_look_in_sample=not fit.published.networks and look_in_sample(logits, pool),
        features=Features(**vars(fit.shares), cautions=list(fit.cautions)) if fit.shares else None,
        training_phi=named(fit.trained.phi),
        settings=data.run.settings,
        versions={"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        device=fit.device,
        device_note=fit.device_note,
        seconds=round(seconds, 2),
        finished_at=datetime.now(UTC),
        command=_command(data, folder),
        data_digest=data.digest,
        study=_study(data, fit),
    )
    folder.write_report(report.model_dump_json(indent=2))
    per_case = {"numbers": data.snapshot.numbers, "labels": pool.labels, "folds": fit.folds, "logits": logits}
    per_case |= {"if_unlabelled": findings.if_unlabelled(), "excluded": corrected[:, len(classes) :]}
    per_case |= {"weights": completion.weights, "imputed": completion.imputed, "patients": pool.patients}
    per_case |= {"extrapolated": findings.fit.extrapolated}
    calibration = {"slope": np.array([primary.calibration.slope]), "offsets": primary.calibration.offsets}
    if columns := data.run.settings["scores"]:
        # There is no model to hold these, and the locked cases are scored by them.
        per_case |= calibration | {"logit_map": saved_map(data.snapshot, columns)}
    folder.write_arrays("cases", per_case | probabilities)
    if fit.support:
        model, notes = fit.published.ensemble.to_arrays()
        support = {"measures": fit.support.measures, "extrapolated": fit.support.extrapolated}
        if fit.support.sizes_mm is not None:
            support["sizes_mm"] = fit.support.sizes_mm
        if fusion := fit.published.fusion:
            side_arrays, side_notes = fusion.to_arrays()
            model |= side_arrays
            notes |= side_notes
        folder.write_arrays("model", model | calibration | support, notes)
    return report


def _command(data: TrainingData, folder: ResultFolder) -> str:
    target = data.target
    # Where there was a choice of target, the command names the one that was made.
    settings = data.run.settings | ({"target": target.name} if target.reason else {})
    return command_of(settings, data.snapshot.merge, target.meaning, folder.project.folder)


def _study(data: TrainingData, fit: Fit) -> StudyRecord:
    network = network_record(fit, RunSettings.from_json(data.run.settings), n_labels=data.snapshot.pool.counts.sum())
    census = data.census
    return StudyRecord(cases=census.cases, reads=census.reads, characteristics=data.characteristics, network=network)


def _reads_used(snapshot: Snapshot) -> ReadsUsed | None:
    if not (reads := snapshot.reads):
        return None
    are_covariates = bool(read_covariates(snapshot))
    return ReadsUsed(n_read=reads.is_read.sum(), n_excluded=reads.n_excluded, are_covariates=are_covariates)


def _responses(classes: Sequence[str], evidence: Evidence) -> dict[str, Response]:
    pool = evidence.pool
    propensity = evidence.propensity
    none, whole = (
        propensity.n_expected(count - pool.counts) / propensity.rate / (propensity.n_labels + 1e-9)
        for count in (0, pool.n_cases)
    )
    return {name: Response(base=none[k], slope=whole[k] - none[k]) for k, name in enumerate(classes)}


def _by_class(classes: Sequence[str], estimates: NDArray, intervals: NDArray) -> ByClass:
    return {name: Interval.of(estimates[k], intervals[k]) for k, name in enumerate(classes)}


def _estimate_report(classes: Sequence[str], found: Estimate) -> EstimateReport:
    ratios = {name: _by_class(classes, found.ratio[k], found.ratio_interval[k]) for k, name in enumerate(classes)}
    return EstimateReport(
        prevalence=_by_class(classes, found.prevalence, found.prevalence_interval),
        phi=_by_class(classes, found.phi, found.phi_interval),
        phi_ratio=ratios,
    )


def _metrics(classes: Sequence[str], probabilities: NDArray, evaluation: metrics.Evaluation) -> Metrics:
    pool = evaluation.completion.pool
    rows = pool.maybe_real
    weights = evaluation.completion.weights[rows]
    return Metrics(
        figures={
            name: Interval.of(values[0], values[1:]) for name, values in evaluation.quality(probabilities).items()
        },
        reliability={
            name: metrics.reliability(probabilities[rows, k], k, pool.real(), weights) for k, name in enumerate(classes)
        },
    )


def _n_joined(as_imported: Pool, joined: Pool) -> int:
    """Count the cases whose patient shares an image with another patient."""
    first_cases = np.unique(as_imported.patients, return_index=True)[1]
    return int((np.bincount(joined.patients[first_cases])[joined.patients] > 1).sum())


def _region(region: Region, pool: Pool) -> EmptyRegion:
    n_labelled = pool.labelled[region.members].sum()
    return EmptyRegion(description=region.description, n_cases=region.members.sum(), n_labelled=n_labelled)


def _sensitivities(classes: Sequence[str], findings: Findings) -> dict[str, Sensitivity]:
    """Return each class's sensitivity analysis, or none if no reader chose what was left unlabelled."""
    mechanism = findings.mechanism
    pool = findings.fit.pool
    if not (pool.n_unlabelled and mechanism.evidence.propensity.unit):
        return {}
    by_looks = mechanism.by_appearance
    curves = sensitivity.curves(mechanism.fit.looks.probabilities, by_looks.pool_prevalence, mechanism.evidence.pool)
    labelled_shares = pool.among_real(pool.counts)
    found = {}
    for k, (curve, bounds) in enumerate(zip(curves, sensitivity.worst_case_bounds(pool), strict=True)):
        # The band is the curve, moved sideways until it passes through each end of the interval at a ratio of 1.
        shifts = np.r_[0, curve.log_odds_ratio_for(by_looks.prevalence_interval[k])]
        band = curve.at(np.log(ODDS_RATIOS)[:, None] + shifts).clip(*bounds)
        prevalences = {name: each.prevalence[k] for name, each in findings.estimates.items()}
        can_tip = curve.prevalence[-1] < labelled_shares[k] < curve.prevalence[0]
        found[classes[k]] = Sensitivity(
            odds_ratios=ODDS_RATIOS.round(4).tolist(),
            prevalence=[Interval.of(row[0], row[1:]) for row in band.round(4)],
            bounds=bounds.tolist(),
            implied={name: np.exp(curve.log_odds_ratio_for(value)) for name, value in prevalences.items()},
            tipping_point=np.exp(curve.log_odds_ratio_for(labelled_shares[k])) if can_tip else None,
        )
    return found
