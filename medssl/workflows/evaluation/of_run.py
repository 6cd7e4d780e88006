"""The evaluation in a run's report: its own model, on those of its cases that are still open to any look."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.report.evaluation.schema import EvaluationReport
from medssl.report.evaluation.sentences import disease
from medssl.report.paper.flow import IndexResults, ResultArm
from medssl.store import outcomes
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.workflows.evaluation.evaluating import evaluate, read_study
from medssl.workflows.evaluation.lineup import EvaluationRequest, Lineup
from medssl.workflows.evaluation.study import NO_CLASS, StudyArrays
from medssl.workflows.runs.reporting import Published
from medssl.workflows.runs.verifying import source_names


@dataclass(frozen=True)
class RunEvaluation:
    """An evaluation with its counts for the flow of cases, or else why the outcomes allow none.

    With no outcomes, it holds nothing.
    """

    report: EvaluationReport | None = None
    results: IndexResults | None = None
    refusal: str = ""


def evaluate_run(project: Project, result: Published) -> RunEvaluation:
    """Evaluate a run at the default thresholds: against the outcomes that it learnt from, or else against today's."""
    project.require("researcher")
    last = result.run.last_outcome if result.report.on_outcomes else None
    with project.database.reading() as connection:
        known = outcomes.current(connection, last)
        classes = outcomes.classes(connection, project.classes, last, with_locked=False)
        locked = locks.numbers(connection)
    if not known:
        return RunEvaluation()
    study = _as_run(read_study(project), result, locked)
    verified = [known.get(number) for number in study.numbers.tolist()]
    if not any(verified):
        return RunEvaluation(refusal="None of this run's cases has an outcome.")
    codes = np.array([classes.index(each.outcome) if each else NO_CLASS for each in verified])
    study = replace(study, outcome_classes=classes, outcomes=codes)
    request = EvaluationRequest()
    try:
        report = evaluate(project, request, study)
    except MedsslError as error:
        return RunEvaluation(refusal=str(error))
    lineup = Lineup(study)
    test = lineup.judged(request)[0].score
    sources = source_names([each.source if each else None for each in verified], study.patients)

    def arm(members: NDArray) -> ResultArm:
        named = dict(Counter(sources[members & (lineup.y >= 0)]).most_common())
        return ResultArm(int(members.sum()), named, int((lineup.y[members] == 1).sum()))

    # A run on reads leaves a few excluded cases out of its pool.
    n_set_aside = result.report.n_cases - len(result.own["numbers"])
    results = IndexResults(
        title=report.primary.title,
        positive_when=report.primary.positive_when,
        disease=disease(report),
        positive=arm(test.values >= test.threshold),
        negative=arm(test.values < test.threshold),
        n_unscored=int(np.isnan(test.values).sum()) + n_set_aside,
    )
    return RunEvaluation(report, results)


def _as_run(study: StudyArrays, result: Published, locked: Sequence[int]) -> StudyArrays:
    """Return the study with only those of a run's cases that have not been locked since, and with its model."""
    rows = np.flatnonzero(np.isin(study.numbers, np.setdiff1d(result.own["numbers"], locked)))
    return replace(
        study,
        numbers=study.numbers[rows],
        patients=np.unique(study.patients[rows], return_inverse=True)[1],
        metadata=[study.metadata[row] for row in rows.tolist()],
        outcomes=study.outcomes[rows],
        answers={name: own[rows] for name, own in study.answers.items() if (own[rows] != NO_CLASS).any()},
        consensus=study.consensus[rows],
        diameters_mm=None if study.diameters_mm is None else study.diameters_mm[rows],
        result=result,
    )
