"""The Evaluation page's fields, which make a request."""

import streamlit as st

from medssl.errors import MedsslError
from medssl.report.phrases import capitalised
from medssl.workflows.evaluation.evaluating import MAX_GIVEN
from medssl.workflows.evaluation.lineup import EvaluationRequest, Lineup
from medssl.workflows.evaluation.predictors import Predictor
from medssl.workflows.evaluation.study import StudyArrays


def chosen_request(study: StudyArrays) -> EvaluationRequest:
    """Draw the fields, and return what they ask for."""
    what, threshold, disease, given = st.columns([4, 3, 3, 4])
    try:
        usual = Lineup(study)
    except MedsslError:
        usual = None
    positive = disease.multiselect(
        "Counts as disease",
        study.outcome_classes,
        placeholder=", ".join(usual.positive) if usual else "Choose the outcomes",
        key="evaluation_positive",
    )
    lineup = usual if usual and not positive else Lineup(study, positive)
    offered = lineup.offered()
    title = what.selectbox("Evaluate", offered, format_func=capitalised, key="evaluation_subject")
    request = offered[title]
    columns = given.multiselect(
        "Verification also depended on",
        study.column_names,
        max_selections=MAX_GIVEN,
        placeholder="No further column",
        help="The readers' answers, the diameter and the scores are always considered.",
        key="evaluation_given",
    )
    with threshold:
        cut = _threshold(lineup.judged(request)[0])
    return EvaluationRequest(
        score=request.score, reader=request.reader, threshold=cut, positive=positive, given=columns
    )


def _threshold(predictor: Predictor) -> str | None:
    """Return the threshold as text, or None while it is the default. Each predictor keeps its own."""
    key = f"evaluation_threshold_{predictor.title}"
    usual = predictor.stated_threshold
    if predictor.ranking:
        classes = predictor.ranking.thresholds
        chosen = st.selectbox("Positive from", classes, classes.index(str(usual)), key=f"{key}_{classes}_{usual}")
        return None if chosen == usual else chosen
    # Text, since a number field keeps its old value without a word when it is given a wrong one.
    placeholder = predictor.positive_when.removesuffix(" or above")
    return st.text_input("Positive from", placeholder=placeholder, max_chars=30, key=key).strip() or None
