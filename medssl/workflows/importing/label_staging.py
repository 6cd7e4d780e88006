"""Logging a table's labels while readers go on answering. The result is as if the import had come after them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from medssl.store.bulk.staged_log import StagedLog
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.workflows.importing.given_labels import GivenLabels
from medssl.workflows.importing.label_plan import Authority, LabelPlan, plan_labels
from medssl.workflows.sources.source import RowNote


@dataclass
class LabelTally:
    """A tally sums up the plans for a table's parts.

    Attributes:
        counts: By the names of the fields of `ImportedLabels`.
        readers: The answers that are logged for each named reader.
        other_labels: The id and the label of each case for which the table's label came too late.
    """

    counts: Counter[str] = field(default_factory=Counter)
    readers: Counter[str] = field(default_factory=Counter)
    remarks: Counter[RowNote] = field(default_factory=Counter)
    other_labels: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, plan: LabelPlan) -> None:
        """Count one more plan."""
        self.counts.update(_counts(plan))
        self.readers.update(given.reader for given in plan.answers if given.reader)
        self.remarks.update(_without_effect(plan))
        self.other_labels.update((given.case_id, str(plan.before[given.case].label)) for given in plan.too_late)

    def remove(self, plan: LabelPlan) -> None:
        """Take back what was counted for some cases."""
        theirs = LabelTally()
        theirs.add(plan)
        self.counts -= theirs.counts
        self.readers -= theirs.readers
        self.remarks -= theirs.remarks
        self.other_labels -= theirs.other_labels

    def as_fields(self) -> dict[str, Any]:
        """Return every count, even those that are zero."""
        return {name: self.counts[name] for name in _counts(LabelPlan({}, {}))}


class StagedLabels:
    """This plans and stages all the labels at once. On publishing, it plans again where a reader has been quicker."""

    def __init__(self, project: Project, new_events: StagedLog, labels: GivenLabels, authority: Authority) -> None:
        self._new_events = new_events
        self._labels = labels
        self._authority = authority
        self._tally = LabelTally()
        for part in labels.parts():
            # One long transaction would keep SQLite from emptying its write-ahead log, and leave that to a reader.
            self._take(project.database.read(plan_labels, part, authority, new_events.as_of))
            new_events.write_ahead()

    def publish(self, connection: Connection) -> LabelTally:
        """Make the labels part of the log, in the transaction that publishes their stage, and return what they did."""
        overtaken = self._labels.of_cases(self._new_events.take_back_overtaken(connection))
        self._tally.remove(plan_labels(connection, overtaken, self._authority, self._new_events.as_of))
        self._take(plan_labels(connection, overtaken, self._authority))
        self._new_events.publish(connection)
        return self._tally

    def _take(self, plan: LabelPlan) -> None:
        self._tally.add(plan)
        self._new_events.add(plan.acts, {case: plan.after[case].summary for case in plan.touched})


def _counts(plan: LabelPlan) -> dict[str, int]:
    before = plan.before
    after = plan.after
    had_label = {case for case in plan.touched if before[case].label}
    disputed_before = {case for case in had_label if before[case].state == "disputed"}
    disputed_after = {case for case in plan.touched if after[case].state == "disputed"}
    return {
        "n_labels": len(plan.answers) + len(plan.rulings),
        "n_present": len(plan.present),
        "n_revised": len(plan.revised),
        "n_rulings": len(plan.rulings),
        "n_renamed": len({(event.case, event.reader) for event in plan.retracted}),
        "n_outdated": len(plan.outdated),
        "n_outvoted": sum(given.label != after[given.case].label for given in plan.answers),
        "n_relabelled": sum(before[case].label != after[case].label for case in had_label),
        "n_disputed": len(disputed_after - disputed_before),
        "n_settled": len(disputed_before - disputed_after),
    }


def _without_effect(plan: LabelPlan) -> Iterator[RowNote]:
    """Yield a note on each correction that does not give its case its label."""
    for given in plan.revised:
        if given.label != (label := plan.after[given.case].label):
            yield RowNote(given.line, f"this reader's answer is corrected, but the case's label is {label!r}")
    for given in plan.outdated:
        standing = plan.after[given.case]
        stored = standing.answers.get(given.reader) if given.reader else standing.label
        change = f"changed to {stored!r}" if stored else "undone"
        cause = f"not applied, since the project had this {'answer' if given.reader else 'label'}, and it was {change}"
        yield RowNote(given.line, cause)
