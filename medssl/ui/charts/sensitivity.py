"""The sensitivity plot: one class's prevalence against the odds ratio that the labels cannot show."""

from html import escape

import numpy as np
import plotly.graph_objects as go

from medssl.report.phrases import as_adjective, as_noun, percent
from medssl.report.prevalence import estimator_name
from medssl.report.schema import Report, Sensitivity
from medssl.ui.charts.style import GREY, OTHERS, add_band, error_bars, report_colours

SYMBOLS = {
    "images": "circle-open",
    "mm": "square-open",
    "by-appearance": "diamond-open",
    "queue": "triangle-up-open",
    "rounds": "triangle-down-open",
    "stated": "cross-open",
    "rates": "star-open",
}
TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


def sensitivity_chart(report: Report, name: str) -> go.Figure:
    """Draw the curve with its band, the named estimates on it, the worst cases and the tipping point."""
    words = report.words
    found = report.sensitivity[name]
    colour = report_colours(report)[name]
    ratios = found.odds_ratios
    figure = go.Figure(layout={"height": 440})
    add_band(figure, ratios, found.prevalence, colour)
    figure.add_scatter(
        x=ratios,
        y=[each.estimate for each in found.prevalence],
        line={"color": colour},
        mode="lines",
        hovertemplate="At an odds ratio of %{x:.2g}: %{y:.0%}<extra></extra>",
        showlegend=False,
    )
    _add_levels(figure, report, name)
    _add_estimates(figure, report, name, colour)
    title = (
        f"Assumed odds ratio of {escape(as_noun(name))}: "
        f"{words.labelled} against {words.unlabelled} cases that look alike"
    )
    figure.update_xaxes(type="log", range=np.log10([ratios[0] / 1.1, ratios[-1] * 1.1]), tickvals=TICKS, title=title)
    return figure.update_yaxes(range=[0, 1], tickformat=".0%", title=f"Prevalence of {escape(as_noun(name))}")


def _add_levels(figure: go.Figure, report: Report, name: str) -> None:
    words = report.words
    found = report.sensitivity[name]
    labelled = report.labelled_share[name].estimate
    levels = (
        (found.bounds[1], f"If every {words.unlabelled} case is {escape(as_adjective(name))}", "top right", "dash"),
        (labelled, f"Share of the {words.labels}", "top right", "dot"),
        (found.bounds[0], "If none is", "bottom left", "dash"),
    )
    for level, text, position, dash in levels:
        line = {"color": GREY, "dash": dash, "width": 1}
        figure.add_hline(level, line=line, annotation_text=text, annotation_position=position)
    if found.tipping_point:
        figure.add_scatter(
            x=[_on_axis(found.tipping_point, found)],
            y=[labelled],
            marker={"symbol": "x", "size": 12, "color": OTHERS[0]},
            mode="markers",
            name="Tipping point",
            hovertemplate=f"At {found.tipping_point:.2g}, the {words.labels}' own share would be right<extra></extra>",
        )


def _add_estimates(figure: go.Figure, report: Report, name: str, colour: str) -> None:
    found = report.sensitivity[name]
    # The primary estimate is drawn last, so that no other hides it.
    for key in sorted(report.estimates, key=lambda key: key == report.leader):
        estimate = report.estimates[key].prevalence[name]
        is_primary = key == report.leader
        symbol = "circle" if is_primary else SYMBOLS.get(key, "hexagon-open")
        title = estimator_name(report, key) + " (primary)" * is_primary
        figure.add_scatter(
            x=[_on_axis(found.implied[key], found)],
            y=[estimate.estimate],
            error_y=error_bars([(estimate.low, estimate.estimate, estimate.high)], colour) if is_primary else None,
            marker={"symbol": symbol, "size": 13, "color": colour if is_primary else GREY, "line": {"width": 2}},
            mode="markers",
            name=title,
            hovertemplate=f"{title}: {percent(estimate)}<extra></extra>",
        )


def _on_axis(odds_ratio: float, found: Sensitivity) -> float:
    return float(np.clip(odds_ratio, found.odds_ratios[0], found.odds_ratios[-1]))
