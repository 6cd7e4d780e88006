"""Where the project stands, and the next useful step."""

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.ui.panels.results import newest_result, reuse_caption, show_cautions, show_next_step
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.reading import progress
from medssl.workflows.runs import retraining

project = current_project()
tally = progress.tally(project)
is_researcher = project.actor.may_act_as("researcher")

st.title("medssl")
st.write(
    "Readers do not label cases at random, so their labels misjudge the prevalence of each class. "
    "medssl measures this verification bias and corrects for it."
)
counts = {
    "Cases": (tally.n_cases, None),
    "Labelled": (tally.n_labelled, None),
    "Skipped": (tally.n_skipped, "Shown, passed over, and still without a label."),
    "Never shown": (tally.n_unanswered, "Nobody has answered or skipped these."),
}
for column, (name, (count, meaning)) in zip(st.columns(len(counts)), counts.items(), strict=True):
    column.metric(name, f"{count:,}", help=meaning, border=True)

# A reader who knew the result would read with it in mind.
report = result.report if is_researcher and (result := newest_result(project)) else None
if report:
    show_cautions(report)
    with st.container(border=True):
        st.subheader(plain(prevalence.headline(report)), anchor=False)
        st.write(plain(f"{prevalence.basis_sentence(report)} {sentences.explanation(report)}"))
        st.caption(plain(sentences.provenance(report)) + " No label has come since." * (not report.labels_since))
        st.page_link("pages/bias.py", label="See the bias →")

with st.container(border=True):
    st.subheader("Next", anchor=False)
    show_next_step(project, report)


def save_retraining() -> None:
    """Store after how many new labels the project retrains, where 0 is never."""
    retraining.set_retrain_every(current_project(), st.session_state.retrains * st.session_state.retrain_every)


if is_researcher and tally.n_cases:
    # Set at every showing, since another researcher may have changed it.
    every = retraining.retrain_every(project)
    st.session_state.update(retrains=bool(every), retrain_every=every or 50)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.toggle("Retrain by itself after this many new labels", key="retrains", on_change=save_retraining)
        st.number_input(
            "New labels",
            retraining.MIN_RETRAIN_EVERY,
            retraining.MAX_RETRAIN_EVERY,
            step=5,
            key="retrain_every",
            on_change=save_retraining,
            label_visibility="collapsed",
            disabled=not every,
            width=140,
        )
    if every:
        st.caption(reuse_caption(project))

st.caption("Research software, not a medical device.")
