"""The Bias page's sensitivity analysis, and its tabs of details."""

import math
from collections.abc import Callable

import pandas as pd
import streamlit as st

from medssl.report import prevalence, sentences, tables
from medssl.report.phrases import as_adjective, as_noun, percent
from medssl.report.schema import SIZE, Report
from medssl.ui.charts import bias
from medssl.ui.charts.sensitivity import sensitivity_chart
from medssl.ui.charts.style import show_chart
from medssl.ui.panels.results import show_table, show_tabs
from medssl.ui.session import current_project
from medssl.ui.text import plain, showing_errors
from medssl.workflows.analysis import by_subgroup, what_if
from medssl.workflows.runs.reporting import Published


@st.fragment
def show_sensitivity(report: Report) -> None:
    """Show how the prevalence depends on what is assumed about the readers' choices."""
    words = report.words
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.subheader(f"How much depends on how {words.readers} chose", anchor=False)
    name = report.focus
    if len(report.classes) > 2:
        name = top.selectbox("Prevalence of", report.classes, report.classes.index(name), width=240)
    st.write(plain(prevalence.odds_ratio_sentence(report, name)))
    show_chart(sensitivity_chart(report, name))
    st.write(plain(prevalence.tipping_sentence(report, name)))


@st.fragment
def show_details(result: Published) -> None:
    """Show the tabs. Changing one reruns nothing else."""
    show_tabs(OUTCOME_TABS if result.report.on_outcomes else TABS, result, key="bias_tab")


def _classes(result: Published) -> None:
    report = result.report
    show_table(tables.by_class(report))
    show_chart(bias.ratio_chart(report))
    st.caption(plain(sentences.precision_sentence(report)))


def _estimators(result: Published) -> None:
    report = result.report
    show_chart(bias.estimates_chart(report, report.focus))
    show_table(tables.estimators(report))
    if report.rounds:
        show_table(tables.rounds(report))
    if report.settings["rates"]:
        st.caption(plain(f"Population rates: {tables.provenance(report)['Population rates']}"))


def _readers(result: Published) -> None:
    show_table(tables.readers(result.report.pattern.readers))
    st.caption(
        "Each reader is judged on the cases that they were shown or could have picked, leaving out random samples. "
        "The p-values allow for the number of readers."
    )


def _over_time(result: Published) -> None:
    periods = result.report.pattern.periods
    if any(each.ratio for each in periods):
        show_chart(bias.periods_chart(periods, result.report))
        st.caption("The earliest period is at the top. On the dotted line, both classes were labelled alike.")
    else:
        st.info(
            "This result has no comparison over time. That needs 120 answers or skips given in the app, and a new "
            "run that tells the classes apart."
        )


def _skips(result: Published) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        show_table(tables.routes(result.report))
    with right:
        if result.report.pattern.skip_reasons:
            show_table(tables.skip_reasons(result.report.pattern))
        else:
            st.info("Nobody has skipped a case.")


def _sources(result: Published) -> None:
    show_table(tables.routes(result.report))


def _properties(result: Published) -> None:
    if not (rates := result.report.pattern.labelling_rates):
        st.info("This result has no property to compare by. Import metadata, such as the scanner, and train again.")
        return
    columns = st.columns(2, gap="large")
    for number, (name, levels) in enumerate(rates.items()):
        with columns[number % 2]:
            st.markdown(f"**{plain(name)}**")
            show_chart(bias.labelling_rate_chart(levels, result.report), key=f"rates_{number}")
    # This must hold for results of earlier versions too, which had a rougher measure.
    sized = " Size is the nodule's diameter, measured automatically." * (SIZE in rates)
    st.caption(f"The number of cases is in brackets. A property can differ just because it goes with a class.{sized}")


def _subgroups(result: Published) -> None:
    project = current_project()
    report = result.report
    if not (choices := by_subgroup.choices(project)):
        st.info("These cases have nothing to be divided by. Add metadata, such as the scanner, on the Import page.")
        return
    with st.container(horizontal=True):
        by = st.selectbox("Divide by", choices, key="subgroups_by", persist_state="page", width=240)
        name = report.focus
        if len(report.classes) > 2:
            name = st.selectbox("Class", report.classes, report.classes.index(name), key="subgroups_class", width=240)
    with showing_errors(), st.spinner("Estimating each subgroup"):
        found = by_subgroup.subgroup_report(project, result, by)
        headings, rows = found.table(name)
        show_table(pd.DataFrame(rows, columns=headings))
        st.caption(found.note())


def _what_if(result: Published) -> None:
    words = result.report.words
    report = result.report
    left, right = st.columns([1, 3], gap="large")
    name = left.selectbox(
        "Class", report.classes, report.classes.index(report.focus), key="what_if_class", persist_state="page"
    )
    low, high = what_if.prevalence_range(report, name)
    low = math.ceil(low * 1000) / 10
    high = math.floor(high * 1000) / 10
    if high <= low:
        st.info(f"So few cases are {words.unlabelled} that the prevalence cannot move.")
        return
    found = report.estimates[report.best].prevalence[name]
    start = min(max(round(report.prevalence[name].estimate * 100, 1), low), high)
    key = f"what_if_{result.folder.name}_{name}"
    chosen = right.slider("Assumed prevalence", low, high, start, 0.1, format="%.1f%%", key=key, persist_state="page")
    rate = chosen / 100
    assumed = what_if.assume(result, name, rate)
    agrees = "fits" if found.low <= rate <= found.high else "conflicts with"
    st.write(
        plain(
            f"A prevalence of {rate:.1%} {agrees} the data, which give {percent(found)}. A case that now has a 50% "
            f"chance of being {as_adjective(name)} would have {assumed.even_odds:.0%}."
        )
    )
    base = int(assumed.phi.argmin())
    table = {
        "Class": report.classes,
        "Prevalence": [f"{each:.1%}" for each in assumed.prevalence],
        f"Fraction {words.labelled} (φ)": [f"{each:.1%}" for each in assumed.phi],
        f"Times that of {as_noun(report.classes[base])}": [f"{each:.1f}" for each in assumed.phi / assumed.phi[base]],
        "Cases most likely of this class": [f"{each:,}" for each in assumed.n_called],
    }
    show_table(pd.DataFrame(table))
    st.caption(
        f"The slider spans what the {words.labels} allow, and changes nothing. "
        "To train with a prevalence, give it on Train."
    )


TABS: dict[str, Callable[[Published], None]] = {
    "By class": _classes,
    "Estimates": _estimators,
    "By reader": _readers,
    "Over time": _over_time,
    "Skips": _skips,
    "By size and scanner": _properties,
    "Subgroups": _subgroups,
    "What if": _what_if,
}
# What readers skipped says nothing of which cases were verified.
OUTCOME_TABS: dict[str, Callable[[Published], None]] = {
    "By class": _classes,
    "Estimates": _estimators,
    "Sources": _sources,
    "By read, size and scanner": _properties,
    "What if": _what_if,
}
