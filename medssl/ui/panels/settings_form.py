"""The Team page's one setting. Those of the study are on the Study page."""

import streamlit as st

from medssl.store.project import Project
from medssl.store.settings import MAX_SIGN_IN_HOURS
from medssl.ui.study.study_fields import LABELS
from medssl.ui.text import showing_errors
from medssl.workflows.admin import study


def settings_form(project: Project) -> None:
    """Draw how long a sign-in lasts, and save it."""
    with st.form("settings", width=560):
        # With limits of its own, the field would silently put the old value in place of one outside them.
        hours = st.number_input(
            f"{LABELS['sign_in_hours']} (at most {MAX_SIGN_IN_HOURS})",
            value=project.settings.sign_in_hours,
            step=1.0,
            format="%g",
            key="sign_in_hours",
        )
        if st.form_submit_button("Save", type="primary"):
            with showing_errors():
                study.change_settings(project, sign_in_hours=hours)
                st.success("Saved.")
    st.page_link("pages/study.py", label="The settings of the study and its readers are on the Study page")
    st.caption("The public address, single sign-on, database and import folders are set in `medssl.toml`.")
