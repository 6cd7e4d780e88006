"""A reader's home. It tells of their own work alone, since whoever knew the study's purpose would read differently."""

import streamlit as st

from medssl.store.project import Project
from medssl.store.settings import ProjectSettings
from medssl.ui.text import plain, show_list
from medssl.wording import counted
from medssl.workflows.reading import marking, progress
from medssl.workflows.reading.empty_queue import why_empty


def show_reader_home(project: Project) -> None:
    """Draw the reader's next step, their progress and the study's instructions."""
    own = progress.own_progress(project, project.actor.name)
    with st.container(border=True):
        _show_reading(project, own)
        show_scans_to_mark(project)
    if own.n_read or own.n_skipped:
        _show_progress(own)
    _show_instructions(project.settings)
    st.caption("Your answers, your skips and the time that you spend on each case are recorded under your name.")


def show_scans_to_mark(project: Project) -> None:
    """Link to the whole scans whose nodules are still to be marked, if there are any."""
    if n_scans := marking.count_waiting(project):
        st.page_link("pages/mark.py", label=f"Mark the nodules in {counted(n_scans, 'whole scan')} →")


def _show_reading(project: Project, own: progress.ReaderProgress) -> None:
    queue = why_empty(project)
    if not queue.n_new:
        st.subheader(plain(queue.headline), anchor=False)
        show_list(queue.details)
        if queue.n_skipped or queue.n_held:
            _reading_button("Go to your queue")
        elif own.n_read:
            st.page_link("pages/history.py", label="Review your answers →")
        return
    st.subheader("Cases are waiting for you", anchor=False)
    if n_to_practise := own.n_practice - own.n_practised:
        st.write(
            f"You have {counted(n_to_practise, 'practice case')} to do. Each shows its reference answer afterwards."
        )
    _reading_button("Go on reading" if own.n_read or own.n_skipped or own.n_practised else "Start reading")


def _reading_button(label: str) -> None:
    if st.button(label, type="primary"):
        st.switch_page("pages/read.py")


def _show_progress(own: progress.ReaderProgress) -> None:
    at_most = ", at most" if own.is_shared and own.n_left else ""
    figures = {
        "You have read": f"{own.n_read:,}",
        "You have skipped": f"{own.n_skipped:,}" if own.n_skipped else None,
        f"Left{at_most}": f"{own.n_left:,}",
        "Your median time": None if own.median_seconds is None else f"{own.median_seconds:.0f} s",
        f"Time left{at_most}": own.time_left,
    }
    with st.container(horizontal=True):
        for name, figure in figures.items():
            if figure:
                st.metric(name, figure, border=True)


def _show_instructions(settings: ProjectSettings) -> None:
    st.subheader("Instructions", anchor=False)
    st.text(settings.instructions.strip() or "Look at each case, choose the answer that fits it best, and confirm.")
    show_list([f"{name}: {settings.definitions[name]}" for name in settings.classes if settings.definitions.get(name)])
