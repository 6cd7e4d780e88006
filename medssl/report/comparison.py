"""Runs side by side. Only figures that mean the same share a row."""

from collections.abc import Callable, Sequence

import pandas as pd

from medssl.report import prevalence, tables
from medssl.report.phrases import as_noun, capitalised, cases_of, p_value, percent
from medssl.report.schema import Report

OTHER_CLASSES = (
    "These runs have different classes, so their tests and their models' quality figures cannot be compared, and are "
    "left out. Each run's report has its own."
)
OTHER_TARGETS = (
    "One run is on the reads and the other on the outcomes. They answer different questions, so their figures have "
    "rows of their own, and their tests and quality figures are left out."
)


def why_unlike(reports: Sequence[Report]) -> str:
    """Say why the runs' tests and quality figures cannot be compared, or nothing if they can."""
    if len({each.target for each in reports}) > 1:
        return OTHER_TARGETS
    return "" if have_same_classes(reports) else OTHER_CLASSES


def have_same_classes(reports: Sequence[Report]) -> bool:
    """Return whether the runs divide the cases alike. Two merged classes can share a name and hold other classes."""
    return all(each.members == reports[0].members for each in reports)


def side_by_side(reports: Sequence[Report]) -> pd.DataFrame:
    """Tabulate several runs' results and settings, a column for each."""
    by_classes = [] if why_unlike(reports) else [_tests, _quality]
    sections: list[Callable[[Report], dict[str, str]]] = [_primary, _prevalences, _phis, *by_classes, tables.provenance]
    parts = [pd.DataFrame({f"Run {each.run}": section(each) for each in reports}) for section in sections]
    return pd.concat(parts).fillna("").reset_index(names="Figure")


def _primary(report: Report) -> dict[str, str]:
    return {"Primary estimate": prevalence.estimator_name(report, report.leader)}


def _prevalences(report: Report) -> dict[str, str]:
    found = report.prevalence.items()
    by = ", by outcome" * report.on_outcomes
    return {f"Prevalence of {as_noun(report.full_name(name))}{by}": percent(each) for name, each in found}


def _phis(report: Report) -> dict[str, str]:
    found = report.phi.items()
    labelled = report.words.labelled
    return {f"{capitalised(cases_of(report.full_name(name)))} {labelled} (φ)": percent(each) for name, each in found}


def _tests(report: Report) -> dict[str, str]:
    tests = {"Depends on the class": report.informative_p, "Depends on appearance": report.self_masked_p}
    return {name: "Not testable" if p is None else p_value(p) for name, p in tests.items()}


def _quality(report: Report) -> dict[str, str]:
    return {title: tables.metric(report.quality["corrected"], name) for name, title in tables.METRIC_NAMES.items()}
