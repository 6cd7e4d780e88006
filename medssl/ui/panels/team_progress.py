"""The table of each reader's progress and pace."""

import streamlit as st

from medssl.store.project import Project
from medssl.workflows.reading.progress_table import progress_table


def show_team_progress(project: Project) -> None:
    """Draw a row for each reader, for a researcher."""
    table = progress_table(project)
    if table.rows:
        st.dataframe(table.rows, hide_index=True, placeholder="")
    st.caption(table.note)
