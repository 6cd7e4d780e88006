"""Executes one run: from its snapshot to its published results, with progress on record as it goes."""

import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.learning.crossfit import Fit, Observer
from medssl.report.schema import Report
from medssl.store import runs
from medssl.store.database.transactions import DatabaseUnavailableError
from medssl.store.folder.results import ResultFolder
from medssl.store.project import Project
from medssl.store.workers import Worker
from medssl.workflows.runs.faults import explain, reserve_space
from medssl.workflows.runs.publishing import write_result
from medssl.workflows.runs.training_data import TrainingData

HEARTBEAT_S = 0.4
PATIENCE_S = 120
CURVE_POINTS = 200
RESERVE = "reserve.part"
_NOT_BEGUN: dict[str, Any] = {"stage": None, "fraction": 0.0, "curves": {}}


def execute(
    project: Project,
    run_id: int,
    on_provisional: Callable[[Report], None] = lambda _: None,
    *,
    worker: Worker | None = None,
) -> None:
    """Train a run and publish its results. If it fails or is cancelled, raise why, and leave earlier results be.

    Args:
        worker: The one that has claimed the run, unless it is this command's own.
    """
    run = project.database.read(runs.get, run_id)
    recorder = _Recorder(project, _as_run_by(project, run, worker) if worker else run, on_provisional)
    recorder.write_or_stop()
    heartbeat = threading.Thread(target=recorder.beat, daemon=True)
    heartbeat.start()
    try:
        with reserve_space(recorder.folder / RESERVE):
            recorder.train()
    except KeyboardInterrupt:
        recorder.write(status="cancelled")
        raise
    except Exception as error:
        cause = explain(error)
        recorder.write(status="failed", error=cause)
        raise MedsslError(cause) from error
    finally:
        recorder.over.set()
        heartbeat.join()
        recorder.clear_leftovers()


def _as_run_by(project: Project, run: runs.Run, worker: Worker) -> runs.Run:
    """Return the run on the worker's own device, and with the project's weights wherever its machine mounts them."""
    settings = run.settings | {"device": "cpu" if run.settings["device"] == "cpu" else worker.device}
    if settings["weights"] and not Path(settings["weights"]).exists():
        # A Windows path splits at either kind of slash.
        settings["weights"] = str(project.folder / "weights" / PureWindowsPath(settings["weights"]).name)
    return replace(run, settings=settings, worker=worker.id)


class _Recorder(Observer):
    """Keeps a run's row up to date, and stops the run once it is cancelled or has passed to another worker."""

    def __init__(self, project: Project, run: runs.Run, on_provisional: Callable[[Report], None]) -> None:
        self.project = project
        self.run = run
        self.on_provisional = on_provisional
        self.folder = project.folder / "runs" / str(run.id)
        self.started = time.perf_counter()
        self.over = threading.Event()
        self.state = _NOT_BEGUN
        self.published: list[str] = []

    def train(self) -> None:
        """Train on the run's snapshot, and publish the final result."""
        self.data = TrainingData.gather(self.project, self.run, self.measuring)
        self.state = _NOT_BEGUN
        self._publish(self.data.fit(self), provisional=False)

    def measuring(self, n_done: int, n_missing: int) -> None:
        """Keep the count of measured cases for the next heartbeat, or raise if the run has been taken away."""
        self._stop_if_over()
        self.state = _NOT_BEGUN | {"measuring": [n_done, n_missing]}

    def progress(self, stage: str, losses: NDArray, fraction: float) -> None:
        """Keep the loss curve for the next heartbeat, or raise if the run has been taken away."""
        self._stop_if_over()
        width = -(-len(losses) // CURVE_POINTS)
        means = losses[: len(losses) // width * width].reshape(-1, width).mean(axis=1, dtype=float)
        curve = {"steps_per_point": width, "losses": means.round(4).tolist()}
        # Replaced whole, because the heartbeat reads it from another thread.
        self.state = {"stage": stage, "fraction": fraction, "curves": self.state["curves"] | {stage: curve}}

    def provisional(self, fit: Fit) -> None:
        """Publish the result of the first stage."""
        self.on_provisional(self._publish(fit, provisional=True))

    def beat(self) -> None:
        """Write the progress until the run is over. Cancelling a DBOS job stops no running code, so this does."""
        while not self.over.wait(HEARTBEAT_S):
            # A beat that the database misses is made up for by the next.
            with suppress(MedsslError):
                if not self._write_once():
                    self.over.set()

    def write_or_stop(self, **values: Any) -> None:
        """Change the run's row, or raise if the run is no longer this process's."""
        if not self.write(**values):
            raise MedsslError("The run was cancelled.")

    def clear_leftovers(self) -> None:
        """Delete what a fault or a killed worker left half written, if the run has ended."""
        run = self.project.database.read(runs.get, self.run.id)
        for path in self.folder.glob("*") if run.status not in runs.ACTIVE else ():
            # A page may be reading this attempt's provisional result at this moment.
            if f"{run.id}/{path.name}" not in (run.result, *self.published):
                shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)

    def write(self, **values: Any) -> bool:
        """Change the run's row and return whether it is still held. Training is worth waiting out a restart for."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            with suppress(DatabaseUnavailableError):
                return self._write_once(**values)
            time.sleep(1)
        return self._write_once(**values)

    def _stop_if_over(self) -> None:
        if self.over.is_set():
            raise MedsslError("The run was cancelled.")

    def _write_once(self, **values: Any) -> bool:
        with self.project.database.writing() as connection:
            is_held = runs.update_if_held(connection, self.run.id, self.run.worker, progress=self.state, **values)
        if is_held and "result" in values:
            self.published.append(values["result"])
        return is_held

    def _publish(self, fit: Fit, *, provisional: bool) -> Report:
        folder = ResultFolder.create(self.project, self.run.id, "provisional" if provisional else "final")
        seconds = time.perf_counter() - self.started
        report = write_result(folder, self.data, fit, seconds=seconds, provisional=provisional)
        self.write_or_stop(status="running" if provisional else "finished", result=folder.name)
        return report
