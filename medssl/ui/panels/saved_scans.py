"""The dialog on Mark in which a saved scan is reopened, or one of its cases removed."""

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.marks import ScanToMark
from medssl.store.project import Project
from medssl.ui.session import current_project
from medssl.ui.text import plain, showing_errors
from medssl.ui.viewer import scan_marker
from medssl.workflows.reading import saved_scans
from medssl.workflows.reading.saved_scans import ScanCase


@st.dialog("Saved scans", width="medium", on_dismiss="rerun")
def show_saved_scans() -> None:
    """Open the dialog on the reader's latest saved scans."""
    project = current_project()
    scans = {scan.id: scan for scan in saved_scans.latest(project)}
    if not scans:
        st.info("You have not saved the marks of any scan yet.")
        return
    scan_id = st.selectbox(
        "Scan, the latest first",
        scans,
        format_func=lambda each: f"Scan {each}: {scans[each].description}",
        key="saved_scan",
    )
    with showing_errors():
        _show_scan(project, scans[scan_id])


def _show_scan(project: Project, scan: ScanToMark) -> None:
    if outcome := st.session_state.pop("removal_outcome", None):
        st.info(plain(outcome))
    found = saved_scans.cases_of(project, scan.id)
    for case in found:
        _show_case(scan, case)
    near_pairs = {
        tuple(sorted([case.case_id, case.near.case_id])): case.near.distance_mm for case in found if case.near
    }
    for (one, other), distance_mm in near_pairs.items():
        st.warning(plain(f"{other} is {distance_mm:.1f} mm from {one}. If they are one nodule, remove one of them."))
    if scan.problem:
        st.warning(plain(f"Not every mark became a case. {scan.problem}"))
    elif scan.state == "marked":
        st.caption("Its latest marks are still being cut into cases.")
    elif not found:
        st.write("This scan has no cases.")
    if not all(case.is_removable for case in found):
        st.caption(saved_scans.ONLY_AN_ADMIN)
    if not scan.source:
        st.info(saved_scans.FILES_GONE)
    elif st.button("Reopen this scan", type="primary"):
        scan_marker.reopen(scan.id)
        st.rerun()


def _show_case(scan: ScanToMark, case: ScanCase) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(case.case_id)}** · Answers: {case.n_answers:,}", width="stretch")
        with st.popover("Remove", disabled=not case.is_removable, key=f"remove_case_{case.number}"):
            st.write(f"Its image is erased. Answers that go out of use with it: {case.n_answers:,}.")
            label = f"Remove {plain(case.case_id)} for good"
            st.button(label, type="primary", on_click=_remove, args=(scan.id, case), key=f"confirm_{case.number}")


def _remove(scan_id: int, case: ScanCase) -> None:
    try:
        saved_scans.remove_case(current_project(), scan_id, case.number)
    except MedsslError as error:
        st.session_state.removal_outcome = f"{case.case_id} was not removed. {error}"
    else:
        st.session_state.removal_outcome = f"{case.case_id} is out of use. A worker erases its image within minutes."
