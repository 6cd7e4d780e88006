"""Each case's probabilities with and without the correction, and how well they hold."""

import streamlit as st

from medssl.report import sentences
from medssl.report.assumptions import merge_sentence, target_sentence
from medssl.report.phrases import as_adjective
from medssl.report.scores import source_sentence
from medssl.ui.panels.prediction_tabs import OUTCOME_TABS, TABS
from medssl.ui.panels.results import result_or_stop, show_cautions, show_regions, show_tabs
from medssl.ui.session import current_project
from medssl.ui.text import plain

st.title("Predictions")
result = result_or_stop(
    current_project(), "This page lists each case's probabilities, and shows how far to trust them."
)
report = result.report
classes = report.classes
show_cautions(report)
show_regions(report)
if report.target_reason:
    st.caption(plain(target_sentence(report)))
if report.merge:
    st.caption(plain(merge_sentence(report)))
if report.basis == "undetermined":
    st.warning(
        "The model cannot tell the classes apart yet, so its predictions say little. "
        f"{report.words.add_labels}, then retrain."
    )

with st.container(horizontal=True, vertical_alignment="bottom"):
    name = st.selectbox("Chance of", classes, index=classes.index(report.focus), width=240)
    corrected, uncorrected = (result.own[kind][:, classes.index(name)].mean() for kind in ("corrected", "uncorrected"))
    st.write(
        plain(
            f"On average the corrected model gives {corrected:.0%} {as_adjective(name)}; the uncorrected one "
            f"gives {uncorrected:.0%}. {source_sentence(report)}"
        )
    )

show_tabs(OUTCOME_TABS if report.on_outcomes else TABS, result, name, key="predictions_tab")
st.caption(plain(sentences.provenance(report)))
