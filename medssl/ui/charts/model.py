"""Charts of the model: its training, and its predictions."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from medssl.report.phrases import as_noun
from medssl.report.schema import Report
from medssl.stats.metrics import ReliabilityBin
from medssl.ui.charts.style import BLUE, GREY, OTHERS, error_bars, named_rows, report_colours

STAGE_NAMES = {"supervised": "First, supervised", "mle": "Fitting φ with the network"}


def loss_chart(curves: Mapping[str, Mapping[str, Any]]) -> go.Figure:
    """Draw the stages' training losses, one after another."""
    figure = go.Figure(layout={"height": 320})
    start = 0
    for (stage, curve), colour in zip(curves.items(), (GREY, BLUE, *OTHERS), strict=False):
        steps = [start + curve["steps_per_point"] * (point + 1) for point in range(len(curve["losses"]))]
        name = STAGE_NAMES.get(stage, f"Then {stage}")
        figure.add_scatter(x=steps, y=curve["losses"], name=name, mode="lines", line={"color": colour})
        start = steps[-1]
    return figure.update_layout(xaxis_title="Step", yaxis_title="Loss, mean of the five folds", showlegend=True)


def calibration_chart(report: Report, name: str) -> go.Figure:
    """Draw how often the pool's cases are of class `name`, against the probability that they were given."""
    figure = unit_square("Ideal")
    for kind, colour, symbol in (
        ("uncorrected", GREY, "circle-open"),
        ("corrected", report_colours(report)[name], "circle"),
    ):
        bins = report.quality[kind].reliability[name]
        add_reliability(figure, bins, kind.title(), colour, symbol, counted=report.words.labelled)
    figure.update_xaxes(title=f"Predicted chance of {escape(as_noun(name))}")
    return figure.update_yaxes(title="Observed, weighted to all cases")


def add_reliability(
    figure: go.Figure, bins: Sequence[ReliabilityBin], name: str, colour: str, symbol: str, *, counted: str
) -> None:
    """Add one calibration curve. `counted` says which cases a bin counts, such as the "labelled" ones."""
    figure.add_scatter(
        x=[each.predicted for each in bins],
        y=[each.observed for each in bins],
        error_y=error_bars([(each.low, each.observed, each.high) for each in bins], colour) | {"thickness": 1},
        customdata=[each.n_labelled for each in bins],
        hovertemplate="Predicted %{x:.0%}, observed %{y:.0%}<br>%{customdata} " + f"{counted} cases<extra></extra>",
        marker={"color": colour, "symbol": symbol, "size": 9},
        name=name,
        mode="lines+markers",
    )


def roc_chart(points: NDArray, colour: str, chosen: tuple[float, float] | None = None) -> go.Figure:
    """Draw a ROC curve.

    Args:
        points: The false positive rate, sensitivity and threshold, shape (n_points, 3).
        chosen: The false positive rate and sensitivity at a threshold to mark.
    """
    figure = unit_square("Chance")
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
    return figure.update_xaxes(title="1 − specificity").update_yaxes(title="Sensitivity")


def folds_chart(by_fold: NDArray, held_out: int | None, report: Report) -> go.Figure:
    """Draw each fold's probability of each class. The fold that never saw the patient is the large point."""
    classes = report.classes
    own = np.arange(len(by_fold)) == held_out
    figure = go.Figure(layout={"height": 70 + 32 * len(classes), "showlegend": False})
    for k, colour in enumerate(report_colours(report).values()):
        marker = {"color": colour, "size": np.where(own, 15, 9), "symbol": np.where(own, "circle", "circle-open")}
        figure.add_scatter(
            x=by_fold[:, k], y=[k] * len(own), mode="markers", marker=marker, hovertemplate="%{x:.0%}<extra></extra>"
        )
    return named_rows(figure, classes).update_xaxes(range=[-0.04, 1.04], tickformat=".0%")


def unit_square(diagonal: str) -> go.Figure:
    """Return an empty chart of one share against another, with its diagonal under this name."""
    line = go.Scatter(x=[0, 1], y=[0, 1], mode="lines", line={"color": GREY, "dash": "dot", "width": 1}, name=diagonal)
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%"}
    return go.Figure(line, {"height": 400, "xaxis": axis, "yaxis": axis})
