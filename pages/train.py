"""Start a run, and watch it and the workers."""

from dataclasses import replace

import streamlit as st

from medssl.errors import MedsslError
from medssl.ui.panels import run_status
from medssl.ui.panels.merge_field import merge_field
from medssl.ui.panels.run_form import run_form, target_field
from medssl.ui.session import current_project
from medssl.ui.text import plain, showing_errors
from medssl.workflows.analysis.next_steps import next_step
from medssl.workflows.runs import retraining, targets, training

project = current_project()
was_busy = bool(training.workload(project).runs)


@st.fragment(run_every=0.5 if was_busy else 2)
def watch() -> None:
    """Keep the workers and runs up to date, and redraw the whole page when work starts or ends."""
    workload = training.workload(project)
    if bool(workload.runs) != was_busy:
        st.rerun()
    run_status.show_workers(workload)
    run_status.show_runs(project, workload)


st.title("Train")
st.write("A run estimates how the labels are biased, and trains a model that corrects for it.")
choices, status = st.columns([2, 3], gap="large")
with status:
    watch()
with choices:
    usual = retraining.reused_settings(project)
    asked = target_field(project, usual.target)
    target = targets.target_for(project, asked)
    try:
        merge = merge_field(project, target, usual.merge if target.name == retraining.next_target(project) else {})
    except MedsslError as error:
        st.error(plain(error))
        st.stop()
    try:
        training.check_ready(project, merge.groups, asked)
    except MedsslError as error:
        st.info(plain(error))
        if target.name == "outcomes":
            st.page_link("pages/import.py", label="Import outcomes →")
        elif (step := next_step(project, None)).page != "train":
            st.page_link(f"pages/{step.page}.py", label=f"{step.action} →")
        st.stop()
    settings = run_form(project, target, merge)
    if st.button("Start training", type="primary"):
        with showing_errors():
            training.launch(project, replace(settings(), target=asked))
            st.rerun()
    if was_busy:
        st.caption("Another run goes to a free worker, or waits for one.")
