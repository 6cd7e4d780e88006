"""What a run learns from: its snapshot, the log behind it, and the images."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from medssl.imaging.grid import network_grids
from medssl.learning.crossfit import Fit, Observer, cross_fit
from medssl.learning.measurement.features import N_FEATURES, Measured
from medssl.learning.score_fit import fit_scores
from medssl.learning.settings import RunSettings
from medssl.learning.tabular.inputs import SideInputs
from medssl.report.paper.schema import Characteristics
from medssl.store import measurements
from medssl.store.project import Project
from medssl.store.runs import Run
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.cases.measuring import OnProgress, measure_missing
from medssl.workflows.runs import targets
from medssl.workflows.runs.inputs import score_columns, side_inputs
from medssl.workflows.runs.inputs.metadata import covariates_of
from medssl.workflows.runs.provenance.census import Census
from medssl.workflows.runs.provenance.characteristics import characteristics_of
from medssl.workflows.runs.provenance.digest import data_digest
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline
from medssl.workflows.runs.verifying import Verifying


@dataclass(frozen=True)
class TrainingData:
    """All that a run learns from. `grids` are the images as the network sees them. Only CT is `measured`."""

    run: Run
    snapshot: Snapshot
    target: targets.Target
    timeline: Timeline | Verifying
    grids: NDArray
    measured: Measured | None
    side: SideInputs
    census: Census

    @classmethod
    def gather(cls, project: Project, run: Run, on_measuring: OnProgress = lambda *_: None) -> "TrainingData":
        """Read a run's snapshot, its images and their measurements. Cases that have none are measured now."""
        with project.database.reading() as connection:
            target = targets.frozen(connection, project, run.position, run.settings["target"])
            snapshot = Snapshot.take(connection, target.merge(run.settings["merge"]), run.position)
            timeline = (
                Verifying.read(connection, project, snapshot)
                if run.target == "outcomes"
                else Timeline.read(connection, project, snapshot, run.last_event)
            )
            census = Census.take(connection, run.position)
        settings = RunSettings.from_json(run.settings)
        side = side_inputs.for_training(project, settings, snapshot)
        grids = network_grids(load_crops(project, snapshot.cases), len(snapshot.cases))
        is_ct = next(load_crops(project, snapshot.cases[:1])).hounsfield
        measured = _measured(project, snapshot, grids, on_measuring, settings.device) if is_ct else None
        return cls(run, snapshot, target, timeline, grids, measured, side, census)

    @cached_property
    def digest(self) -> str:
        """Return the digest of all of it."""
        return data_digest(self.snapshot, self.timeline.design, self.side.embeddings, self.run.settings["weights"])

    @cached_property
    def characteristics(self) -> Characteristics:
        """Return the table of the labelled against the unlabelled cases."""
        metadata = [case.kept for case in self.snapshot.cases]
        return characteristics_of(self.snapshot.pool, metadata, self.measured.diameters_mm if self.measured else None)

    def fit(self, observer: Observer) -> Fit:
        """Train the folds' networks with the run's settings, or take the scores that those name."""
        settings = RunSettings.from_json(self.run.settings)
        metadata = covariates_of(self.snapshot, settings.chosen_by, leave_out=settings.scores)
        if settings.scores:
            return fit_scores(
                score_columns.logits_of(self.snapshot, settings.scores),
                self.grids,
                self.snapshot.pool,
                settings,
                classes=self.snapshot.classes,
                measured=self.measured,
                metadata=metadata,
                design=self.timeline.design,
            )
        return cross_fit(
            self.grids,
            self.snapshot.pool,
            settings,
            classes=self.snapshot.classes,
            hounsfield=self.measured is not None,
            measured=self.measured,
            metadata=metadata,
            side=self.side,
            design=self.timeline.design,
            observer=observer,
        )


def _measured(project: Project, snapshot: Snapshot, grids: NDArray, on_measuring: OnProgress, device: str) -> Measured:
    new = measure_missing(project, snapshot.cases, on_measuring, device)
    known = {each.case: each for each in (*new, *project.database.read(measurements.without_masks))}
    features = np.empty((len(grids), N_FEATURES), np.float32)
    diameters_mm = np.empty(len(grids))
    for row, case in enumerate(snapshot.cases):
        if stored := known.get(case.id):
            features[row] = stored.features
            diameters_mm[row] = stored.figures[MEAN_DIAMETER]
    # A case whose crop could not be measured still takes part, as a new case would: by its grid alone.
    if (failed := ~np.isin(snapshot.numbers, list(known))).any():
        by_grid = Measured.of(grids[failed])
        features[failed] = by_grid.features
        diameters_mm[failed] = by_grid.diameters_mm
    return Measured(features, diameters_mm)
