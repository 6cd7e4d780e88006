"""Starting, watching and cancelling runs. The training itself is in `runner`, which loads torch."""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

from medssl.errors import MedsslError
from medssl.jobs import queue
from medssl.learning.folds import check_trainable, feasible_rates
from medssl.learning.settings import RunSettings
from medssl.stats.merging import Groups, Merge, as_argument
from medssl.stats.pool import MIN_LABELS_PER_CLASS, Pool
from medssl.stats.selection.statements import Statement
from medssl.store import runs, workers
from medssl.store.consensus import EXCLUDED
from medssl.store.project import Project
from medssl.store.runs import Position, Run
from medssl.store.workers import Worker
from medssl.workflows.runs import targets
from medssl.workflows.runs.inputs import score_columns, side_inputs
from medssl.workflows.runs.inputs.metadata import covariates_of
from medssl.workflows.runs.snapshot import Snapshot, present_outcomes, present_pool

ABANDONED = "The run stopped before it finished, because its process ended. Start it again."
DOUBLE_CLICK_S = 5
MAX_UNDER_WAY = 50


class MergeWouldHelpError(MedsslError):
    """Some class has too few labels, and a run with merged classes would have enough."""


def check_ready(project: Project, merge: Groups | None = None, target: str = "auto") -> None:
    """Raise the reason why a run with this target and this merge, and otherwise the defaults, cannot start."""
    project.require("researcher")
    _checked_position(project, RunSettings(target=target, merge=merge or {}))


def begin_here(project: Project, settings: RunSettings) -> Run:
    """Freeze the labels for a run that the caller will execute."""
    project.require("researcher")
    position = _checked_position(project, settings)
    with project.database.writing() as connection:
        return runs.create(connection, settings.to_json(), "running", position)


def launch(project: Project, settings: RunSettings, like: Run | None = None) -> Run:
    """Freeze the labels and queue a run for the workers. If the same run is under way, that one is returned.

    Args:
        like: An earlier run, whose cases and labels are used in place of the present ones.
    """
    project.require("researcher")
    asked_at = time.monotonic()
    position = _checked_position(project, settings, like)
    # As the database gives them back, with lists for tuples.
    chosen = json.loads(json.dumps(settings.to_json()))

    def is_same(run: Run) -> bool:
        # Readers move the log on between the two halves of a double click.
        age_s = (run.read_at - run.created_at).total_seconds() - (time.monotonic() - asked_at)
        just_asked = like is None and age_s < DOUBLE_CLICK_S
        return run.settings == chosen and (just_asked or run.position == position)

    with project.database.writing() as connection:
        under_way = runs.under_way(connection)
        alive = workers.alive(connection)
        expects_gpu = workers.expects_gpu(connection, project.folder)
        if settings.device.startswith("cuda") and alive and not expects_gpu:
            raise MedsslError("No worker has a GPU. Start `medssl worker` on a machine with one, or choose auto.")
        if same := next(filter(is_same, under_way), None):
            return same
        if len(under_way) >= MAX_UNDER_WAY:
            raise MedsslError(f"{len(under_way)} runs are under way already. Wait for one, or cancel one.")
        run = runs.create(connection, chosen, "queued", position)
    queue.enqueue_run(project, run, queue.run_queue(run, alive, expects_gpu=expects_gpu))
    return run


def cancel(project: Project, run_id: int) -> None:
    """Cancel a run, which notices within a second. Whatever was published before it stays."""
    project.require("researcher")
    with project.database.writing() as connection:
        runs.update_if_active(connection, run_id, status="cancelled")


def latest_run(project: Project) -> Run | None:
    """Return the last run to have been started."""
    project.require("researcher")
    return project.database.read(runs.newest)


def last_ended(project: Project) -> Run | None:
    """Return the last run to have ended. With several workers, that need not be the last to have started."""
    project.require("researcher")
    with project.database.reading() as connection:
        ended = [run for run in runs.recent(connection, 2 * MAX_UNDER_WAY) if not run.active]
    return max(ended, key=lambda run: run.alive_at, default=None)


@dataclass(frozen=True)
class Workload:
    """These are the runs under way, oldest first, and the workers that are alive."""

    runs: list[Run]
    workers: list[Worker]
    expects_gpu: bool

    def worker_of(self, run: Run) -> Worker | None:
        """Return the live worker that holds the run."""
        return next((worker for worker in self.workers if worker.id == run.worker), None)

    def run_of(self, worker: Worker) -> Run | None:
        """Return the run that the worker holds."""
        return next((run for run in self.runs if run.worker == worker.id), None)

    def waits_for_gpu(self, run: Run) -> bool:
        """Return whether only a worker with a GPU will take the run."""
        return queue.run_queue(run, self.workers, expects_gpu=self.expects_gpu) == queue.GPU_QUEUE


def workload(project: Project) -> Workload:
    """Return what is under way and who is there to do it."""
    project.require("researcher")
    with project.database.reading() as connection:
        expects_gpu = workers.expects_gpu(connection, project.folder)
        return Workload(runs.under_way(connection), workers.alive(connection), expects_gpu)


def weight_files(project: Project) -> list[Path]:
    """Return the weights in the project. Pages offer only these, so a visitor cannot name a path on the server."""
    project.require("researcher")
    return sorted((project.folder / "weights").glob("*.safetensors"))


def _checked_position(project: Project, settings: RunSettings, like: Run | None = None) -> Position:
    """Return what the run is to freeze, once the pool there has proved trainable."""
    with project.database.reading() as connection:
        if like:
            position = like.position
            target = targets.frozen(connection, project, position, settings.target)
        else:
            target = targets.choose(connection, project, settings.target)
            position = replace(Position.now(connection), target=target.name)
        merge = target.merge(settings.merge)
        snapshot = None
        if like or settings.scores or settings.features or settings.embeddings or settings.chosen_by:
            snapshot = Snapshot.take(connection, merge, position)
            covariates_of(snapshot, settings.chosen_by)
            pool = snapshot.pool
        elif target.name == "outcomes":
            pool = present_outcomes(connection, merge)
        else:
            pool = present_pool(connection, merge)
    if target.name == "outcomes":
        targets.require_outcomes(pool, merge.classes)
    _require_labels(pool, merge)
    check_trainable(pool, (*merge.classes, EXCLUDED)[: pool.n_classes])
    if snapshot:
        side_inputs.for_training(project, settings, snapshot)
        if settings.scores:
            score_columns.logits_of(snapshot, settings.scores)
    feasible_rates(pool, merge.classes, settings)
    Statement.of(settings.chosen_by, settings.all_labelled, merge.classes)
    return position


def _require_labels(pool: Pool, merge: Merge) -> None:
    """Refuse a class with too few labels, and name a merge that would have enough if there is one."""
    real = pool.real()
    try:
        real.require_labels(merge.classes)
    except MedsslError as error:
        if not (coarser := merge.coarsened(real.counts.tolist(), MIN_LABELS_PER_CLASS)):
            raise
        remedy = f"Or merge classes, on the Train page or with an option such as {as_argument(coarser.groups)}."
        raise MergeWouldHelpError(f"{error} {remedy}") from None
