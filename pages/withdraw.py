"""Find a patient, see what withdrawing them will do, and do it."""

import streamlit as st

from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows import withdrawal

project = current_project()
project.require("admin")
st.title("Withdraw a patient")
st.write(
    "This erases the patient's crops, scan links, kept columns and readers' notes, and takes their cases out of "
    "reading, training and exports. It cannot be undone. It does not reach backups, earlier exports or the scans."
)
with st.form("find", clear_on_submit=True, width=700):
    by = st.radio("Find them by", list(withdrawal.WAYS), format_func=withdrawal.WAYS.__getitem__, horizontal=True)
    identifier = st.text_input("Identifier", max_chars=200, autocomplete="off")
    asked = st.form_submit_button("Find")
if asked:
    st.session_state.pop("withdrawing", None)
    st.session_state.withdrawing = withdrawal.look_up(project, identifier, by).patient

if patient := st.session_state.get("withdrawing"):
    found = withdrawal.look_up(project, patient, "pseudonym")
    facts, action = st.container(), st.empty()
    if not found.withdrawn and action.button("Erase this patient for good", type="primary", key=f"erase_{patient}"):
        action.empty()
        with st.spinner("Erasing…"):
            found = withdrawal.withdraw(project, patient)
    with facts:
        if found.withdrawn:
            st.success("The patient is withdrawn.")
        st.markdown("\n".join(f"- {plain(fact)}" for fact in found.facts()))
