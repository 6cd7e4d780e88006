"""What the Overview, Bias and Predictions pages share: finding the result, and saying how far to trust it."""

import streamlit as st

from medssl.store.project import Project
from medssl.ui.text import plain
from medssl.workflows import reporting, training, verdicts
from medssl.workflows.report import Report


def newest_result(project: Project) -> reporting.Published | None:
    """The published result. While a run is going, the page reloads itself whenever there is a newer one."""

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
    return reporting.published(project)


def result_or_stop(project: Project) -> reporting.Published:
    if not (result := newest_result(project)):
        st.info("There is no result yet. It appears here once a run has trained on the labels.")
        st.page_link("pages/train.py", label="Go to Train →")
        st.stop()
    return result


def show_cautions(report: Report) -> None:
    for caution in verdicts.cautions(report):
        st.warning(plain(caution))
    if report.provisional:
        st.info("This is the provisional result. The run is still training, and will refine it.")
