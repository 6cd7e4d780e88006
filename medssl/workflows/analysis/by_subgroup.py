"""A result in subgroups. They follow today's metadata, so a new column needs no new run."""

import numpy as np
from numpy.typing import NDArray

from medssl.report.schema import Interval, Report
from medssl.report.subgroups import SubgroupFigures, SubgroupReport
from medssl.stats.findings import STATED
from medssl.stats.pool import MIN_LABELS_PER_CLASS
from medssl.stats.selection.subgroups import Subgroup, in_subgroups
from medssl.store import cases, measurements
from medssl.store.bulk import columns
from medssl.store.metadata import history
from medssl.store.project import Project
from medssl.tables import column_name
from medssl.workflows.cases import subgroups
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.runs.patterns import labelling_rate
from medssl.workflows.runs.reporting import Published

# More decimals would make it easier to work out a hidden subgroup's figures from the others'.
DECIMALS = 3


def choices(project: Project) -> list[str]:
    """Return what the project's cases can be divided by."""
    project.require("researcher")
    with project.database.reading() as connection:
        has_sizes = cases.kind(connection) in measurements.MEASURED_KINDS
        return subgroups.choices(cases.kept_names(connection), has_sizes=has_sizes)


def subgroup_report(project: Project, result: Published, by: str) -> SubgroupReport:
    """Return the figures of each subgroup of a run's cases, without those that have left the study since."""
    project.require("researcher")
    by = column_name(by)
    report = result.report
    pool = result.pool
    is_present = np.isin(result.own["numbers"], result.scores["numbers"])
    numbers = result.own["numbers"][is_present].tolist()
    with project.database.reading() as connection:
        metadata = history.present(connection)
        is_measured = by in (subgroups.SIZE, MEAN_DIAMETER) and not any(by in each for each in metadata.values())
        sizes_mm = columns.measured(connection, MEAN_DIAMETER) if is_measured else {}
    division = subgroups.subgroups(
        by,
        [metadata.get(number, {}) for number in numbers],
        np.array([sizes_mm.get(number) for number in numbers], float),
        pool.patients[is_present],
    )
    # The cases that have left are a last subgroup, which is not shown.
    codes = np.full(pool.n_cases, len(division.names))
    codes[is_present] = division.codes
    is_by_columns = report.leader == STATED and bool(report.settings["chosen_by"])
    by_choice = report.readers_chose and not is_by_columns
    found = in_subgroups(result.evaluation, codes, result.own["extrapolated"].astype(bool), by_choice=by_choice)
    return SubgroupReport(
        run=report.run,
        by=by,
        name_heading="Mean diameter (mm)" if is_measured else by,
        rate_heading=report.words.labelled.capitalize(),
        min_patients=subgroups.MIN_CASES,
        min_labels=MIN_LABELS_PER_CLASS,
        subgroups=[
            _figures(*pair, report, result.own["corrected"]) for pair in zip(division.names, found, strict=False)
        ],
    )


def _figures(name: str, group: Subgroup, report: Report, probabilities: NDArray) -> SubgroupFigures:
    pool = group.evaluation.completion.pool

    def n_patients(which: NDArray) -> int:
        return len(np.unique(pool.patients[which]))

    figures = SubgroupFigures(name=name)
    if n_patients(pool.maybe_real) < subgroups.MIN_CASES:
        return figures
    figures.n_cases = pool.n_cases
    rate = labelling_rate(pool)
    figures.labelling_rate = _rounded(rate.estimate, rate.low, rate.high)
    if n_patients(pool.labelled & pool.maybe_real) < MIN_LABELS_PER_CLASS:
        return figures
    intervals = group.evaluation.prevalence_interval
    figures.prevalence = {each: _rounded(group.prevalence[k], *intervals[k]) for k, each in enumerate(report.classes)}
    if all(n_patients(pool.labels == k) >= MIN_LABELS_PER_CLASS for k in range(pool.n_real_classes)):
        quality = group.evaluation.quality(probabilities[group.rows])
        figures.quality = {key: _rounded(*values) for key, values in quality.items()}
    return figures


def _rounded(*values: float) -> Interval:
    estimate, *ends = np.round(values, DECIMALS)
    return Interval.of(estimate, np.array(ends))
