"""Scroll through a whole scan and click its nodules."""

import streamlit as st

from medssl.ui.panels.saved_scans import show_saved_scans
from medssl.ui.session import current_project
from medssl.ui.viewer.scan_marker import draw_marker, show_problems, start_marking
from medssl.workflows.reading import marking


@st.fragment
def marker() -> None:
    """Show the open scan, or say why there is none. A message from it reruns nothing else."""
    project = current_project()
    if not draw_marker():
        if n_waiting := marking.count_waiting(project):
            st.info(
                f"Scans that you skipped, or that others have open: {n_waiting:,}. Reload to get any that are free."
            )
        else:
            st.info("No scan is waiting to be marked. A researcher adds whole scans on the Import page.")
        st.page_link("pages/read.py", label="Read cases →")
        # The last scan's marks are cut after its page was drawn.
        st.fragment(show_problems, run_every=2)()
    else:
        show_problems()


start_marking()
if st.button("Saved scans", help="Reopen a scan whose marks were saved, or remove one of its cases."):
    show_saved_scans()
marker()
