"""Starting, watching and cancelling runs. The training itself is in `runner`, which loads torch."""

from collections.abc import Sequence
from pathlib import Path

import sqlalchemy as sa

from medssl.learning.folds import check_trainable
from medssl.learning.settings import RunSettings
from medssl.store import cases, log, runs
from medssl.store.project import Project
from medssl.workflows import jobs
from medssl.workflows.snapshot import Snapshot

ABANDONED = "The run stopped before it finished, because its process ended. Start it again."


def check_ready(project: Project) -> None:
    """Raise the reason why a default run cannot start, if there is one."""
    with project.database.reading() as connection:
        _checked_position(connection, project.classes, RunSettings())


def begin_here(project: Project, settings: RunSettings) -> runs.Run:
    """Freeze the labels for a run that the caller will execute."""
    with project.database.writing() as connection:
        position = _checked_position(connection, project.classes, settings)
        return runs.create(connection, settings.to_json(), "running", *position)


def launch(project: Project, settings: RunSettings) -> runs.Run:
    """Freeze the labels and hand the run to the worker. While one is under way, that one is returned."""
    with project.database.writing() as connection:
        run = runs.newest(connection, "queued", "running")
        if run and run.abandoned:
            runs.update_if_active(connection, run.id, status="failed", error=ABANDONED)
        if not run or run.abandoned:
            position = _checked_position(connection, project.classes, settings)
            run = runs.create(connection, settings.to_json(), "queued", *position)
    if run.status == "queued":
        jobs.enqueue(project, jobs.TRAIN, run.id, run.id)
    return run


def cancel(project: Project, run_id: int) -> None:
    """The run notices within a second. Whatever was published before it stays."""
    with project.database.writing() as connection:
        runs.update_if_active(connection, run_id, status="cancelled")


def latest_run(project: Project) -> runs.Run | None:
    with project.database.reading() as connection:
        return runs.newest(connection)


def weight_files(project: Project) -> list[Path]:
    """The pages offer only files that are in the project, so a visitor cannot name a path on the server."""
    return sorted((project.folder / "weights").glob("*.safetensors"))


def _checked_position(connection: sa.Connection, classes: Sequence[str], settings: RunSettings) -> tuple[int, int]:
    """The last case and the last event, once the pool that they mark has proved trainable."""
    position = cases.last_number(connection), log.last_number(connection)
    snapshot = Snapshot.take(connection, classes, *position)
    check_trainable(snapshot.pool, snapshot.classes, settings)
    return position
