"""An evaluation, from what a user asks for to its report. Nothing is saved, so it is of the project as it is now."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.report.evaluation.schema import EvaluationReport, SubgroupAccuracy
from medssl.report.sentences import out_of_date
from medssl.stats.verification.cohort import Cohort
from medssl.store.project import Project
from medssl.wording import counted
from medssl.workflows.cases import subgroups
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.evaluation.findings import Assessor
from medssl.workflows.evaluation.lineup import EvaluationRequest, Lineup
from medssl.workflows.evaluation.predictors import DIAMETER_COLUMN, Predictor
from medssl.workflows.evaluation.study import StudyArrays

MAX_GIVEN = 20


def read_study(project: Project) -> StudyArrays:
    """Return what an evaluation needs of a project, from which a page can also take what to offer."""
    project.require("researcher")
    return StudyArrays.read(project)


def evaluate(project: Project, request: EvaluationRequest, study: StudyArrays | None = None) -> EvaluationReport:
    """Evaluate against the outcomes, on `study` if the project has been read already."""
    project.require("researcher")
    study = study or read_study(project)
    if study.n_locked and not study.outcome_classes:
        raise MedsslError("No case outside the locked test set has an outcome. To evaluate on that, add --test-set.")
    lineup = Lineup(study, request.positive)
    judged = lineup.judged(request)
    primary = judged[0]
    references = lineup.references(judged)
    y = lineup.y
    scores = {each.title: each for each in (*lineup.at_hand, *references, *judged)}
    usable = {title: each.score for title, each in scores.items() if not lineup.follows_verification(each.values)}
    stated = _given(lineup, request.given)
    given = {title: values for title, values in stated.items() if title not in usable}
    always = {primary.title, *(each.title for each in lineup.team[:1]), *stated}

    def assessor(covariates: Mapping[str, NDArray]) -> Assessor:
        cohort = Cohort.of(y, study.patients, scores=usable, covariates=covariates, select=True, always=always)
        return Assessor(cohort, y, study.patients)

    def by_subgroup(by: str) -> list[SubgroupAccuracy]:
        division = subgroups.subgroups(by, study.metadata, study.diameters_mm, study.patients)
        if by in (subgroups.SIZE, MEAN_DIAMETER) and by not in study.column_names:
            with_unit = tuple(re.sub(r"(\d+)(\D*)$", r"\1 mm\2", name) for name in division.names)
            division = replace(division, names=with_unit)
        # A cohort of their own, so that the choice of subgroups leaves the other figures as they are.
        return assessor({**given, "subgroup": np.array(division.names)[division.codes]}).subgroups(division, judged)

    main = assessor(given)
    whole = main.whole_study()
    pairs = _pairs(judged, references) if "comparisons" in request.parts else []
    has_curves = "curves" in request.parts
    return EvaluationReport(
        positive=list(lineup.positive),
        negative=[name for name in study.outcome_classes if name not in lineup.positive],
        synthetic=study.is_synthetic,
        n_cases=len(y),
        n_locked_left_out=0 if study.is_locked else study.n_locked,
        n_patients=int(np.count_nonzero(np.bincount(study.patients))),
        n_verified=whole.n_verified,
        n_diseased=whole.n_diseased,
        naive_prevalence=whole.naive.prevalence,
        corrected_prevalence=whole.corrected.prevalence,
        run=study.result.report.run if study.result and lineup.model else None,
        out_of_date=_out_of_date(study) if lineup.model else "",
        covariates=list(main.cohort.used),
        covariates_dropped=[title for title in (*usable, *given) if title not in main.cohort.used],
        predictors=[
            *(main.accuracy(each, is_reference=False) for each in judged),
            *(main.accuracy(each, is_reference=True) for each in references),
        ],
        curves={"naive": main.curves(primary, naive=True), "corrected": main.curves(primary, naive=False)}
        if has_curves
        else {},
        odds_ratios=main.odds_ratios(primary) if "odds_ratios" in request.parts else [],
        comparisons=[main.pair(*pair) for pair in pairs],
        diameter_note=_diameter_note(study, has_column=any(each.name == DIAMETER_COLUMN for each in lineup.diameters)),
        by=request.by,
        subgroups=by_subgroup(request.by) if request.by else [],
    )


def _pairs(judged: Sequence[Predictor], references: Sequence[Predictor]) -> list[tuple[Predictor, Predictor]]:
    """Pair everything with the diameters, and the primary predictor with the rest, but no reader with the consensus."""
    primary, *others = judged
    diameters = [each for each in references if each.kind == "diameter"]
    rest = [each for each in (*references, *others) if each.kind != "diameter"]
    pairs = [(primary, each) for each in (*diameters, *rest) if {primary.kind, each.kind} != {"reader", "consensus"}]
    return pairs + [(each, diameter) for each in others for diameter in diameters]


def _given(lineup: Lineup, names: Sequence[str]) -> dict[str, NDArray]:
    if len(names) > MAX_GIVEN:
        raise MedsslError(f"At most {MAX_GIVEN} columns can be given, not {len(names)}.")
    found = {}
    for name in names:
        values = lineup.study.column(name)
        if lineup.follows_verification(values):
            raise MedsslError(
                f"Verification cannot have depended on '{name}': hardly any unverified case has a value of it. "
                "Give only what was known before a case was verified."
            )
        found[f"column {name}"] = values
    return found


def _out_of_date(study: StudyArrays) -> str:
    # The answers and the outcomes are read afresh. Only the model's scores can be old.
    changes = out_of_date(study.result.report) if study.result else ""
    return changes.replace("This result", "The model", 1)


def _diameter_note(study: StudyArrays, *, has_column: bool) -> str:
    if study.diameters_mm is None:
        missing = (
            "There is no diameter to compare with, since the images are not CT. "
            f"Add a column {DIAMETER_COLUMN} with `medssl import-columns`."
        )
        return "" if has_column else missing
    if not (n_missing := int(np.isnan(study.diameters_mm).sum())):
        return ""
    remedy = "The app measures cases while it runs, and so does `medssl export --measurements FILE`."
    if n_missing == len(study.numbers):
        return f"No case has been measured yet, so there is no measured diameter to compare with. {remedy}"
    return f"The measured diameter leaves out {counted(n_missing, 'case')} with no measurement yet. {remedy}"
