"""Answer cases from the queue, in random order."""

import streamlit as st

from medssl.ui.session import current_project
from medssl.ui.text import show_list
from medssl.ui.viewer.reading_panels import offer_skips_again, pick, show_queue
from medssl.workflows.reading import progress
from medssl.workflows.reading.empty_queue import why_empty


def when_empty(tally: progress.Tally) -> None:
    """Say why the queue has no case, and what the reader can do instead."""
    project = current_project()
    empty = why_empty(project)
    (st.success if empty.is_done else st.info)(empty.headline)
    show_list(empty.details)
    if empty.n_new or empty.n_held:
        st.button("Look for a case", on_click=pick, args=("queue",))
    if empty.n_skipped:
        offer_skips_again("queue", f"Read the skipped cases again ({empty.n_skipped:,})")
    if empty.n_answered:
        st.page_link("pages/history.py", label="Review your answers →")
    if not project.actor.may_act_as("researcher"):
        return
    if n_disputed := tally.n_disputed - progress.count_disputes_waiting(project):
        st.page_link("pages/agreement.py", label=f"Adjudicate the disputed cases ({n_disputed:,}) →")
    if tally.n_labelled:
        st.page_link("pages/train.py", label="Train on these labels →")


show_queue("queue", when_empty)
