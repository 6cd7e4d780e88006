"""Scoring the cases that were imported after a run, with that run's model."""

import numpy as np

from medssl.stats.calibration import fit_shared_phi
from medssl.stats.pool import UNLABELLED
from medssl.store import cases
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.runs import reporting
from medssl.workflows.runs.models import CASES_AT_A_TIME, Model


def score_new_cases(project: Project, run_id: int) -> None:
    """Add to a finished run's result the probabilities of the cases that it has yet to score."""
    result = reporting.result_of(project, reporting.finished_run(project, run_id))
    folder = result.folder
    own = result.own
    done = reporting.scored_up_to(project, result.run)
    with project.database.reading() as connection:
        last_case = cases.last_number(connection)
        new = cases.in_use(connection, after=done)
    if done == last_case:
        return
    model = Model.load(folder)
    batches = (new[start : start + CASES_AT_A_TIME] for start in range(0, len(new), CASES_AT_A_TIME))
    parts = [model.score(list(load_crops(project, batch))) for batch in batches]
    logits = np.concatenate([own["logits"][:0], *(part.logits for part in parts)])
    pool = result.pool
    corrected = model.calibration.probabilities(logits)
    scored = {
        "numbers": np.array([case.id for case in new], own["numbers"].dtype),
        "labels": np.full(len(new), UNLABELLED),
        "corrected": pool.among_real(corrected),
        "uncorrected": pool.among_real(fit_shared_phi(own["logits"], pool).calibration.probabilities(logits)),
        # Nobody has passed these over yet, so having no label says nothing about them.
        "if_unlabelled": corrected,
        "excluded": corrected[:, len(result.report.classes) :],
        "extrapolated": np.concatenate([np.zeros(0, bool), *(part.extrapolated for part in parts)]),
    }
    if folder.has_arrays(reporting.LATER):
        earlier = folder.read_arrays(reporting.LATER, reporting.PER_CASE)[0]
        # Another worker may have got further meanwhile.
        rows = earlier["numbers"] <= done
        scored = {name: np.concatenate([earlier[name][rows], values]) for name, values in scored.items()}
    if reporting.scored_up_to(project, result.run) < last_case:
        folder.write_arrays(reporting.LATER, scored, {"last_case": str(last_case)})
