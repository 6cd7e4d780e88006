"""Start a run, and watch it."""

import streamlit as st

from medssl.errors import MedsslError
from medssl.ui import figures
from medssl.ui.run_form import settings_form
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows import training

project = current_project()
run = training.latest_run(project)
was_active = bool(run and run.active)


@st.fragment(run_every=0.5 if was_active else None)
def progress() -> None:
    if not (run := training.latest_run(project)):
        st.caption("Progress and loss curves will appear here.")
        return
    if run.active != was_active:
        st.rerun()
    st.subheader(f"Run {run.id}", anchor=False)
    if run.active:
        stage = "Training with the correction" if run.result else "Learning from the labels"
        st.progress(run.progress.get("fraction", 0.0), "Waiting for the worker" if run.status == "queued" else stage)
        st.button("Cancel", on_click=training.cancel, args=(project, run.id))
        st.caption("You can go on reading, or close this tab. The run continues.")
    elif run.status == "finished":
        st.success("Finished.")
    elif run.status == "cancelled":
        st.info("Cancelled. Any earlier result still stands.")
    else:
        st.error(plain(run.error or training.ABANDONED))
    if run.result and (run.active or run.status == "finished"):
        st.page_link("pages/bias.py", label=f"See the {'provisional ' if run.active else ''}result →")
    if curves := run.progress.get("curves"):
        figures.show(figures.losses(curves), key="losses")


st.title("Train")
st.write("A run estimates how the labels are biased, and trains a model that corrects for it.")
choices, status = st.columns([2, 3], gap="large")
with status:
    progress()
with choices:
    try:
        training.check_ready(project)
    except MedsslError as error:
        st.info(plain(error))
        st.page_link("pages/read.py", label="Read cases →")
        st.stop()
    settings = settings_form(project)
    if st.button("Start training", type="primary", disabled=was_active):
        try:
            training.launch(project, settings())
            st.rerun()
        except MedsslError as error:
            st.error(plain(error))
