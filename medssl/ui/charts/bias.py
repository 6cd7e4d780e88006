"""Charts of the labels' bias."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
import plotly.graph_objects as go

from medssl.report.phrases import as_noun, cases_of
from medssl.report.prevalence import estimator_name
from medssl.report.schema import ByClass, Interval, Level, ReaderBias, Report
from medssl.report.tables import dates
from medssl.ui.charts.style import GREY, NEUTRAL, OTHERS, error_bars, named_rows, report_colours

MAX_NAME = 40


def prevalence_chart(report: Report) -> go.Figure:
    """Draw each class's share of the labels beside its prevalence."""
    words = report.words
    series = {f"Share of the {words.labels}": report.labelled_share, "Prevalence among all cases": report.prevalence}
    return _intervals(report, series, report.truth.prevalence if report.truth else None)


def phi_chart(report: Report) -> go.Figure:
    """Draw the fraction of each class that was labelled."""
    return _intervals(report, {"Estimate": report.phi}, report.truth.phi if report.truth else None)


def ratio_chart(report: Report) -> go.Figure:
    """Draw each class's φ over that of the least labelled class."""
    words = report.words
    base = min(report.classes, key=lambda name: report.phi[name].estimate)
    others = {name: report.phi_ratio[name][base] for name in report.classes if name != base}
    figure = _dots(list(others), list(others.values()), [report_colours(report)[name] for name in others], ".2f")
    title = f"Times as likely to be {words.labelled} as {escape(cases_of(base))}"
    return _ratio_axis(figure, list(others.values()), title)


def estimates_chart(report: Report, name: str) -> go.Figure:
    """Draw one class's prevalence by each estimate, with the primary one in the class's colour."""
    words = report.words
    found = {f"The {words.labels} at face value": report.labelled_share[name]}
    found |= {estimator_name(report, key): answer.prevalence[name] for key, answer in report.estimates.items()}
    primary = estimator_name(report, report.leader)
    colours = [report_colours(report)[name] if each == primary else GREY for each in found]
    figure = _dots(list(found), list(found.values()), colours)
    if report.truth:
        figure.add_vline(
            report.truth.prevalence[name], line={"color": OTHERS[0], "dash": "dot"}, annotation_text="Known truth"
        )
    return figure.update_xaxes(title=f"Prevalence of {escape(as_noun(name))}", tickformat=".0%", rangemode="tozero")


def periods_chart(periods: Sequence[ReaderBias], report: Report) -> go.Figure:
    """Draw the ratio of two classes' φ in each period of reading. At least one period must have a ratio."""
    found = {f"{each.name} ({dates(each)})": each.ratio for each in periods if each.ratio}
    more, less = next((str(each.more), str(each.less)) for each in periods if each.ratio)
    figure = _dots(list(found), list(found.values()), [report_colours(report)[more]] * len(found), ".2f")
    title = escape(f"How many times as likely {cases_of(more)} were to be labelled as {cases_of(less, 'ones')}")
    return _ratio_axis(figure, list(found.values()), title).update_yaxes(title="Answers and skips, in order")


def labelling_rate_chart(levels: Sequence[Level], report: Report) -> go.Figure:
    """Draw the fraction of cases that have a label, at each level of some property."""
    words = report.words
    names = [f"{level.name[:MAX_NAME]} ({level.n_cases:,})" for level in levels]
    figure = _dots(names, [level.rate for level in levels], [NEUTRAL] * len(levels))
    figure.update_layout(height=90 + 36 * len(levels))
    return figure.update_xaxes(title=f"Cases that have {words.a_label}", tickformat=".0%", rangemode="tozero")


def _dots(names: Sequence[str], figures: Sequence[Interval], colours: Sequence[str], style: str = ".1%") -> go.Figure:
    points = [_dot(found, row, colour, style) for row, (found, colour) in enumerate(zip(figures, colours, strict=True))]
    return _rows(go.Figure(points), names)


def _dot(found: Interval, y: float, colour: str, style: str = ".1%", symbol: str = "circle") -> go.Scatter:
    return go.Scatter(
        x=[found.estimate],
        y=[y],
        error_x=error_bars([(found.low, found.estimate, found.high)], colour),
        hovertemplate=f"{found.estimate:{style}} ({found.low:{style}} to {found.high:{style}})<extra></extra>",
        marker={"symbol": symbol, "color": colour, "size": 13},
        mode="markers",
        showlegend=False,
    )


def _rows(figure: go.Figure, names: Sequence[str]) -> go.Figure:
    return named_rows(figure, names).update_layout(height=110 + len(names) * (55 if len(names) < 5 else 40))


def _ratio_axis(figure: go.Figure, found: Sequence[Interval], title: str) -> go.Figure:
    """Make the axis logarithmic, with a line where both classes were labelled alike."""
    ends = np.clip(
        [min(0.8, *(each.low for each in found)) / 1.2, max(2, *(each.high for each in found)) * 1.2], 0.01, 100
    )
    line = {"color": GREY, "dash": "dot"}
    figure.add_scatter(x=[1, 1], y=[-1, len(found)], mode="lines", line=line, showlegend=False, hoverinfo="skip")
    ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50]
    return figure.update_xaxes(type="log", range=np.log10(ends), tickvals=ticks, title=title)


def _intervals(report: Report, series: Mapping[str, ByClass], truth: Mapping[str, float] | None) -> go.Figure:
    """Draw a row for each class. The last series is in the class's colour, and any before it in grey."""
    figure = go.Figure()
    classes = report.classes
    colours = report_colours(report)
    for back, (title, figures) in zip(range(len(series) - 1, -1, -1), series.items(), strict=True):
        symbol = "circle-open" if back else "circle"
        # The legend explains the symbols, and the axis names the classes.
        figure.add_scatter(
            x=[None], y=[None], name=title, mode="markers", marker={"symbol": symbol, "color": GREY, "size": 11}
        )
        for row, name in enumerate(classes):
            figure.add_trace(_dot(figures[name], row - 0.3 * back, GREY if back else colours[name], symbol=symbol))
    if truth:
        figure.add_scatter(
            x=[truth[name] for name in classes],
            y=[row + 0.2 for row in range(len(classes))],
            hovertemplate="Known truth: %{x:.1%}<extra></extra>",
            name="Known truth",
            mode="markers",
            marker={"symbol": "triangle-up", "size": 12, "color": OTHERS[0]},
        )
    return _rows(figure, classes).update_xaxes(tickformat=".0%", rangemode="tozero")
