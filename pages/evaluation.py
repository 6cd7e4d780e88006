"""The accuracy of the model, the readers and any column of scores against the outcomes."""

from dataclasses import replace

import streamlit as st

from medssl.errors import MedsslError
from medssl.report.evaluation import sentences
from medssl.ui.downloads import offer_download
from medssl.ui.evaluation.choices import chosen_request
from medssl.ui.evaluation.lock_panel import lock_panel
from medssl.ui.evaluation.locked_view import show_locked_evaluation
from medssl.ui.evaluation.tabs import SUBGROUPS, TABS, show_summary
from medssl.ui.panels.results import follow_training, show_next_step
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.evaluation import evaluating

project = current_project()
st.title("Evaluation")
study = evaluating.read_study(project)
lock_panel(project)
if study.n_locked and st.toggle("Evaluate on the locked test set", key="evaluation_locked"):
    show_locked_evaluation(project)
    st.stop()
if not study.outcome_classes:
    st.write(
        "This page judges the model, each reader and any column of scores against the diagnoses. It corrects for "
        "verification bias: mostly the suspicious cases get a diagnosis."
    )
    if not (len(study.numbers) or study.n_locked):
        show_next_step(project, None)
        st.stop()
    which = "unlocked case" if study.n_locked else "case"
    st.info(f"No {which} has an outcome yet. Add the diagnoses from histology or follow-up.")
    st.page_link("pages/import.py", label="Import outcomes →")
    st.stop()

follow_training(project)
summary = st.container()
try:
    request = chosen_request(study)
except MedsslError as lacking:
    st.info(plain(lacking))
    st.page_link("pages/import.py", label="Import outcomes or columns →")
    st.stop()
tabs = st.tabs(list(TABS), key="evaluation_tab", on_change="rerun")
name, tab = next((name, tab) for name, tab in zip(TABS, tabs, strict=True) if tab.open)
if name == SUBGROUPS and (divisions := study.divisions):
    request = replace(
        request, by=tab.selectbox("Divide by", divisions, key="evaluation_by", persist_state="page", width=320)
    )
report = evaluating.evaluate(project, replace(request, parts=TABS[name].parts), study)

with summary:
    show_summary(report)
with tab:
    TABS[name].show(report)
st.caption(plain(sentences.assumption(report)))
offer_download(
    "evaluation.json",
    "evaluation.json",
    lambda: evaluating.evaluate(project, request, study).model_dump_json(indent=2).encode(),
)
