"""Answer cases from the queue, in random order."""

import streamlit as st

from medssl.ui.session import current_project, current_reader
from medssl.ui.viewer.reading_panels import offer_skips_again, show_queue
from medssl.workflows.reading import progress


def when_empty(tally: progress.Tally) -> None:
    """Say why the queue has no case, and what the reader can do instead."""
    if not tally.n_cases:
        st.info("This project has no cases yet. A researcher can add some on the Import page.")
        return
    st.success(f"The queue is empty. {tally.n_labelled:,} of {tally.n_cases:,} have a label.")
    left = progress.awaiting(current_project(), current_reader())
    if n_open := len(left.open_elsewhere):
        st.caption(f"Open in other tabs or with other readers: {n_open:,}. Reload to get any that they leave.")
    if left.free:
        offer_skips_again("queue", f"Read the skipped cases again ({len(left.free):,})")
    is_researcher = current_project().actor.may_act_as("researcher")
    if tally.n_disputed and is_researcher:
        st.page_link("pages/agreement.py", label=f"Adjudicate the disputed cases ({tally.n_disputed:,}) →")
    st.page_link("pages/history.py", label="Review your answers →")
    if is_researcher:
        st.page_link("pages/train.py", label="Train on these labels →")


show_queue("queue", when_empty)
