"""What a run learns from: its snapshot, the log behind it, and the images."""

from dataclasses import dataclass

from numpy.typing import NDArray

from medssl.imaging.grid import network_grids
from medssl.learning.crossfit import Fit, Observer, cross_fit
from medssl.learning.settings import RunSettings
from medssl.store.project import Project
from medssl.store.runs import Run
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.runs.metadata import covariates_of
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline


@dataclass(frozen=True)
class TrainingData:
    """All that a run learns from. `grids` are the images as the network sees them."""

    run: Run
    snapshot: Snapshot
    timeline: Timeline
    grids: NDArray
    hounsfield: bool

    @classmethod
    def gather(cls, project: Project, run: Run) -> "TrainingData":
        """Read a run's snapshot and its images."""
        with project.database.reading() as connection:
            snapshot = Snapshot.take(connection, project.classes, run.last_case, run.last_event)
            timeline = Timeline.read(connection, project, snapshot, run.last_event)
        grids = network_grids(load_crops(project, snapshot.cases), len(snapshot.cases))
        return cls(run, snapshot, timeline, grids, next(load_crops(project, snapshot.cases[:1])).hounsfield)

    def fit(self, observer: Observer) -> Fit:
        """Train the folds' networks with the run's settings."""
        settings = RunSettings.from_json(self.run.settings)
        return cross_fit(
            self.grids,
            self.snapshot.pool,
            settings,
            classes=self.snapshot.classes,
            hounsfield=self.hounsfield,
            metadata=covariates_of(self.snapshot, settings.chosen_by),
            design=self.timeline.design,
            observer=observer,
        )
