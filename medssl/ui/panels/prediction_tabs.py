"""The Predictions page's tabs."""

import math

import streamlit as st

from medssl.report import tables
from medssl.report.phrases import as_noun
from medssl.ui.charts.model import calibration_chart, roc_chart
from medssl.ui.charts.style import report_colours, show_chart
from medssl.ui.panels.case_list import case_list
from medssl.ui.panels.results import show_table
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.analysis import case_predictions
from medssl.workflows.runs.reporting import Published

ORDERS: dict[case_predictions.Order, str] = {
    "likely": "Most likely first",
    "unlikely": "Least likely first",
    "uncertain": "Most uncertain first",
    "changed": "Most changed by the correction",
}


def _cases(result: Published, name: str) -> None:
    words = result.report.words
    subsets: dict[case_predictions.Subset, str] = {
        "all": "All cases",
        "unlabelled": f"Without {words.a_label}",
        "labelled": f"With {words.a_label}",
        "new": "Imported since the run",
        "extrapolated": "Extrapolated",
    }
    columns = st.columns(4, gap="medium")
    # The choices outlive a visit to another tab, where these fields are not drawn.
    order = columns[0].selectbox(
        "Sort", ORDERS, format_func=ORDERS.__getitem__, key="cases_order", persist_state="page"
    )
    show = columns[1].selectbox(
        "Show", subsets, format_func=subsets.__getitem__, key="cases_show", persist_state="page"
    )
    low, high = columns[2].slider(
        "Probability", 0, 100, (0, 100), format="%d%%", key="cases_between", persist_state="page"
    )
    search = columns[3].text_input("Case id contains", max_chars=200, key="cases_search", persist_state="page").strip()
    numbers = case_predictions.matching(
        current_project(), result, case_predictions.CaseFilter(name, order, show, (low / 100, high / 100), search)
    )
    if result.report.cases_since and result.scores["numbers"].max(initial=0) <= result.run.last_case:
        when = (
            "by the next run, once they have scores"
            if result.report.score_columns
            else "as soon as a worker has scored them"
        )
        st.caption(f"The cases imported since the run will be listed {when}.")
    if len(numbers):
        case_list(result, numbers, name, "cases")
    else:
        st.info("No case matches. Widen the filters.")


def _doubted_labels(result: Published, name: str) -> None:
    project = current_project()
    if n_waiting := case_predictions.n_second_reads(project):
        st.success(
            f"Waiting for a second reader: {n_waiting:,}. They come early in the queue of anyone who has not read "
            "them, sent them or seen their predictions."
        )
    if not len(numbers := case_predictions.doubted(project, result)):
        st.info("The model strongly doubts no label that has been read only once and not yet sent.")
        return
    doubters = "Your scores" if result.report.score_columns else "Networks that never saw these patients"
    st.write(
        f"{doubters} find another class at least {case_predictions.DOUBT_ODDS} times as "
        "likely as the label. Often it is the model that is wrong, so a second reader sees neither."
    )
    buttons = st.container(horizontal=True)
    listed = [each.case for each in case_list(result, numbers, None, "doubts")]
    send = case_predictions.send_for_second_read
    buttons.button(f"Send all {len(numbers):,} for a second read", on_click=send, args=(project, numbers.tolist()))
    if len(listed) < len(numbers):
        buttons.button("Send only this page", on_click=send, args=(project, listed))


def _threshold(result: Published, name: str) -> None:
    words = result.report.words
    classes = result.report.classes
    k = classes.index(name)
    left, right = st.columns(2, gap="large")
    title = plain(f"Threshold for {as_noun(name)}")
    cut = left.slider(title, 1, 99, 50, format="%d%%", key=f"threshold_{k}", persist_state="page") / 100
    found = result.evaluation.at_threshold(k, result.own["corrected"][:, k] >= cut)
    for column, (key, title) in zip(
        left.columns(2) + left.columns(2), tables.THRESHOLD_METRIC_NAMES.items(), strict=True
    ):
        estimate, low, high = found[key]
        interval = None if math.isnan(estimate) else f"{low:.0%} to {high:.0%}"
        column.metric(
            title, interval and f"{estimate:.0%}", interval, delta_color="off", delta_arrow="off", border=True
        )
    n_called = int((result.scores["corrected"][:, k] >= cut).sum())
    left.caption(
        f"{n_called:,} of the {len(result.scores['numbers']):,} cases reach this threshold. The figures are for the "
        f"whole pool, {words.labelled} or not. A threshold picked here will do a little worse on new cases."
    )
    with right:
        chosen = 1 - found["specificity"][0], found["sensitivity"][0]
        show_chart(roc_chart(result.roc(name), report_colours(result.report)[name], chosen))


def _calibration(result: Published, name: str) -> None:
    words = result.report.words
    left, right = st.columns(2, gap="large")
    with left:
        show_chart(calibration_chart(result.report, name))
        st.caption(
            f"On the dotted line, a predicted chance is the true one. {words.labelled.capitalize()} cases are "
            "weighted to the pool, so this checks the model and not φ itself."
        )
    with right:
        show_table(tables.quality(result.report))
        st.caption(plain(tables.quality_note(result.report)))


TABS = {
    "Cases": _cases,
    "Doubted labels": _doubted_labels,
    "Threshold and ROC": _threshold,
    "Calibration": _calibration,
}
# No second reader can check a diagnosis.
OUTCOME_TABS = {title: show for title, show in TABS.items() if show is not _doubted_labels}
