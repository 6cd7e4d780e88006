"""The panel that describes the locked test set, and locks patients into it."""

import pandas as pd
import streamlit as st

from medssl.store.project import Project
from medssl.tables import Layout, table_bytes
from medssl.ui.panels.results import show_table
from medssl.ui.text import plain, show_list, showing_errors
from medssl.workflows.evaluation import locking
from medssl.workflows.evaluation.locking import LockChoice, LockedSet

AT_RANDOM = "At random"
FROM_TABLE = "From a table"
ONE_IMPORT = "A whole import"
MAX_ROWS = 50


def lock_panel(project: Project) -> None:
    """Draw the panel, which reads the project only while it is open."""
    panel = st.expander("Locked test set", icon=":material/lock:", key="lock_panel", on_change="rerun")
    if not panel.open:
        return
    with panel:
        st.write(
            "Locked patients are still read and get outcomes, but no training or calibration sees them. They can "
            "never be unlocked, and each evaluation on them is logged. Lock them before you train."
        )
        if said := st.session_state.pop("lock_done", ""):
            st.success(plain(said))
        found = locking.describe(project)
        show_list(found.sentences())
        if found.imports:
            with showing_errors():
                _offer_lock(project, found)
        for title, (header, rows) in found.tables().items():
            st.markdown(f"**{title}**" + f" (the last {MAX_ROWS})" * (len(rows) > MAX_ROWS))
            show_table(pd.DataFrame(rows[-MAX_ROWS:], columns=header))


def _offer_lock(project: Project, found: LockedSet) -> None:
    way = st.radio("Choose the patients", (AT_RANDOM, FROM_TABLE, ONE_IMPORT), horizontal=True, key="lock_way")
    if not (choice := _choice(way, found)):
        return
    if st.button("Preview", key="lock_preview"):
        st.session_state.locking = choice, locking.preview(project, choice)
    previewed, plan = st.session_state.get("locking", (None, None))
    if previewed != choice:
        return
    st.info(plain(" ".join(plan.sentences(is_done=False))))
    if plan.n_cases and st.button("Lock them for good", type="primary", key="lock_for_good"):
        done = locking.lock(project, choice, expected=plan)
        st.session_state.lock_done = " ".join(done.sentences(is_done=True))
        del st.session_state.locking
        st.rerun()


def _choice(way: str, found: LockedSet) -> LockChoice | None:
    if way == AT_RANDOM:
        left, right = st.columns([3, 1], gap="large")
        percent = left.slider("Share of the patients", 1, 99, 20, format="%d%%", key="lock_percent")
        seed = right.number_input("Seed", 0, locking.MAX_SEED, 0, key="lock_seed")
        return locking.RandomPatients(percent / 100, seed)
    if way == ONE_IMPORT:
        numbers = [each.number for each in found.imports]
        return locking.WholeImport(st.selectbox("Import", numbers, key="lock_import", width=240))
    upload = st.file_uploader("A table with a column case_id or patient_id", key="lock_table")
    if not upload:
        return None
    upload.seek(0)
    return locking.ListedPatients(table_bytes(upload), Layout())
