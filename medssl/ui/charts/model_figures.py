"""Charts of the predictions."""

from collections.abc import Sequence
from html import escape

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from medssl.report.schema import Report
from medssl.ui.charts.figures import error_bars
from medssl.ui.charts.palette import GREY, class_colours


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
            error_y=error_bars([(each.low, each.observed, each.high) for each in bins], colour) | {"thickness": 1},
            customdata=[each.n_labelled for each in bins],
            hovertemplate="Predicted %{x:.0%}, observed %{y:.0%}<br>%{customdata} labelled cases<extra></extra>",
            marker={"color": colour, "symbol": symbol, "size": 9},
            name=kind.title(),
            mode="lines+markers",
        )
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%"}
    figure.update_xaxes(title=f"Predicted chance of {escape(name)}", **axis)
    return figure.update_yaxes(title="Observed, weighted to all cases", **axis)


def roc(points: NDArray, colour: str, chosen: tuple[float, float] | None = None) -> go.Figure:
    """`points` are (false positive rate, sensitivity, threshold). `chosen` marks the first two of one threshold."""
    figure = go.Figure(
        go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": GREY, "dash": "dot", "width": 1}, name="Chance")
    )
    figure.add_scatter(
        x=points[:, 0],
        y=points[:, 1],
        customdata=points[:, 2],
        hovertemplate="Threshold %{customdata:.0%}: sensitivity %{y:.0%}, false positives %{x:.0%}<extra></extra>",
        line={"color": colour},
        mode="lines",
        name="ROC",
    )
    if chosen:
        figure.add_scatter(
            x=chosen[:1], y=chosen[1:], mode="markers", marker={"color": colour, "size": 14}, name="Your threshold"
        )
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%"}
    return figure.update_xaxes(title="1 − specificity", **axis).update_yaxes(title="Sensitivity", **axis)


def fold_spread(by_fold: NDArray, held_out: int | None, classes: Sequence[str]) -> go.Figure:
    """A point for each fold's networks in each class. The fold that never saw the patient is the large one."""
    own = np.arange(len(by_fold)) == held_out
    figure = go.Figure()
    for k, colour in enumerate(class_colours(classes).values()):
        marker = {"color": colour, "size": np.where(own, 15, 9), "symbol": np.where(own, "circle", "circle-open")}
        figure.add_scatter(
            x=by_fold[:, k], y=[k] * len(own), mode="markers", marker=marker, hovertemplate="%{x:.0%}<extra></extra>"
        )
    figure.update_xaxes(range=[-0.04, 1.04], tickformat=".0%", showgrid=True).update_layout(showlegend=False)
    names = [escape(name) for name in classes]
    return figure.update_yaxes(tickvals=list(range(len(names))), ticktext=names, autorange="reversed", zeroline=False)
