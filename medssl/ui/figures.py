"""The dashboards' charts."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from medssl.ui.palette import BLUE, GREY, OTHERS, class_colours
from medssl.workflows.report import ByClass, Report

STAGE_NAMES = {"supervised": "First, on the labels alone", "mle": "Fitting φ with the network"}


def show(figure: go.Figure, *, height: int = 320, key: str | None = None) -> None:
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    figure.update_layout(height=height, margin={"l": 0, "r": 10, "t": 30, "b": 0}, legend=legend, dragmode=False)
    st.plotly_chart(figure, config={"displayModeBar": False}, key=key)


def shares(report: Report) -> go.Figure:
    """Each class's share of the labels beside its estimated share of the pool."""
    series = {"Share of the labels": report.labelled_share, "Estimated share of all cases": report.prevalence}
    return _intervals(report.classes, series, report.truth.prevalence if report.truth else None)


def propensities(report: Report) -> go.Figure:
    return _intervals(report.classes, {"Estimated chance": report.phi}, report.truth.phi if report.truth else None)


def reliability(report: Report, name: str) -> go.Figure:
    """How often the pool's cases are of class `name`, against the probability that they were given."""
    figure = go.Figure(
        go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": GREY, "dash": "dot", "width": 1}, name="Ideal")
    )
    for kind, colour, symbol in (
        ("uncorrected", GREY, "circle-open"),
        ("corrected", class_colours(report.classes)[name], "circle"),
    ):
        bins = report.quality[kind].reliability[name]
        figure.add_scatter(
            x=[each.predicted for each in bins],
            y=[each.observed for each in bins],
            error_y=_error_bars([(each.low, each.observed, each.high) for each in bins], colour) | {"thickness": 1},
            customdata=[each.n_labelled for each in bins],
            hovertemplate="Predicted %{x:.0%}, observed %{y:.0%}<br>%{customdata} labelled cases<extra></extra>",
            marker={"color": colour, "symbol": symbol, "size": 9},
            name=kind.title(),
            mode="lines+markers",
        )
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%"}
    figure.update_xaxes(title=f"Predicted chance of {escape(name)}", **axis)
    return figure.update_yaxes(title="Observed, weighted to all cases", **axis)


def confusion(pairs: pd.DataFrame) -> go.Figure:
    """Readers come in no order, so the matrix is symmetric and only half of it is drawn."""
    names, lower = [escape(name) for name in pairs.index], pairs.where(np.tri(len(pairs), dtype=bool))
    cells = go.Heatmap(z=lower, x=names, y=names, text=lower.map(lambda n: "" if np.isnan(n) else f"{n:,.0f}"))
    cells.update(colorscale="Blues", zmin=0, showscale=False, texttemplate="%{text}", hoverinfo="skip", xgap=2, ygap=2)
    axis = {"type": "category", "showgrid": False}
    return go.Figure(cells).update_xaxes(**axis).update_yaxes(autorange="reversed", **axis)


def losses(curves: Mapping[str, Mapping[str, Any]]) -> go.Figure:
    """The stages' training losses, one after another."""
    figure, start = go.Figure(), 0
    for (stage, curve), colour in zip(curves.items(), (GREY, BLUE, *OTHERS), strict=False):
        steps = [start + curve["steps_per_point"] * (point + 1) for point in range(len(curve["losses"]))]
        name = STAGE_NAMES.get(stage, f"Then {stage}")
        figure.add_scatter(x=steps, y=curve["losses"], name=name, mode="lines", line={"color": colour})
        start = steps[-1]
    return figure.update_layout(xaxis_title="Step", yaxis_title="Loss, mean of the five folds", showlegend=True)


def _intervals(classes: Sequence[str], series: Mapping[str, ByClass], truth: Mapping[str, float] | None) -> go.Figure:
    """A row for each class. The last series is in the class's colour, and any before it in grey."""
    figure, colours = go.Figure(), class_colours(classes)
    for back, (title, figures) in zip(range(len(series) - 1, -1, -1), series.items(), strict=True):
        symbol = "circle-open" if back else "circle"
        # The legend explains the symbols, and the axis names the classes.
        figure.add_scatter(
            x=[None], y=[None], name=title, mode="markers", marker={"symbol": symbol, "color": GREY, "size": 11}
        )
        for row, name in enumerate(classes):
            found, colour = figures[name], GREY if back else colours[name]
            figure.add_scatter(
                x=[found.estimate],
                y=[row - 0.3 * back],
                error_x=_error_bars([(found.low, found.estimate, found.high)], colour),
                hovertemplate=f"{title}: {found.estimate:.1%} ({found.low:.1%} to {found.high:.1%})<extra></extra>",
                marker={"symbol": symbol, "color": colour, "size": 13},
                mode="markers",
                showlegend=False,
            )
    rows = list(range(len(classes)))
    if truth:
        marker = {"symbol": "triangle-up", "size": 12, "color": OTHERS[0]}
        figure.add_scatter(
            x=[truth[name] for name in classes],
            y=[row + 0.2 for row in rows],
            hovertemplate="Known truth: %{x:.1%}<extra></extra>",
            name="Known truth",
            mode="markers",
            marker=marker,
        )
    figure.update_xaxes(tickformat=".0%", rangemode="tozero", showgrid=True)
    names = [escape(name) for name in classes]
    return figure.update_yaxes(
        tickvals=rows, ticktext=names, range=[len(rows) - 0.5, -0.6], showgrid=False, zeroline=False
    )


def _error_bars(ranges: Sequence[tuple[float, float, float]], colour: str) -> dict[str, Any]:
    above, below = [high - middle for _, middle, high in ranges], [middle - low for low, middle, _ in ranges]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 2.5, "width": 0}
