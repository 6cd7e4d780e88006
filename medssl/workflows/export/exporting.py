"""Labels, reads, outcomes, the reading log and predictions as CSV. No export holds anything of a withdrawn case."""

from collections.abc import Callable
from pathlib import Path

from medssl.report.schema import Report
from medssl.report.sentences import out_of_date
from medssl.store import cases, log, outcomes, queue
from medssl.store.accounts.audit_log import record_export
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.tables import csv_bytes, write_table
from medssl.workflows.cases import label_table
from medssl.workflows.export.locked_rows import Rows, locked_predictions, with_locked_column
from medssl.workflows.export.outcomes_table import outcomes_table
from medssl.workflows.export.reads_table import cells_of, form_columns, reads_table, utc
from medssl.workflows.runs.reporting import note_seen, require_published

LOCKED_NOTICE = (
    "The file has any locked cases that are scored, without their labels. Exporting them is logged as a look."
)
LOG_COLUMNS = (
    *("event", "case_id", "action", "label", "reason", "reader", "at", "seconds", "route", "prediction_visible"),
    *("confidence", "note", "long_axis_mm", "short_axis_mm", "undoes", "r"),
    *("long_axis_origin", "short_axis_origin", "outline_visible", "outline_seen_at"),
)


def write_csv(project: Project, table: str, path: Path) -> int:
    """Write one of `TABLES`, and return its number of rows."""
    project.require("researcher")
    header, rows = with_locked_column(project, *TABLES[table](project))
    write_table(path, header, rows)
    record_export(project, f"{table}: {len(rows):,} rows")
    return len(rows)


def download_csv(project: Project, table: str) -> bytes:
    """Return one of `TABLES` for the app, which marks the later answers of whoever takes predictions or outcomes."""
    project.require("researcher")
    header, rows = with_locked_column(project, *TABLES[table](project))
    if table == "predictions":
        note_seen(project, project.actor.name, require_published(project).scores["numbers"].tolist())
    if table == "outcomes":
        note_seen(project, project.actor.name, list(project.database.read(outcomes.current)))
    record_export(project, f"{table}: {len(rows):,} rows")
    return csv_bytes(header, rows)


def has_outcomes(project: Project) -> bool:
    """Return whether there is any outcome to export."""
    project.require("researcher")
    return bool(project.database.read(outcomes.counts))


def predictions_notice(report: Report) -> str:
    """Say that the exported probabilities are older than the labels beside them, or include the test set's."""
    stale = out_of_date(report)
    old = stale and f"{stale} The labels in the file are today's, and its probabilities are those of run {report.run}."
    return f"{old} {LOCKED_NOTICE * bool(report.n_locked)}".strip()


def _labels(project: Project) -> Rows:
    return label_table.COLUMNS, label_table.label_rows(project)


def _log(project: Project) -> Rows:
    with project.database.reading() as connection:
        labels = queue.labels(connection)
        gone = set(cases.withdrawn_numbers(connection))
        # A practice case is neither labelled nor unlabelled, so it has no r.
        r = dict.fromkeys(practice.numbers(connection), None) | dict.fromkeys(labels, 1)
        events = log.everything(connection)
        seen = log.outlines_first_seen(connection)
    header = (*LOG_COLUMNS, *form_columns(project, events))
    rows = []
    for event in events:
        if event.case not in gone:
            derived = {"r": r.get(event.case, 0), "outline_seen_at": utc(seen.get((event.reader, event.case)))}
            rows.append(list(map((cells_of(event) | derived).get, header)))
    return header, rows


def _predictions(project: Project) -> Rows:
    result = require_published(project)
    frame = result.predictions()
    return list(frame.columns), frame.to_numpy().tolist() + locked_predictions(project, result)


TABLES: dict[str, Callable[[Project], Rows]] = {
    "labels": _labels,
    "reads": reads_table,
    "outcomes": outcomes_table,
    "log": _log,
    "predictions": _predictions,
}
