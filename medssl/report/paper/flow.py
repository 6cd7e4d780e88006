"""The flow of cases through a run, as the tree of boxes that STARD draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from medssl.report.paper.schema import CaseCounts
from medssl.report.phrases import as_adjective, capitalised
from medssl.report.schema import Report


@dataclass(frozen=True)
class FlowBox:
    """Some cases. Any `parts` add up to them, and so do any `branches` together with those that go `aside`."""

    title: str
    n_cases: int
    parts: Mapping[str, int] = field(default_factory=dict)
    branches: Sequence["FlowBox"] = ()
    aside: "FlowBox | None" = None


@dataclass(frozen=True)
class ResultArm:
    """The cases with one result of the index test. `sources` counts the verified ones by how their outcome is known."""

    n_cases: int
    sources: Mapping[str, int]
    n_diseased: int


@dataclass(frozen=True)
class IndexResults:
    """What an index test made of a run's cases.

    Attributes:
        title: Names the test, and `positive_when` its threshold.
        disease: Can follow "are", as "malignant" does.
        n_unscored: The cases that the test gave no result.
    """

    title: str
    positive_when: str
    disease: str
    positive: ResultArm
    negative: ResultArm
    n_unscored: int


def flow_of(report: Report, counts: CaseCounts, results: IndexResults | None) -> FlowBox:
    """Return the first box. The flow ends in the final diagnoses if there are `results`, and else in the labels."""
    study = _tested(report, counts, results) if results else _untested(report, counts)
    return FlowBox("Imported", counts.n_imported, branches=[study], aside=_set_aside("Left out", counts.left_out))


def _untested(report: Report, counts: CaseCounts) -> FlowBox:
    words = report.words
    classes = {as_adjective(name): count for name, count in report.labelled.items()}
    labelled = FlowBox(capitalised(words.labelled), report.n_labelled, classes)
    if report.on_outcomes:
        unverified = FlowBox(capitalised(words.unlabelled), report.n_cases - report.n_labelled)
        return FlowBox("In the study", report.n_cases, _by_read(counts), [labelled, unverified])
    unlabelled = FlowBox(capitalised(words.unlabelled), counts.n_skipped + counts.n_unread, _unanswered(counts))
    excluded = _set_aside("Excluded by readers", counts.exclusions)
    return FlowBox("In the study", report.n_cases, branches=[labelled, unlabelled], aside=excluded)


def _tested(report: Report, counts: CaseCounts, results: IndexResults) -> FlowBox:
    n_tested = results.positive.n_cases + results.negative.n_cases
    n_gone = report.n_cases - n_tested - results.n_unscored
    arms = [
        _arm("Index test positive", results.positive, results.disease),
        _arm("Index test negative", results.negative, results.disease),
    ]
    tested = FlowBox(f"Index test: {results.title}, positive at {results.positive_when}", n_tested, branches=arms)
    untested = _set_aside("No index test", {"no score": results.n_unscored, "left out since the run": n_gone})
    return FlowBox("In the study", report.n_cases, _by_read(counts), [tested], untested)


def _arm(title: str, arm: ResultArm, disease: str) -> FlowBox:
    n_verified = sum(arm.sources.values())
    diagnoses = {f"diseased ({disease})": arm.n_diseased, "healthy": n_verified - arm.n_diseased}
    final = FlowBox("Final diagnosis", n_verified, diagnoses)
    branches = [
        FlowBox("Verified", n_verified, arm.sources, [final]),
        FlowBox("Not verified", arm.n_cases - n_verified),
    ]
    return FlowBox(title, arm.n_cases, branches=branches)


def _by_read(counts: CaseCounts) -> dict[str, int]:
    exclusions = {f"read as {name}": count for name, count in counts.exclusions.items()}
    return _occurring({"read and given a class": sum(counts.answers.values()), **exclusions, **_unanswered(counts)})


def _unanswered(counts: CaseCounts) -> dict[str, int]:
    return _occurring({"skipped": counts.n_skipped, "not read": counts.n_unread})


def _set_aside(title: str, reasons: Mapping[str, int]) -> FlowBox | None:
    return FlowBox(title, sum(reasons.values()), _occurring(reasons)) if any(reasons.values()) else None


def _occurring(counts: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count}
