"""Executes one run: from its snapshot to its published results, with progress on record as it goes."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.grid import network_grids
from medssl.learning.crossfit import Fit, Observer, cross_fit
from medssl.learning.settings import RunSettings
from medssl.store import runs
from medssl.store.project import Project
from medssl.store.results import ResultFolder
from medssl.workflows.crops import load_crops
from medssl.workflows.publishing import write_result
from medssl.workflows.report import Report
from medssl.workflows.snapshot import Snapshot

HEARTBEAT_S = 0.4
CURVE_POINTS = 200

logger = logging.getLogger(__name__)


def execute(project: Project, run_id: int, on_provisional: Callable[[Report], None] = lambda _: None) -> None:
    """Raises `MedsslError` if the run fails or is cancelled. Earlier results stay as they were."""
    with project.database.reading() as connection:
        run = runs.get(connection, run_id)
    record = _Record(project, run, on_provisional)
    record.update(status="running")
    heart = threading.Thread(target=record.beat, daemon=True)
    heart.start()
    try:
        record.train()
    except KeyboardInterrupt:
        record.end("cancelled")
        raise
    except Exception as error:
        cause = _explain(error)
        record.end("failed", error=cause)
        raise MedsslError(cause) from error
    finally:
        record.over.set()
        heart.join()


def _explain(error: Exception) -> str:
    if isinstance(error, MedsslError):
        return str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return "The run ran out of memory. Choose a smaller network, or the CPU."
    if isinstance(error, OSError):
        return f"The run could not read or write the project's files: {error.strerror}."
    logger.error("A run failed", exc_info=error)
    return f"The run failed unexpectedly ({type(error).__name__}). The terminal has the details."


class _Record(Observer):
    """Keeps a run's row up to date, and stops the run once that row says that it was cancelled."""

    def __init__(self, project: Project, run: runs.Run, on_provisional: Callable[[Report], None]) -> None:
        self.project, self.run, self.on_provisional = project, run, on_provisional
        self.started = time.perf_counter()
        self.over = threading.Event()
        self.state: dict[str, Any] = {"stage": None, "fraction": 0.0, "curves": {}}

    def train(self) -> None:
        project, run = self.project, self.run
        with project.database.reading() as connection:
            self.snapshot = Snapshot.take(connection, project.classes, run.last_case, run.last_event)
        cases = self.snapshot.cases
        fit = cross_fit(
            network_grids(load_crops(project, cases), len(cases)),
            self.snapshot.pool,
            RunSettings.from_json(run.settings),
            classes=self.snapshot.classes,
            hounsfield=next(load_crops(project, cases[:1])).hounsfield,
            metadata=self.snapshot.metadata(),
            observer=self,
        )
        self._publish(fit, provisional=False)

    def progress(self, stage: str, losses: NDArray, fraction: float) -> None:
        if self.over.is_set():
            raise MedsslError("The run was cancelled.")
        width = -(-len(losses) // CURVE_POINTS)
        means = losses[: len(losses) // width * width].reshape(-1, width).mean(axis=1, dtype=float)
        curve = {"steps_per_point": width, "losses": means.round(4).tolist()}
        # Replaced whole, because the heartbeat reads it from another thread.
        self.state = {"stage": stage, "fraction": fraction, "curves": self.state["curves"] | {stage: curve}}

    def provisional(self, fit: Fit) -> None:
        self.on_provisional(self._publish(fit, provisional=True))

    def beat(self) -> None:
        while not self.over.wait(HEARTBEAT_S):
            try:
                if not self._try_update():
                    self.over.set()
            except MedsslError:
                logger.warning("The database was too busy to take a run's progress.")

    def update(self, **values: Any) -> None:
        if not self._try_update(**values):
            raise MedsslError("The run was cancelled.")

    def end(self, status: runs.Status, error: str | None = None) -> None:
        self._try_update(status=status, error=error)

    def _try_update(self, **values: Any) -> bool:
        with self.project.database.writing() as connection:
            return runs.update_if_active(connection, self.run.id, progress=self.state, **values)

    def _publish(self, fit: Fit, *, provisional: bool) -> Report:
        folder = ResultFolder.create(self.project, self.run.id, "provisional" if provisional else "final")
        seconds = time.perf_counter() - self.started
        report = write_result(folder, self.run, self.snapshot, fit, seconds=seconds, provisional=provisional)
        self.update(status="running" if provisional else "finished", result=folder.name)
        return report
