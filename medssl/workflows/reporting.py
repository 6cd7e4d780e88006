"""Reading a run's result, and choosing which one is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.stats.pool import UNLABELLED
from medssl.stats.thresholds import Scored
from medssl.store import activity, cases, log, run_choices, runs
from medssl.store.project import Project
from medssl.store.results import ResultFolder
from medssl.store.schema.cases import cases as case_table
from medssl.store.schema.runs import runs as run_table
from medssl.store.standing import EXCLUDED
from medssl.workflows.report import Report

# The arrays of the cases that were imported after the run, and scored by its model.
LATER = "later"
PER_CASE = ("numbers", "labels", "corrected", "uncorrected", "if_unlabelled", "excluded")


@dataclass(frozen=True)
class Published:
    report: Report
    folder: ResultFolder
    run: runs.Run

    @cached_property
    def own(self) -> dict[str, NDArray]:
        """A row for each case of the run, from the networks that never saw its patient."""
        return self.folder.read_arrays("cases")[0]

    @cached_property
    def scores(self) -> dict[str, NDArray]:
        """`PER_CASE`, for the run's cases and those scored since, without any that have been withdrawn."""
        parts = [self.own, *([self.folder.read_arrays(LATER)[0]] if self.folder.has_arrays(LATER) else [])]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in PER_CASE}
        with self.folder.project.database.reading() as connection:
            gone = connection.scalars(sa.select(case_table.c.id).where(case_table.c.withdrawn_at.is_not(None))).all()
        present = ~np.isin(joined["numbers"], gone)
        return {name: values[present] for name, values in joined.items()}

    def predictions(self) -> pd.DataFrame:
        """`scores` as a table, by case number."""
        arrays, classes, labels = self.scores, self.report.classes, self.scores["labels"]
        with self.folder.project.database.reading() as connection:
            case_ids = {number: case_id for case_id, number in cases.by_case_id(connection, "id").items()}
        columns = {
            "case_id": [case_ids[number] for number in arrays["numbers"].tolist()],
            "r": (labels != UNLABELLED).astype(int),
            "label": np.array([*classes, EXCLUDED, ""])[labels],
        }
        for prefix, name in (("p", "corrected"), ("uncorrected", "uncorrected"), ("if_unlabelled", "if_unlabelled")):
            columns |= {f"{prefix}_{each}": arrays[name][:, k] for k, each in enumerate(classes)}
        if arrays["excluded"].size:
            columns[f"p_{EXCLUDED}"] = arrays["excluded"][:, 0]
        return pd.DataFrame(columns, index=arrays["numbers"])

    def scored(self, name: str) -> Scored:
        """The run's labelled nodules, as evidence about its probabilities of one class."""
        report, own, k = self.report, self.own, self.report.classes.index(name)
        rows = (own["labels"] != UNLABELLED) & (own["labels"] < len(report.classes))
        labels, by_class = own["labels"][rows], np.array([1 / each.estimate for each in report.phi.values()])
        # A result of format 1 has neither weights nor patients.
        weights = own["weights"][rows] if "weights" in own else by_class[labels]
        return Scored(own["corrected"][rows, k], labels == k, weights, own.get("patients", own["numbers"])[rows])


def published_run(connection: sa.Connection) -> runs.Run | None:
    """The run that a researcher chose, or else the finished one with the newest labels."""
    chosen = run_choices.get(connection, "published_run") or _freshest(connection)
    return runs.get(connection, chosen) if chosen else None


def published(project: Project, *, provisional: bool = True) -> Published | None:
    """The published run's result or, if `provisional`, that of a run which is about to replace it."""
    project.require("researcher")
    with project.database.reading() as connection:
        run, going = published_run(connection), runs.newest(connection, "running")
        replaces = going and going.active and going.result and (not run or _age(going) > _age(run))
        if provisional and replaces and not run_choices.get(connection, "published_run"):
            run = going
    return result_of(project, run) if run else None


def result_of(project: Project, run: runs.Run) -> Published:
    """Of a run that has one, with what has changed since."""
    project.require("researcher")
    folder = ResultFolder(project, str(run.result))
    report = Report.model_validate_json(folder.read_report())
    with project.database.reading() as connection:
        report.labels_since = log.count_changes_after(connection, run.last_event)
        report.cases_since = cases.last_number(connection) - run.last_case
        gone = sa.select(sa.func.count()).where(
            case_table.c.withdrawn_at.is_not(None), case_table.c.id <= run.last_case
        )
        report.withdrawn_since = (connection.scalar(gone) or 0) - (run.last_case - report.n_cases)
        if (freshest := _freshest(connection)) and _age(runs.get(connection, freshest)) > _age(run):
            report.newer_run = freshest
    return Published(report, folder, run)


def require_published(project: Project, *, provisional: bool = False) -> Published:
    if not (result := published(project, provisional=provisional)):
        raise MedsslError("No run has finished yet. Start one with `medssl train`, or on the Train page.")
    return result


def finished_run(project: Project, run_id: int) -> runs.Run:
    project.require("researcher")
    with project.database.reading() as connection:
        if not connection.scalar(sa.select(run_table.c.id).filter_by(id=run_id, status="finished")):
            raise MedsslError(f"There is no finished run {run_id}.")
        return runs.get(connection, run_id)


def publish(project: Project, run_id: int | None) -> None:
    """Keep one run published whatever is trained later. With None, the newest is."""
    project.require("researcher")
    if run_id:
        finished_run(project, run_id)
    with project.database.writing() as connection:
        run_choices.put(connection, "published_run", run_id or 0)
        activity.record(connection, project.actor, "published", f"run {run_id}" if run_id else "the newest run")


def prediction_of(project: Project, case: int) -> dict[str, float] | None:
    """One case's corrected probabilities, if the published run has scored it."""
    with project.database.reading() as connection:
        if not (run := published_run(connection)):
            return None
    folder, part = ResultFolder(project, str(run.result)), "cases" if case <= run.last_case else LATER
    if not folder.has_arrays(part):
        return None
    arrays = folder.read_arrays(part, ("numbers", "corrected"))[0]
    rows = arrays["corrected"][arrays["numbers"] == case].tolist()
    return dict(zip(Report.model_validate_json(folder.read_report()).classes, rows[0], strict=True)) if rows else None


def scored_up_to(project: Project, run: runs.Run) -> int:
    """The last case that a finished run's model has scored."""
    folder = ResultFolder(project, str(run.result))
    return int(folder.read_arrays(LATER, ("numbers",))[1]["last_case"]) if folder.has_arrays(LATER) else run.last_case


def note_seen(project: Project, reader: str, numbers: Sequence[int]) -> None:
    """Call this before showing cases' predictions. The reader's later answers to them are then marked."""
    with project.database.writing() as connection:
        log.note_predictions_seen(connection, reader, numbers)


def _age(run: runs.Run) -> tuple[int, int, int]:
    """Higher is newer. A rerun of an old snapshot does not displace a run on later labels."""
    return run.last_event, run.last_case, run.id


def _freshest(connection: sa.Connection) -> int | None:
    order = (column.desc() for column in run_table.c["last_event", "last_case", "id"])
    return connection.scalar(sa.select(run_table.c.id).filter_by(status="finished").order_by(*order).limit(1))
