"""What the pages of results share: finding the result, and saying how far to trust it."""

import pandas as pd
import streamlit as st

from medssl.store.project import Project
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows import reporting, training, upkeep, verdicts
from medssl.workflows.next_steps import next_step
from medssl.workflows.report import Report


def follow_training(project: Project) -> None:
    """While a run is going, the page reloads itself whenever there is a newer result."""

    def stage() -> tuple[bool, str | None]:
        run = training.latest_run(project)
        return (run.active, run.result) if run else (False, None)

    @st.fragment(run_every=1)
    def watch(seen: tuple[bool, str | None]) -> None:
        if stage() != seen:
            st.rerun()
        st.caption("A run is training. This page will update itself.")

    if (now := stage())[0]:
        watch(now)


def newest_result(project: Project) -> reporting.Published | None:
    follow_training(project)
    return reporting.published(project)


def result_or_stop(project: Project, purpose: str) -> reporting.Published:
    """Without a result, the page says what it is for and what is still needed."""
    project.require("researcher")
    if not (result := newest_result(project)):
        st.write(purpose)
        st.info("There is no result yet. It appears here once a run has trained on the labels.")
        show_next_step(project, None)
        st.stop()
    return result


def show_next_step(project: Project, report: Report | None) -> None:
    step = next_step(project, report)
    st.write(plain(step.why))
    st.page_link(f"pages/{step.page}.py", label=f"{step.action} →")


def show_table(table: pd.DataFrame) -> None:
    st.table(table.rename(columns=plain).map(plain), hide_index=True)


def show_cautions(report: Report) -> None:
    for caution in verdicts.cautions(report):
        st.warning(plain(caution))
    if stale := verdicts.out_of_date(report):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(plain(stale), icon=":material/history:")
            if report.newer_run:
                st.page_link("pages/runs.py", label="Choose the run →")
            elif st.button("Retrain"):
                upkeep.retrain(current_project())
                st.rerun()
    if report.provisional:
        st.info("This is the provisional result. The run is still training, and will refine it.")
