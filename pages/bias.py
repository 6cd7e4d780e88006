"""How the labels differ from the pool."""

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.ui import html_report
from medssl.ui.charts import bias_figures, figures
from medssl.ui.downloads import offer_download
from medssl.ui.panels import bias_tabs
from medssl.ui.panels.results import result_or_stop, show_cautions, show_regions
from medssl.ui.panels.round_panel import round_panel
from medssl.ui.session import current_project
from medssl.ui.text import plain

project = current_project()
title = st.container(horizontal=True, vertical_alignment="center")
title.title("Bias")
result = result_or_stop(project, "This page shows how common each class really is, and how the labels differ.")
report = result.report
with title.container(width="content"):
    offer_download("Download the report", f"medssl-run-{report.run}.html", lambda: html_report.render(project, result))
show_cautions(report)
st.header(plain(prevalence.share_sentence(report)), anchor=False)
st.write(plain(prevalence.basis_sentence(report)))
show_regions(report)
st.write(plain(f"{sentences.explanation(report)} {sentences.readers_sentence(report)}"))
for given in sentences.knowledge(report):
    st.write(plain(given))

height = figures.rows_height(len(report.classes))
left, right = st.columns(2, border=True)
with left:
    st.subheader(
        "How common each class is",
        anchor=False,
        help="The labels' interval is where the share of all cases would lie, had the labels been given at random.",
    )
    figures.show(bias_figures.shares(report), height=height)
with right:
    st.subheader(
        "Chance of being labelled (φ)",
        anchor=False,
        help="By readers' choice: rounds are left out, and so is the head start that an earlier import has had.",
    )
    figures.show(bias_figures.propensities(report), height=height)

with st.container(border=True):
    round_panel(result)
if report.sensitivity:
    with st.container(border=True):
        bias_tabs.sensitivity(report)

left, right = st.columns(2, border=True)
left.subheader(
    "Were some classes labelled more than others?",
    anchor=False,
    help="The informativeness test: that all classes have one φ, calibrated by resampling patients.",
)
left.write(plain(sentences.informative_sentence(report)))
right.subheader(
    "Did looks matter within a class?",
    anchor=False,
    help="Hansen's test of self-masked selection: that within a class, every case was as likely to be labelled.",
)
right.write(plain(sentences.self_masked_sentence(report)))

bias_tabs.details(result)
st.caption(plain(sentences.provenance(report)))
