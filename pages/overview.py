"""Where the project stands, and the next useful step."""

import streamlit as st

from medssl.errors import MedsslError
from medssl.ui.results import newest_result, show_cautions
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows import reading, training, verdicts

project = current_project()
tally = reading.tally(project)

st.title("medssl")
st.write(
    "Readers do not label cases at random, so their labels misjudge how common each class is. "
    "medssl measures that bias and corrects for it."
)
if not tally.n_cases:
    st.info("This project has no cases yet. Import some in a terminal, then reload this page.")
    st.code("medssl import DIR cases.csv --images images.npz", language=None)
    st.stop()

counts = {
    "Cases": tally.n_cases,
    "Labelled": tally.n_labelled,
    "Skipped": tally.n_skipped,
    "Not yet read": tally.n_unanswered,
}
for column, (name, count) in zip(st.columns(len(counts)), counts.items(), strict=True):
    column.metric(name, f"{count:,}", border=True)

is_researcher = project.actor.may_act_as("researcher")
if result := newest_result(project) if is_researcher else None:
    show_cautions(result.report)
    with st.container(border=True):
        st.subheader(plain(verdicts.verdict(result.report)), anchor=False)
        st.write(plain(verdicts.share_sentence(result.report)))
        st.caption(plain(verdicts.provenance(result.report)))
        st.page_link("pages/bias.py", label="See the bias →")

if tally.n_labelled < tally.n_cases:
    st.page_link("pages/read.py", label="Read cases →")
if is_researcher and (not result or result.report.labels_since or result.report.cases_since):
    try:
        training.check_ready(project)
        st.page_link("pages/train.py", label="Train on the labels so far →")
    except MedsslError as error:
        st.info(plain(error))

st.caption("Research software, not a medical device.")
