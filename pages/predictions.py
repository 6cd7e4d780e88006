"""Each case's probabilities with and without the correction, and how well they hold."""

import streamlit as st

from medssl.report import sentences
from medssl.ui.panels.prediction_tabs import TABS
from medssl.ui.panels.results import result_or_stop, show_cautions, show_regions
from medssl.ui.session import current_project
from medssl.ui.text import plain

st.title("Predictions")
result = result_or_stop(
    current_project(), "This page lists each case's probabilities, and shows how far to trust them."
)
report, classes = result.report, result.report.classes
show_cautions(report)
show_regions(report)
if report.basis == "undetermined":
    st.warning("The model cannot tell the classes apart yet, so its predictions say little. Label more, then retrain.")

with st.container(horizontal=True, vertical_alignment="bottom"):
    name = st.selectbox("Chance of", classes, index=classes.index(report.focus), width=240)
    corrected, uncorrected = (result.own[kind][:, classes.index(name)].mean() for kind in ("corrected", "uncorrected"))
    st.write(
        plain(
            f"On average the corrected model gives {corrected:.0%} {name}; the uncorrected one gives "
            f"{uncorrected:.0%}. Each case is scored by networks that never saw its patient."
        )
    )

for tab, show in zip(st.tabs(list(TABS), key="predictions_tab", on_change="rerun"), TABS.values(), strict=True):
    if tab.open:
        with tab:
            show(result, name)
st.caption(plain(sentences.provenance(report)))
