"""The Withdraw page's forms. Each finds what it would erase, and lists that before it asks."""

import streamlit as st

from medssl.store.project import Project
from medssl.ui.text import show_list, showing_errors
from medssl.workflows.admin import withdrawal
from medssl.workflows.cases import removal


def withdrawal_form(project: Project) -> None:
    """Find a patient, and offer to erase them."""
    st.subheader("Withdraw a patient", anchor=False)
    st.write(
        "This erases the patient's crops, whole scans, uploads, metadata, notes and forms from the project, and takes "
        "their cases out of reading, training and exports. It cannot be undone. It does not reach backups, earlier "
        "exports or the original files outside the project."
    )
    with st.form("find", clear_on_submit=True):
        ways = withdrawal.WAYS
        by = st.radio("Find them by", list(ways), format_func=ways.__getitem__, horizontal=True, key="withdraw_by")
        identifier = st.text_input("Identifier", max_chars=200, autocomplete="off", key="withdraw_identifier")
        asked = st.form_submit_button("Find")
    with showing_errors():
        if asked:
            st.session_state.pop("withdrawing", None)
            st.session_state.withdrawing = withdrawal.look_up(project, identifier, by).patient
        if patient := st.session_state.get("withdrawing"):
            _offer_withdrawal(project, patient)


def _offer_withdrawal(project: Project, patient: str) -> None:
    key = f"erase_{patient}"
    erased = None
    if _was_clicked(key):
        with st.spinner("Erasing…"):
            erased = withdrawal.withdraw(project, patient)
    found = erased or withdrawal.look_up(project, patient, "pseudonym")
    if found.erased:
        st.success("The patient is withdrawn.")
    show_list(found.facts())
    if not found.withdrawn:
        st.button("Erase this patient for good", type="primary", key=key)


def removal_form(project: Project) -> None:
    """Find a case, and offer to erase it."""
    st.subheader("Remove one case", anchor=False)
    st.write(
        "For a case that should not be here, such as a nodule that was marked twice. It is erased in the same way, "
        "but its patient's other cases stay, and the nodule can be marked again, or imported under a new id."
    )
    with st.form("look_up_case", clear_on_submit=True):
        case_id = st.text_input("Case to remove", max_chars=200, autocomplete="off", placeholder="Its id", key="remove")
        asked = st.form_submit_button("Look up")
    with showing_errors():
        if asked:
            st.session_state.pop("removing", None)
            st.session_state.removing = removal.look_up(project, case_id)
        if found := st.session_state.get("removing"):
            _offer_removal(project, found)


def _offer_removal(project: Project, found: removal.Removal) -> None:
    key = f"remove_{found.number}"
    if _was_clicked(key):
        with st.spinner("Erasing…"):
            removal.remove(project, found.number)
    state = removal.state_of(project, found.number)
    if state == "erased":
        st.success("The case is removed.")
    show_list(found.facts())
    if state == "in use":
        st.button("Remove this case for good", type="primary", key=key)


def _was_clicked(key: str) -> bool:
    """Ask without drawing the button. A second click's rerun then also erases, and so ends when the erasing has."""
    return bool(st.session_state.get(key))


def unfinished_notice(project: Project) -> None:
    """Say so for as long as any withdrawn or removed case is still on the disk."""
    if n_cases := withdrawal.count_unerased(project):
        st.warning(f"Cases that are out of use, but not yet erased from the disk: {n_cases:,}.")
        with showing_errors():
            if st.button("Finish erasing", type="primary"):
                with st.spinner("Erasing…"):
                    withdrawal.finish(project)
                st.rerun()
