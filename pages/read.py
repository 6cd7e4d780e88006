"""Label or skip cases from the queue."""

import streamlit as st

from medssl.ui.session import current_project, current_reader
from medssl.ui.viewer import show_viewer, start_sitting
from medssl.workflows import reading

project, reader = current_project(), current_reader()


def bring_back_skips() -> None:
    start_sitting(project, reader, skips_after=reading.log_position(project))


@st.fragment
def reading_room() -> None:
    if show_viewer(project, reader).showing:
        return
    tally = reading.tally(project)
    if not tally.n_cases:
        st.info("This project has no cases yet. Add some with `medssl import`, then reload this page.")
        return
    st.success(
        f"The queue is empty, and every answer is saved. {tally.n_labelled:,} of {tally.n_cases:,} cases have a label."
    )
    if tally.n_skipped:
        st.button(f"Read the skipped cases again ({tally.n_skipped:,})", on_click=bring_back_skips)
    st.page_link("pages/train.py", label="Train on these labels →")


start_sitting(project, reader)
reading_room()
