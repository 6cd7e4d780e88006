"""Starting, watching and cancelling runs. The training itself is in `runner`, which loads torch."""

import json
from datetime import timedelta
from pathlib import Path

from medssl.errors import MedsslError
from medssl.learning.folds import check_trainable
from medssl.learning.settings import RunSettings
from medssl.store import cases, log, runs
from medssl.store.database import now
from medssl.store.project import Project
from medssl.workflows import jobs
from medssl.workflows.snapshot import Snapshot

ABANDONED = "The run stopped before it finished, because its process ended. Start it again."
DOUBLE_CLICK = timedelta(seconds=5)
MAX_UNDER_WAY = 50


def check_ready(project: Project) -> None:
    """Raise the reason why a default run cannot start, if there is one."""
    _checked_position(project, RunSettings())


def begin_here(project: Project, settings: RunSettings) -> runs.Run:
    """Freeze the labels for a run that the caller will execute."""
    project.require("researcher")
    position = _checked_position(project, settings)
    with project.database.writing() as connection:
        return runs.create(connection, settings.to_json(), "running", *position)


def launch(project: Project, settings: RunSettings, like: runs.Run | None = None) -> runs.Run:
    """Freeze the labels and queue a run for the workers. If the same run is under way, that one is returned.

    Args:
        like: An earlier run, whose cases and labels are used in place of the present ones.
    """
    project.require("researcher")
    asked_at, position = now(), _checked_position(project, settings, like)
    # As the database gives them back, with lists for tuples.
    chosen = json.loads(json.dumps(settings.to_json()))

    def is_same(run: runs.Run) -> bool:
        # Readers move the log on between the two halves of a double click.
        just_asked = like is None and run.created_at > asked_at - DOUBLE_CLICK
        return run.settings == chosen and (just_asked or (run.last_case, run.last_event) == position)

    with project.database.writing() as connection:
        under_way = [run for run in runs.under_way(connection) if run.active]
        if not (run := next(filter(is_same, under_way), None)):
            if len(under_way) >= MAX_UNDER_WAY:
                raise MedsslError(f"{len(under_way)} runs are under way already. Wait for one, or cancel one.")
            run = runs.create(connection, chosen, "queued", *position)
    if run.status == "queued":
        jobs.enqueue(project, jobs.TRAIN, run.id, run.id)
    return run


def cancel(project: Project, run_id: int) -> None:
    """The run notices within a second. Whatever was published before it stays."""
    project.require("researcher")
    with project.database.writing() as connection:
        runs.update_if_active(connection, run_id, status="cancelled")


def latest_run(project: Project) -> runs.Run | None:
    with project.database.reading() as connection:
        return runs.newest(connection)


def weight_files(project: Project) -> list[Path]:
    """The pages offer only files that are in the project, so a visitor cannot name a path on the server."""
    return sorted((project.folder / "weights").glob("*.safetensors"))


def _checked_position(project: Project, settings: RunSettings, like: runs.Run | None = None) -> tuple[int, int]:
    """The last case and the last event, once the pool that they mark has proved trainable."""
    with project.database.reading() as connection:
        last_case = like.last_case if like else cases.last_number(connection)
        last_event = like.last_event if like else log.last_number(connection)
        snapshot = Snapshot.take(connection, project.classes, last_case, last_event)
    check_trainable(snapshot.pool, snapshot.classes, settings)
    return last_case, last_event
