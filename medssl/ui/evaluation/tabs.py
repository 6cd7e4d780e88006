"""The Evaluation page's tabs. Each shows a report that has the parts which it names."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import streamlit as st

from medssl.report.evaluation import sentences, tables
from medssl.report.evaluation.schema import EvaluationReport
from medssl.ui.charts.evaluation import odds_ratio_chart, paired_calibration_chart, paired_roc_chart
from medssl.ui.charts.style import show_chart
from medssl.ui.panels.results import show_table
from medssl.ui.text import plain, show_list
from medssl.workflows.evaluation.lineup import Part

SUBGROUPS = "Subgroups"


@dataclass(frozen=True)
class EvaluationTab:
    """A tab. Only the open one's `parts` are worked out, since a large study takes a while over each."""

    show: Callable[[EvaluationReport], None]
    parts: tuple[Part, ...] = ()


def show_summary(report: EvaluationReport) -> None:
    """Draw the headline, and what to know before trusting it."""
    st.subheader(plain(sentences.headline(report)), anchor=False)
    st.write(plain(f"{sentences.naive_sentence(report)} {sentences.cases_sentence(report)}"))
    for caution in sentences.cautions(report):
        st.warning(plain(caution))
    if report.out_of_date:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(plain(report.out_of_date), icon=":material/history:")
            st.page_link("pages/train.py", label="Retrain →")


def _show_rows(rows: tables.Rows) -> None:
    if rows:
        # A cell wraps before its p-value, and not within it.
        show_table(pd.DataFrame(rows).replace(r", p ([=≤]) ", ", p\u00a0\\1\u00a0", regex=True))


def _accuracy(report: EvaluationReport) -> None:
    primary = report.primary
    left, right = st.columns(2, gap="large")
    with left:
        _show_rows(tables.accuracy(primary))
        st.caption(plain(f"{sentences.score_sentence(primary)} {sentences.INTERVALS}"))
    with right:
        if report.curves["naive"].roc:
            show_chart(paired_roc_chart(report))
    titled = {tables.NAIVE: primary.naive, "Corrected (all its cases, estimated)": primary.corrected}
    for column, (title, figures) in zip(st.columns(2, gap="large"), titled.items(), strict=True):
        if figures.sensitivity or figures.specificity:
            with column:
                st.markdown(f"**{title}**")
                _show_rows(tables.confusion(report, figures))


def _comparisons(report: EvaluationReport) -> None:
    own = [pair for pair in report.comparisons if pair.first == report.primary.title]
    show_list([sentences.comparison_sentence(pair) for pair in own])
    if report.diameter_note:
        st.info(plain(report.diameter_note))
    st.markdown("**Each on the cases that it scored**")
    _show_rows(tables.everyone(report))
    st.caption("A reader is judged on the cases that they read, so two rows need not be about the same cases.")
    for caution in (caution for each in report.predictors[1:] for caution in each.cautions):
        st.caption(plain(caution))
    if report.comparisons:
        st.markdown("**Paired, on the cases that both scored**")
        _show_rows(tables.comparisons(report))
        st.caption("Each is at its own threshold. The p-values are not adjusted for the number of comparisons.")


def _calibration(report: EvaluationReport) -> None:
    if not (rows := tables.calibration(report)):
        st.info(plain(sentences.calibration_sentence(report)))
        return
    st.write(plain(sentences.calibration_sentence(report)))
    left, right = st.columns(2, gap="large")
    with left:
        show_chart(paired_calibration_chart(report))
    with right:
        _show_rows(rows)
        st.caption(
            "On the dotted line, a predicted chance is the true one. A slope under 1 means that the probabilities "
            "are too extreme. An intercept under 0 means that they are too high."
        )


def _odds_ratios(report: EvaluationReport) -> None:
    if not (sentence := sentences.odds_ratio_sentence(report)):
        st.info("This needs scores of unverified cases, and of verified ones both with and without disease.")
        return
    st.write(plain(sentence))
    show_chart(odds_ratio_chart(report))
    st.caption(
        "The corrected figures are those at 1. No data can show the true ratio, but following up a random sample "
        "of the unverified cases brings it nearer to 1."
    )


def _subgroups(report: EvaluationReport) -> None:
    if not report.by:
        st.info("There is nothing to divide the cases by yet. Add columns, such as the scanner or the age, to them.")
        st.page_link("pages/import.py", label="Add columns →")
        return
    _show_rows(tables.subgroups(report))
    _show_rows(tables.subgroup_accuracy(report, report.primary))
    st.caption(plain(sentences.SMALL_GROUPS))


TABS = {
    "Accuracy": EvaluationTab(_accuracy, ("curves",)),
    "Comparisons": EvaluationTab(_comparisons, ("everyone", "comparisons")),
    "Calibration": EvaluationTab(_calibration, ("curves",)),
    "Sensitivity analysis": EvaluationTab(_odds_ratios, ("odds_ratios",)),
    SUBGROUPS: EvaluationTab(_subgroups),
}
