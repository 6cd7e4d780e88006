"""What the pages of results share: finding the result, and saying how far to trust it."""

import pandas as pd
import streamlit as st

from medssl.errors import MedsslError
from medssl.report import prevalence, sentences
from medssl.report.assumptions import settings_in_words
from medssl.report.schema import Report
from medssl.store.project import Project
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.worker import periodic
from medssl.workflows.analysis.next_steps import next_step
from medssl.workflows.runs import reporting, training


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
    project = current_project()
    for caution in sentences.cautions(report):
        st.warning(plain(caution))
    latest = training.latest_run(project)
    if latest and latest.id > report.run and latest.status == "failed":
        st.error(plain(f"Run {latest.id} failed, so this is still the result of run {report.run}. {latest.error}"))
    stale = sentences.out_of_date(report)
    if stale or (report.assumes_class_alone and report.basis != "fully-labelled"):
        with st.container(horizontal=True, vertical_alignment="center"):
            if stale:
                st.info(plain(stale), icon=":material/history:")
            _offer_retraining(project, report)
    if report.provisional:
        st.info("This is the provisional result. The run is still training, and will refine it.")


def show_regions(report: Report) -> None:
    if regions := prevalence.regions_sentence(report):
        st.warning(plain(regions), icon=":material/blur_on:")


def reuse_caption(project: Project) -> str:
    """Say which settings a retraining takes."""
    return plain(f"Retrains with {settings_in_words(periodic.reused_settings(project), project.classes)}.")


def _offer_retraining(project: Project, report: Report) -> None:
    if report.newer_run:
        st.page_link("pages/runs.py", label="Choose the run →")
        return
    if st.button("Retrain"):
        try:
            periodic.retrain(project)
            st.rerun()
        except MedsslError as error:
            st.error(plain(error))
    st.caption(reuse_caption(project))
