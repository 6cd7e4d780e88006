"""The details under the Bias page's verdict, a tab each."""

import math
from collections.abc import Callable

import pandas as pd
import streamlit as st

from medssl.report import prevalence, sentences, tables
from medssl.report.numbers import percent
from medssl.report.schema import SIZE, Pattern, Report
from medssl.ui.charts import bias_figures, figures, sensitivity_figure
from medssl.ui.panels.results import show_table
from medssl.ui.text import plain
from medssl.workflows.analysis import what_if
from medssl.workflows.runs.reporting import Published


@st.fragment
def sensitivity(report: Report) -> None:
    top = st.container(horizontal=True, vertical_alignment="bottom")
    top.subheader("How much depends on how readers chose", anchor=False)
    name = report.focus
    if len(report.classes) > 2:
        name = top.selectbox("Prevalence of", report.classes, report.classes.index(name), width=240)
    st.write(plain(prevalence.odds_ratio_sentence(name)))
    figures.show(sensitivity_figure.sensitivity(report, name), height=420)
    st.write(plain(prevalence.tipping_sentence(report, name)))


@st.fragment
def details(result: Published) -> None:
    for tab, show in zip(st.tabs(list(TABS), key="bias_tab", on_change="rerun"), TABS.values(), strict=True):
        if tab.open:
            with tab:
                show(result)


def _classes(result: Published) -> None:
    report = result.report
    show_table(tables.by_class(report))
    figures.show(bias_figures.ratios(report), height=figures.rows_height(len(report.classes) - 1))
    st.caption(plain(sentences.precision_sentence(report)))


def _estimators(result: Published) -> None:
    report = result.report
    figures.show(bias_figures.estimators(report, report.focus), height=figures.rows_height(len(report.estimates) + 1))
    show_table(tables.estimators(report))
    if report.rounds:
        show_table(tables.rounds(report))
    if report.settings["rates"]:
        st.caption(plain(f"Population rates: {tables.provenance(report)['Population rates']}"))


def _readers(report: Report, pattern: Pattern) -> None:
    show_table(tables.readers(pattern.readers))
    st.caption(
        "Each reader is judged on the cases that they were shown or could have picked, leaving out rounds. "
        "The p-values allow for the number of readers."
    )


def _over_time(report: Report, pattern: Pattern) -> None:
    if any(each.ratio for each in pattern.periods):
        figures.show(
            bias_figures.over_time(pattern.periods, report.classes), height=figures.rows_height(len(pattern.periods))
        )
        st.caption("The earliest period is at the top. On the dotted line, both classes had the same chance.")
    else:
        st.info("This needs 120 answers or skips given in the app, and a model that tells the classes apart.")


def _skips(report: Report, pattern: Pattern) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        show_table(tables.routes(pattern))
    with right:
        if pattern.skip_reasons:
            show_table(tables.skip_reasons(pattern))
        else:
            st.info("Nobody has skipped a case.")


def _properties(report: Report, pattern: Pattern) -> None:
    if not (rates := pattern.labelling_rates):
        st.info("The cases have no property to compare by. Keep columns, such as the scanner, when you import.")
        return
    columns = st.columns(2, gap="large")
    for number, (name, levels) in enumerate(rates.items()):
        with columns[number % 2]:
            st.markdown(f"**{plain(name)}**")
            figures.show(bias_figures.labelling_rates(levels), height=90 + 36 * len(levels), key=f"rates_{number}")
    sized = " Size is a rough automatic measure, and no substitute for callipers." * (SIZE in rates)
    st.caption(f"The number of cases is in brackets. A property can differ just because it goes with a class.{sized}")


def _what_if(result: Published) -> None:
    report = result.report
    left, right = st.columns([1, 3], gap="large")
    name = left.selectbox(
        "Class", report.classes, report.classes.index(report.focus), key="what_if_class", persist_state="page"
    )
    low, high = what_if.prevalence_range(report, name)
    low, high = math.ceil(low * 1000) / 10, math.floor(high * 1000) / 10
    if high <= low:
        st.info("So few cases are unlabelled that the shares cannot move.")
        return
    found = report.estimates[report.best].prevalence[name]
    start = min(max(round(report.prevalence[name].estimate * 100, 1), low), high)
    title, key = "Assumed rate in the population", f"what_if_{result.folder.name}_{name}"
    rate = right.slider(title, low, high, start, 0.1, format="%.1f%%", key=key, persist_state="page") / 100
    assumed = what_if.assume(result, name, rate)
    agrees = "fits" if found.low <= rate <= found.high else "conflicts with"
    st.write(
        plain(
            f"A rate of {rate:.1%} {agrees} the data, which give {percent(found)}. A case that now has a 50% chance "
            f"of being {name} would have {assumed.even_odds:.0%}."
        )
    )
    base = int(assumed.phi.argmin())
    table = {
        "Class": report.classes,
        "Prevalence": [f"{each:.1%}" for each in assumed.prevalence],
        "Chance of a label (φ)": [f"{each:.1%}" for each in assumed.phi],
        f"Times that of {report.classes[base]}": [f"{each:.1f}" for each in assumed.phi / assumed.phi[base]],
        "Cases most likely of this class": [f"{each:,}" for each in assumed.n_called],
    }
    show_table(pd.DataFrame(table))
    st.caption(
        "The slider spans what the labels allow, and changes nothing. To train with a rate, give it on the Train page."
    )


def _of_pattern(show: Callable[[Report, Pattern], None]) -> Callable[[Published], None]:
    def guarded(result: Published) -> None:
        if result.report.pattern:
            show(result.report, result.report.pattern)
        else:
            st.info("This run did not record the labelling pattern. Train again to see it.")

    return guarded


TABS: dict[str, Callable[[Published], None]] = {
    "By class": _classes,
    "Estimators": _estimators,
    "By reader": _of_pattern(_readers),
    "Over time": _of_pattern(_over_time),
    "Skips": _of_pattern(_skips),
    "By size and scanner": _of_pattern(_properties),
    "What if": _what_if,
}
