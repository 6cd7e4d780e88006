"""How the labels differ from the pool."""

import pandas as pd
import streamlit as st

from medssl.ui import figures
from medssl.ui.results import result_or_stop, show_cautions
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows import verdicts
from medssl.workflows.verdicts import percent

st.title("Bias")
report = result_or_stop(current_project()).report
classes, truth = report.classes, report.truth
show_cautions(report)
st.header(plain(verdicts.verdict(report)), anchor=False)
st.write(plain(f"{verdicts.share_sentence(report)} {verdicts.excluded_sentence(report)}"))

height = 110 + 55 * len(classes)
left, right = st.columns(2, border=True)
with left:
    st.subheader(
        "How common each class is",
        anchor=False,
        help="The labels' interval is where the share of all cases would lie, had the labels been given at random.",
    )
    figures.show(figures.shares(report), height=height)
with right:
    st.subheader("Chance of being labelled (φ)", anchor=False)
    figures.show(figures.propensities(report), height=height)

left, right = st.columns(2, border=True)
left.subheader(
    "Did labelling depend on the class?",
    anchor=False,
    help="The informativeness test: a likelihood ratio for one φ in all classes, calibrated by resampling patients.",
)
left.write(plain(verdicts.informative_sentence(report)))
right.subheader(
    "Did it also depend on appearance?",
    anchor=False,
    help="Hansen's test of self-masked selection: that within a class, every case was as likely to be labelled.",
)
right.write(plain(verdicts.self_masked_sentence(report)))

table = {
    "Class": classes,
    "Labels": [report.labelled[name] for name in classes],
    "Share of the labels": [percent(report.labelled_share[name]) for name in classes],
    "Share of all cases": [percent(report.prevalence[name]) for name in classes],
    "True share": truth and [f"{truth.prevalence[name]:.0%}" for name in classes],
    "Chance of a label (φ)": [percent(report.phi[name]) for name in classes],
    "Truly labelled": truth and [f"{truth.phi[name]:.0%}" for name in classes],
}
st.table(pd.DataFrame({title: cells for title, cells in table.items() if cells}).map(plain), hide_index=True)

if len(report.estimates) > 1:
    st.subheader("Share of all cases, by each estimator", anchor=False)
    others = {
        verdicts.ESTIMATOR_NAMES[key] + (" (shown above)" if key == report.leader else ""): [
            percent(answer.prevalence[name]) for name in classes
        ]
        for key, answer in report.estimates.items()
    }
    st.table(pd.DataFrame({"Class": classes, **others}).map(plain), hide_index=True)
if rates := report.settings["rates"]:
    st.caption(plain(f"Population rates: {rates['population']}, per {rates['unit']}. {rates['source']}."))
st.caption(plain(verdicts.provenance(report)))
