"""What all charts share, and the two that are about no result."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from medssl.ui.charts.palette import BLUE, GREY, OTHERS

STAGE_NAMES = {"supervised": "First, on the labels alone", "mle": "Fitting φ with the network"}


def laid_out(figure: go.Figure, height: int) -> go.Figure:
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    return figure.update_layout(height=height, margin={"l": 0, "r": 10, "t": 30, "b": 0}, legend=legend, dragmode=False)


def show(figure: go.Figure, *, height: int = 320, key: str | None = None) -> None:
    st.plotly_chart(laid_out(figure, height), config={"displayModeBar": False}, key=key)


def rows_height(n_rows: int) -> int:
    return 110 + n_rows * (55 if n_rows < 5 else 40)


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


def error_bars(ranges: Sequence[tuple[float, float, float]], colour: str) -> dict[str, Any]:
    above, below = [high - middle for _, middle, high in ranges], [middle - low for low, middle, _ in ranges]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 2.5, "width": 0}
