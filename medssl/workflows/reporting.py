"""Reading the published result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medssl.errors import MedsslError
from medssl.stats.pool import UNLABELLED
from medssl.store import cases, log, runs
from medssl.store.project import Project
from medssl.store.results import ResultFolder
from medssl.store.standing import EXCLUDED
from medssl.workflows.report import Report


@dataclass(frozen=True)
class Published:
    report: Report
    folder: ResultFolder

    def predictions(self) -> pd.DataFrame:
        """A row for each case of the run, by its number, from the networks that never saw its patient."""
        arrays, classes = self.folder.read_arrays("cases")[0], self.report.classes
        with self.folder.project.database.reading() as connection:
            case_ids = np.array([case.case_id for case in cases.up_to(connection, self.report.n_cases)], object)
        labels = arrays["labels"]
        columns = {
            "case_id": case_ids[arrays["numbers"] - 1],
            "r": (labels != UNLABELLED).astype(int),
            "label": np.array([*classes, EXCLUDED, ""])[labels],
        }
        for prefix, name in (("p", "corrected"), ("uncorrected", "uncorrected"), ("if_unlabelled", "if_unlabelled")):
            columns |= {f"{prefix}_{each}": arrays[name][:, k] for k, each in enumerate(classes)}
        if arrays["excluded"].size:
            columns[f"p_{EXCLUDED}"] = arrays["excluded"][:, 0]
        return pd.DataFrame(columns, index=arrays["numbers"])


def published(project: Project, *, provisional: bool = True) -> Published | None:
    """The newest finished run's result or, if `provisional`, that of a newer run which is still going."""
    with project.database.reading() as connection:
        run, going = runs.newest(connection, "finished"), runs.newest(connection, "running")
        if provisional and going and going.active and going.result and (not run or going.id > run.id):
            run = going
        if not run or not run.result:
            return None
        folder = ResultFolder(project, run.result)
        report = Report.model_validate_json(folder.read_report())
        report.labels_since = log.count_changes_after(connection, run.last_event)
        report.cases_since = cases.last_number(connection) - run.last_case
    return Published(report, folder)


def require_published(project: Project, *, provisional: bool = False) -> Published:
    if not (result := published(project, provisional=provisional)):
        raise MedsslError("No run has finished yet. Start one with `medssl train`, or on the Train page.")
    return result


def prediction_of(project: Project, case: int) -> dict[str, float] | None:
    """One case's corrected probabilities, if the last finished run scored it."""
    if not (result := published(project, provisional=False)):
        return None
    arrays = result.folder.read_arrays("cases")[0]
    rows = arrays["corrected"][arrays["numbers"] == case].tolist()
    return dict(zip(result.report.classes, rows[0], strict=True)) if rows else None


def note_seen(project: Project, reader: str, numbers: Sequence[int]) -> None:
    """Call this before showing cases' predictions. The reader's later answers to them are then marked."""
    with project.database.writing() as connection:
        log.note_predictions_seen(connection, reader, numbers)
