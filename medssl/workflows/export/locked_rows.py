"""Marking the locked test set in exported tables, so that a model trained elsewhere can leave it out too."""

import secrets
from collections.abc import Sequence

from medssl.store.locking import locks, looks
from medssl.store.project import Project
from medssl.tables import KEY
from medssl.workflows.runs.reporting import Published

Rows = tuple[Sequence[str], Sequence[Sequence[object]]]


def with_locked_column(project: Project, header: Sequence[str], rows: Sequence[Sequence[object]]) -> Rows:
    """Add `locked` to a table of cases, if the project has a test set."""
    if not (locked := project.database.read(locks.case_ids)):
        return header, rows
    key = header.index(KEY)
    return (*header, "locked"), [(*row, int(row[key] in locked)) for row in rows]


def locked_predictions(project: Project, result: Published) -> list[list[object]]:
    """Log a look, and return the test set's rows of the predictions. They have no labels to be compared with."""
    if not result.report.n_locked or (frame := result.predictions(locked=True)).empty:
        return []
    with project.database.writing() as connection:
        looks.add(
            connection,
            project.actor,
            secrets.token_hex(16),
            "export",
            run=result.run.id,
            subject="every probability",
            n_cases=len(frame),
        )
    rows: list[list[object]] = frame.assign(**{"r": "", result.report.words.label: ""}).to_numpy().tolist()
    return rows
