"""Withdraw a patient, or remove one case."""

import streamlit as st

from medssl.ui.panels import erasing_forms
from medssl.ui.session import current_project

project = current_project()
project.require("admin")
st.title("Withdraw")
notice = st.container()
patient, case = st.columns(2, gap="large")
with patient:
    erasing_forms.withdrawal_form(project)
with case:
    erasing_forms.removal_form(project)
# Last, so that it tells of what the forms have just done.
with notice:
    erasing_forms.unfinished_notice(project)
