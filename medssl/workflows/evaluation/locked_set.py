"""Evaluating on the locked test set. No figure is returned before the look is in the log."""

import secrets
from dataclasses import dataclass, replace

from medssl.errors import MedsslError
from medssl.report.evaluation.schema import EvaluationReport, LockedSetReport
from medssl.report.scores import columns_as_given
from medssl.store.locking import locks, looks
from medssl.store.project import Project
from medssl.wording import counted
from medssl.workflows.evaluation import evaluating, locking
from medssl.workflows.evaluation.lineup import EvaluationRequest
from medssl.workflows.evaluation.predictors import MODEL
from medssl.workflows.evaluation.study import NO_CLASS, StudyArrays
from medssl.workflows.runs import reporting


@dataclass(frozen=True)
class LockedStudy:
    """The locked cases, ready to be evaluated on.

    Attributes:
        no_model: Why the published run cannot be tested on them, if it cannot. `study` then has no result.
    """

    study: StudyArrays
    no_model: str = ""


def read_locked(project: Project) -> LockedStudy:
    """Return the test set, or refuse one that has no case or no outcome."""
    project.require("researcher")
    study = StudyArrays.read(project, locked=True)
    if not len(study.numbers):
        raise MedsslError("No case is locked. Lock some with `medssl lock`, or on the Evaluation page.")
    if (study.outcomes == NO_CLASS).all():
        raise MedsslError("No locked case has an outcome yet. Add theirs with `medssl import-outcomes`.")
    if not (result := study.result):
        return LockedStudy(study)
    run = result.run
    if n_seen := project.database.read(locks.count_known_from, set(result.own["numbers"].tolist())):
        cause = (
            f"Run {run.id} used the patients or images of {counted(n_seen, 'locked case')}, so they are no test of it. "
            "Train again, and publish the new run."
        )
    elif not run.settings["scores"] and reporting.scored_up_to(project, run) < study.numbers.max():
        cause = f"Run {run.id} has not scored the locked cases yet. A worker will do so shortly."
    elif run.settings["scores"] and not len(result.locked_scores["numbers"]):
        cause = (
            f"Run {run.id} took its scores from {columns_as_given(run.settings['scores'])}, and no locked case has "
            "those. Add theirs with `medssl import-columns`."
        )
    else:
        return LockedStudy(study)
    return LockedStudy(replace(study, result=None), cause)


def evaluate(
    project: Project, request: EvaluationRequest, locked: LockedStudy | None = None, *, operation: str = ""
) -> EvaluationReport:
    """Evaluate on the test set, and log that. A request that is refused shows no figure, and is no look.

    Args:
        operation: Names the look, so that one which is sent twice is logged once.
    """
    project.require("researcher")
    locked = locked or read_locked(project)
    study = locked.study
    names_model = request.score == MODEL and MODEL not in study.column_names
    if locked.no_model and (names_model or (request.score is None and request.reader is None)):
        raise MedsslError(locked.no_model)
    report = evaluating.evaluate(project, request, study)
    with project.database.writing() as connection:
        looks.add(
            connection,
            project.actor,
            operation or secrets.token_hex(16),
            "evaluation",
            run=report.run,
            subject=_subject(report),
            n_cases=report.n_cases,
        )
    found = locking.describe(project)
    report.test_set = LockedSetReport(
        n_evaluations=found.count_looks("evaluation"),
        n_exports=found.count_looks("export"),
        n_seen=found.n_seen,
        summary=" ".join(found.sentences()),
        no_model=locked.no_model,
    )
    return report


def _subject(report: EvaluationReport) -> str:
    judged = [f"{each.title} at {each.positive_when}" for each in report.predictors if not each.is_reference]
    subgroups = f", by {report.by}" if report.by else ""
    return f"{'; '.join(judged)}, for {' or '.join(report.positive)}{subgroups}"
