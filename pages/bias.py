"""The prevalence of each class, and the verification bias of the labels."""

import streamlit as st

from medssl.report import prevalence, sentences
from medssl.ui import html_report
from medssl.ui.charts import bias
from medssl.ui.charts.style import show_chart
from medssl.ui.downloads import offer_download
from medssl.ui.panels import bias_tabs
from medssl.ui.panels.audit_panel import show_audit_panel
from medssl.ui.panels.results import result_or_stop, show_cautions, show_regions
from medssl.ui.session import current_project
from medssl.ui.text import plain

project = current_project()
title = st.container(horizontal=True, vertical_alignment="center")
title.title("Bias")
result = result_or_stop(project, "This page shows the prevalence of each class, and how the labels differ from it.")
report = result.report
words = report.words
with title.container(width="content"):
    offer_download("Download the report", f"medssl-run-{report.run}.html", lambda: html_report.render(project, result))
show_cautions(report)
st.header(plain(prevalence.headline(report)), anchor=False)
st.write(plain(prevalence.basis_sentence(report)))
show_regions(report)
st.write(plain(f"{sentences.explanation(report)} {sentences.readers_sentence(report)}"))
for given in sentences.knowledge(report):
    st.write(plain(given))

left, right = st.columns(2, border=True)
with left:
    st.subheader(
        "Prevalence of each class",
        anchor=False,
        help=f"The {words.labels}' interval is where the prevalence would lie, "
        f"had cases been {words.labelled} at random.",
    )
    show_chart(bias.prevalence_chart(report))
with right:
    st.subheader(
        f"Fraction of each class that was {words.labelled} (φ)",
        anchor=False,
        help=f"By {words.readers}' choice: audits are left out, and so is the head start that an earlier import "
        "has had.",
    )
    show_chart(bias.phi_chart(report))
    st.write(plain(sentences.phi_sentence(report)))

with st.container(border=True):
    show_audit_panel(result)
if report.sensitivity:
    with st.container(border=True):
        bias_tabs.show_sensitivity(report)

left, right = st.columns(2, border=True)
left.subheader(
    f"Were some classes {words.labelled} more than others?",
    anchor=False,
    help=f"If so, {words.labels} are missing not at random. "
    "The informativeness test asks whether all classes have one φ.",
)
left.write(plain(sentences.informative_sentence(report)))
right.subheader(
    f"Did {words.looks} matter within a class?",
    anchor=False,
    help="Hansen's test of self-masked selection: that within a class, "
    f"every case was as likely to be {words.labelled}.",
)
right.write(plain(sentences.self_masked_sentence(report)))

bias_tabs.show_details(result)
st.caption(plain(sentences.provenance(report)))
