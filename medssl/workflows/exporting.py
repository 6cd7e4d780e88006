"""Labels, the reading log and predictions as CSV."""

from pathlib import Path

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store import cases, log
from medssl.store.project import Project
from medssl.workflows.reporting import require_published
from medssl.workflows.tables import check_writable, write_table

LOG_COLUMNS = (
    *("event", "case_id", "action", "label", "reason", "reader", "at", "seconds", "route", "prediction_visible"),
    *("confidence", "note", "long_axis_mm", "short_axis_mm", "undoes", "r"),
)


def export(
    project: Project, *, labels: Path | None = None, events: Path | None = None, predictions: Path | None = None
) -> dict[Path, int]:
    """Check every path, then write each table that has one. Returns the number of rows in each."""
    paths = [path for path in (labels, events, predictions) if path]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise MedsslError("Give at least one of --labels, --log and --predictions, each with a file of its own.")
    for path in paths:
        check_writable(path)
    tables: dict[Path, tuple[list[str], list]] = {}
    if predictions:
        frame = require_published(project).predictions()
        tables[predictions] = list(frame.columns), frame.to_numpy().tolist()
    with project.database.reading() as connection:
        current = log.current_labels(connection)
        if labels:
            everyone = cases.up_to(connection, cases.last_number(connection))
            rows = [(case.case_id, current[case.id], case.patient) for case in everyone if case.id in current]
            tables[labels] = ["case_id", "label", "patient"], rows
        if events:
            tables[events] = (
                list(LOG_COLUMNS),
                [_log_row(each, each.case in current) for each in log.everything(connection)],
            )
    for path, (header, table) in tables.items():
        write_table(path, header, table)
    return {path: len(table) for path, (_, table) in tables.items()}


def _log_row(event: sa.Row, labelled: bool) -> list[object]:
    lengths = zip(("long_axis_mm", "short_axis_mm"), (line["mm"] for line in event.callipers or ()), strict=False)
    derived = {"event": event.id, "at": f"{event.at.isoformat(timespec='milliseconds')}Z", "r": int(labelled)}
    return list(map((event._asdict() | derived | dict(lengths)).get, LOG_COLUMNS))
