"""One case as each fold's networks see it, and where they look."""

from dataclasses import replace

import numpy as np

from medssl.jobs.client import Reply
from medssl.learning.folds import N_FOLDS
from medssl.learning.measurement.features import features_of
from medssl.learning.saliency import saliency
from medssl.learning.settings import RunSettings
from medssl.store import cases
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crop
from medssl.workflows.runs import reporting
from medssl.workflows.runs.inputs import side_inputs
from medssl.workflows.runs.models import Model


def explain_case(project: Project, run_id: int, case: int, k: int) -> Reply:
    """Return each fold's probabilities for a case, and the axial saliency map of class number `k`."""
    result = reporting.result_of(project, reporting.finished_run(project, run_id))
    model = Model.load(result.folder, "cpu")
    grid = model.grids([load_crop(project, case)])
    features = features_of(grid) if model.ensemble.spec.uses_features else None
    networks = model.ensemble.networks
    # A blend lists the folds of one stage, and then those of the next.
    folds = [replace(model.ensemble, networks=networks[fold::N_FOLDS]) for fold in range(N_FOLDS)]
    logits = np.concatenate([fold.logits(grid, features=features) for fold in folds])
    if model.fusion:
        settings = RunSettings.from_json(result.run.settings)
        side = side_inputs.of_cases(project, settings, [project.database.read(cases.get, case)])
        logits = model.fusion.by_fold(logits[:, None], side)[:, 0]
    by_fold = result.pool.among_real(model.calibration.probabilities(logits))
    heat = saliency(model.ensemble, grid[0], k, features)
    axial = heat.max(axis=0) if heat.ndim == 3 else heat
    return Reply({"by_fold": by_fold, "saliency": axial})
