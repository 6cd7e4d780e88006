"""A researcher's home: the next useful step, how far the reading has come, and the result."""

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.report.assumptions import target_sentence
from medssl.report.schema import Report
from medssl.report.words import WORDS
from medssl.store.project import Project
from medssl.ui.homes.reader import show_scans_to_mark
from medssl.ui.panels.results import reuse_caption, show_cautions, show_next_step
from medssl.ui.panels.team_progress import show_team_progress
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.reading import progress
from medssl.workflows.runs import retraining

DEFAULT_RETRAIN_EVERY = 50


def show_researcher_home(project: Project, tally: progress.Tally, report: Report | None) -> None:
    """Draw the page, given the published report if there is one."""
    with st.container(border=True):
        st.subheader("Next", anchor=False)
        show_next_step(project, report)
    if not tally.n_cases:
        return
    if report:
        _show_result(report)
    st.subheader("Reading", anchor=False)
    _show_counts(tally)
    _show_disputes(project, tally)
    show_scans_to_mark(project)
    show_team_progress(project)
    _offer_retraining(project)


def _show_result(report: Report) -> None:
    show_cautions(report)
    with st.container(border=True):
        st.subheader(plain(prevalence.headline(report)), anchor=False)
        st.write(plain(f"{prevalence.basis_sentence(report)} {sentences.explanation(report)}"))
        n_new = report.outcomes_since if report.on_outcomes else report.labels_since
        since = f"No {report.words.label} has come since." * (not n_new)
        st.caption(plain(" ".join(filter(None, [sentences.provenance(report), target_sentence(report), since]))))
        st.page_link("pages/bias.py", label="See the bias →")


def _show_counts(tally: progress.Tally) -> None:
    counts = {
        "Cases": (tally.n_cases, None),
        "Labelled": (tally.n_labelled, None),
        "Disputed": (tally.n_disputed, "Labelled, but their readers disagree and nobody has adjudicated."),
        "Skipped": (tally.n_skipped, "Shown, passed over, and still without a label."),
        "Unread": (tally.n_unanswered, "Nobody has answered or skipped these."),
    }
    for column, (name, (count, meaning)) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(name, f"{count:,}", help=meaning, border=True)


def _show_disputes(project: Project, tally: progress.Tally) -> None:
    n_waiting = progress.count_disputes_waiting(project)
    if n_ready := tally.n_disputed - n_waiting:
        st.page_link("pages/agreement.py", label=f"Adjudicate the disputed cases ({n_ready:,}) →")
    if n_waiting:
        st.caption(f"Disputed cases that wait for another reader before they can be adjudicated: {n_waiting:,}.")


def _offer_retraining(project: Project) -> None:
    # Set at every showing, since another researcher may have changed it.
    every = retraining.retrain_every(project)
    labels = WORDS[retraining.next_target(project)].labels
    st.session_state.update(retrains=bool(every), retrain_every=every or DEFAULT_RETRAIN_EVERY)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.toggle(f"Retrain by itself after this many new {labels}", key="retrains", on_change=_save_retraining)
        st.number_input(
            f"New {labels}",
            retraining.MIN_RETRAIN_EVERY,
            retraining.MAX_RETRAIN_EVERY,
            step=5,
            key="retrain_every",
            on_change=_save_retraining,
            label_visibility="collapsed",
            disabled=not every,
            width=140,
        )
    if every:
        st.caption(reuse_caption(project))


def _save_retraining() -> None:
    """Store after how many new labels the project retrains, where 0 is never."""
    retraining.set_retrain_every(current_project(), st.session_state.retrains * st.session_state.retrain_every)
