"""Reading a run's result, and choosing which one is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.report.phrases import probability
from medssl.report.schema import Report
from medssl.stats.completion import Completion
from medssl.stats.merging import merged_label
from medssl.stats.metrics import Evaluation
from medssl.stats.pool import UNLABELLED, Pool, among_real
from medssl.store import cases, log, outcomes, queue, runs
from medssl.store.accounts import audit_log
from medssl.store.consensus import EXCLUDED, EXCLUSIONS
from medssl.store.database.transactions import Connection
from medssl.store.folder.results import ResultFolder
from medssl.store.locking import locks
from medssl.store.metadata import history
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.store.study import scales
from medssl.workflows.runs import later_scores

if TYPE_CHECKING:
    import pandas as pd

# The arrays of the cases that are locked or were imported after the run, and were scored by its model.
LATER = "later"
PER_CASE = ("numbers", "labels", "corrected", "uncorrected", "if_unlabelled", "excluded", "extrapolated")
RUN_ARRAYS = (*PER_CASE, "folds", "logits", "weights", "imputed", "patients")


@dataclass(frozen=True)
class Published:
    """A run's result, whose arrays are read when they are first needed."""

    report: Report
    folder: ResultFolder
    run: runs.Run

    @cached_property
    def own(self) -> dict[str, NDArray]:
        """Return a row for each case of the run, from the networks that never saw its patient."""
        return self.folder.read_arrays("cases", RUN_ARRAYS)[0]

    @cached_property
    def scores(self) -> dict[str, NDArray]:
        """Return `PER_CASE` for the run's cases and those scored since, without any that are locked or have left."""
        with self.folder.project.database.reading() as connection:
            hidden = [*cases.numbers_out_of_study(connection), *locks.numbers(connection)]
        return self._scores_of(~np.isin(self._all_scores["numbers"], hidden))

    @cached_property
    def locked_scores(self) -> dict[str, NDArray]:
        """Return `PER_CASE` for the locked cases that are scored. Whoever shows these must log a look first."""
        locked = self.folder.project.database.read(locks.numbers)
        if columns := self.run.settings["scores"]:
            return later_scores.from_columns(self.folder, self.own, self.pool, columns, locked)
        return self._scores_of(np.isin(self._all_scores["numbers"], locked))

    @cached_property
    def _all_scores(self) -> dict[str, NDArray]:
        parts = [self.own, *([self.folder.read_arrays(LATER, PER_CASE)[0]] if self.folder.has_arrays(LATER) else [])]
        return {name: np.concatenate([part[name] for part in parts]) for name in PER_CASE}

    def _scores_of(self, is_wanted: NDArray) -> dict[str, NDArray]:
        return {name: values[is_wanted] for name, values in self._all_scores.items()}

    def present_labels(self, connection: Connection) -> dict[int, str]:
        """Return today's outcomes or today's consensus, whichever the run learnt from, by case number."""
        if self.report.on_outcomes:
            return {case: each.outcome for case, each in outcomes.current(connection).items()}
        return queue.labels(connection)

    def predictions(self, *, locked: bool = False) -> "pd.DataFrame":
        """Return `scores` as a table, by case number, beside the labels as they are now, in the run's classes.

        Args:
            locked: Take `locked_scores` in their place.
        """
        # It is slow to import, and most commands that read a result make no table of it.
        import pandas as pd

        scores = self.locked_scores if locked else self.scores
        with self.folder.project.database.reading() as connection:
            case_ids = {number: case_id for case_id, number in cases.by_case_id(connection, "id").items()}
            labels = self.present_labels(connection)
        counted_as = {label: merged_label(self.report.merge, label) for label in set(labels.values())}
        counted_as |= dict.fromkeys(EXCLUSIONS, EXCLUDED)
        numbers = scores["numbers"].tolist()
        words = self.report.words
        columns = {
            "case_id": [case_ids[number] for number in numbers],
            "r": [int(number in labels) for number in numbers],
            words.label: [counted_as[labels[number]] if number in labels else "" for number in numbers],
        }
        prefixes = {"corrected": "p", "uncorrected": "uncorrected", "if_unlabelled": f"if_{words.unlabelled}"}
        for name, prefix in prefixes.items():
            columns |= {f"{prefix}_{each}": scores[name][:, k] for k, each in enumerate(self.report.classes)}
        if scores["excluded"].size:
            columns[f"p_{EXCLUDED}"] = scores["excluded"][:, 0]
        columns["extrapolated"] = extrapolated_cells(self.report, scores["extrapolated"])
        return pd.DataFrame(columns, index=numbers)

    @cached_property
    def by_median(self) -> bool:
        """Return whether the run's labels are medians, which need not be the project's rule now."""
        return bool(self.folder.project.database.read(scales.get, self.run.scale).classes)

    @cached_property
    def pool(self) -> Pool:
        """Return the run's labels and patients."""
        own = self.own
        n_classes = own["logits"].shape[1]
        return Pool(own["labels"], own["patients"], n_classes, has_extra_class=n_classes > len(self.report.classes))

    @cached_property
    def evaluation(self) -> Evaluation:
        """Return what the run's probabilities are judged against."""
        completion = Completion(self.pool, self.own["imputed"], self.own["weights"])
        return Evaluation(completion, np.array([(each.low, each.high) for each in self.report.prevalence.values()]))

    def roc(self, name: str) -> NDArray:
        """Return one class's ROC curve in the whole pool."""
        k = self.report.classes.index(name)
        return self.evaluation.roc(k, self.own["corrected"][:, k])


def published_run(connection: Connection) -> runs.Run | None:
    """Return the run that a researcher chose, or else the finished one with the newest labels."""
    chosen = runs.get_choice(connection, "published_run")
    return runs.get(connection, chosen) if chosen else runs.freshest(connection)


def published(project: Project, *, provisional: bool = True) -> Published | None:
    """Return the result of `shown_run`."""
    run = shown_run(project, provisional=provisional)
    return result_of(project, run) if run else None


def shown_run(project: Project, *, provisional: bool = True) -> runs.Run | None:
    """Return the published run or, if `provisional`, one that has a result and is about to replace it."""
    project.require("researcher")
    with project.database.reading() as connection:
        run = published_run(connection)
        going = runs.newest(connection, "running")
        replaces = going and going.active and going.result and (not run or _freshness(going) > _freshness(run))
        return going if provisional and replaces and not runs.get_choice(connection, "published_run") else run


def result_of(project: Project, run: runs.Run) -> Published:
    """Return the result of a run that has one, with what has changed since."""
    project.require("researcher")
    report = saved_report(project, run)
    with project.database.reading() as connection:
        report.labels_since = log.count_changes_after(connection, run.last_event)
        if report.on_outcomes:
            report.outcomes_since = outcomes.count_changes_after(connection, run.last_outcome)
        report.synthetic = project.settings.synthetic or bool(report.truth)
        report.labels_are = "confirmed" if report.on_outcomes else project.settings.labels_are
        locked = locks.numbers(connection)
        gone = [*cases.numbers_out_of_study(connection), *locked]
        n_gone = sum(number <= run.last_case for number in gone)
        report.cases_since = cases.last_number(connection) - run.last_case - (len(gone) - n_gone)
        report.n_locked = len(locked)
        report.locked_since = len(locked) - len(_not_in_run(project, run, locked))
        report.withdrawn_since = n_gone - (run.last_case - report.n_cases) - report.locked_since
        report.columns_since = history.changed_since(connection, run.metadata_version, run.last_case)
        report.scale = list(scales.in_force(connection).classes)
        report.rule_changed_since = report.scale != list(scales.get(connection, run.scale).classes)
        if (freshest := runs.freshest(connection)) and _freshness(freshest) > _freshness(run):
            report.newer_run = freshest.id
    return Published(report, ResultFolder(project, str(run.result)), run)


def saved_report(project: Project, run: runs.Run) -> Report:
    """Return a run's report as it was written."""
    return ResultFolder(project, str(run.result)).read_report(Report.model_validate_json)


def extrapolated_cells(report: Report, marks: NDArray) -> list[int | str]:
    """Return the column `extrapolated` of a table. It is empty where the run did not look for such cases."""
    return [""] * len(marks) if report.assumes_class_alone else marks.astype(int).tolist()


def require_published(project: Project, *, provisional: bool = False) -> Published:
    """Return the published result, or refuse if no run has finished."""
    if not (result := published(project, provisional=provisional)):
        raise MedsslError("No run has finished yet. Start one with `medssl train`, or on the Train page.")
    return result


def finished_run(project: Project, run_id: int) -> runs.Run:
    """Return a run by its number, or refuse one that has not finished."""
    project.require("researcher")
    with project.database.reading() as connection:
        if not (run := runs.finished(connection, run_id)):
            raise MedsslError(f"There is no finished run {run_id}.")
    return run


def publish(project: Project, run_id: int | None) -> None:
    """Keep one run published whatever is trained later. With None, the newest is."""
    project.require("researcher")
    if run_id:
        finished_run(project, run_id)
    with project.database.writing() as connection:
        runs.set_choice(connection, "published_run", run_id or 0)
        audit_log.record(connection, project.actor, "published", f"run {run_id}" if run_id else "the newest run")


def prediction_of(project: Project, case: int) -> str | None:
    """Return the published run's prediction of one case in words, unless it is unscored, locked or for practice."""
    with project.database.reading() as connection:
        if (
            not (run := published_run(connection))
            or practice.get(connection, case)
            or locks.is_locked(connection, case)
        ):
            return None
    folder = ResultFolder(project, str(run.result))
    part = "cases" if case <= run.last_case else LATER
    if not folder.has_arrays(part):
        return None
    arrays = folder.read_arrays(part, ["numbers", "labels", "corrected", "if_unlabelled", "extrapolated"])[0]
    if not len(rows := np.flatnonzero(arrays["numbers"] == case)):
        return None
    own = {name: values[rows] for name, values in arrays.items()}
    report = saved_report(project, run)
    if report.on_outcomes:
        # Only the image may speak. The other figure, and the mark, would tell a reader whether the case was verified.
        probabilities = own["corrected"][0]
        caveat = " (the outcome that the image suggests)"
    else:
        probabilities = applicable_probabilities(own)[0]
        caveat = " (extrapolated: few cases like this have a label)" if own["extrapolated"][0] else ""
    chances = zip(map(report.full_name, report.classes), probabilities, strict=True)
    return ", ".join(f"{name} {probability(p)}" for name, p in chances) + caveat


def applicable_probabilities(scores: dict[str, NDArray]) -> NDArray:
    """Return the corrected probabilities, which for a case that the run found unlabelled allow for that."""
    if_unlabelled = among_real(scores["if_unlabelled"], scores["corrected"].shape[1])
    return np.where((scores["labels"] == UNLABELLED)[:, None], if_unlabelled, scores["corrected"])


def scored_up_to(project: Project, run: runs.Run) -> int:
    """Return the number of the case up to which a finished run's model has scored all that it should."""
    folder = ResultFolder(project, str(run.result))
    if folder.has_arrays(LATER):
        return int(folder.read_arrays(LATER, ("numbers",))[1]["last_case"])
    held_out = _not_in_run(project, run, project.database.read(locks.numbers))
    return int(held_out.min(initial=run.last_case + 1)) - 1


def _not_in_run(project: Project, run: runs.Run, numbers: Sequence[int]) -> NDArray:
    """Return those of some cases that a run's result does not hold. Its list is read only if there are any to find."""
    if not numbers:
        return np.zeros(0, int)
    own = ResultFolder(project, str(run.result)).read_arrays("cases", ("numbers",))[0]["numbers"]
    return np.setdiff1d(np.array(numbers, int), own)


def note_seen(project: Project, reader: str, numbers: Sequence[int]) -> None:
    """Note that a reader is about to see these cases' predictions, so that their later answers are marked."""
    with project.database.writing() as connection:
        log.note_predictions_seen(connection, reader, numbers)


def _freshness(run: runs.Run) -> tuple[int, ...]:
    """Order runs as `runs.freshest` does. A rerun of an old snapshot does not displace a run on later labels."""
    return run.last_event, run.last_outcome, run.scale, run.last_case, run.metadata_version, run.id
