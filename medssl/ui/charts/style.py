"""How charts look: their layout, and one colour for each class, the same on every page."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from plotly.colors import hex_to_rgb

from medssl.report.schema import Interval, Report

# Okabe and Ito's colours, then Paul Tol's muted ones. Both sets stay distinct for colour-blind readers.
BLUE = "#0072B2"
ORANGE = "#E69F00"
VERMILION = "#D55E00"
OTHERS = ("#009E73", "#CC79A7", "#56B4E9", "#999933", "#AA4499", "#44AA99", "#CC6677", "#DDCC77", "#882255")
NAMED = {"benign": BLUE, "indeterminate": ORANGE, "malignant": VERMILION}
# For classes in order, from sky blue to crimson. It darkens all the way, so its order shows with any colour vision, and
# it keeps to the middle lightnesses, which show on both a white and a dark page.
SEQUENCE = ("#56B4E9", "#7F92E3", "#A670C8", "#BC4C8F", "#C22B3F")
GREY = "#8a929c"
NEUTRAL = "#5f8ea3"


def class_colours(classes: Sequence[str], scale: Sequence[str] = ()) -> dict[str, str]:
    """Return each class's colour. Many classes cannot be told apart by colour, so a class is always named as well.

    Args:
        scale: The classes from low to high, or none if they have no order.
    """
    if scale:
        return {name: _along_sequence(scale.index(name) / (len(scale) - 1)) for name in classes}
    taken = {NAMED.get(name.casefold()) for name in classes}
    free = [colour for colour in (BLUE, VERMILION, ORANGE, *OTHERS) if colour not in taken]
    return {name: NAMED.get(name.casefold(), free[k % len(free)]) for k, name in enumerate(classes)}


def report_colours(report: Report) -> dict[str, str]:
    """Return the colours of a result's classes, which follow the project's order as it is now."""
    if not all(member in report.scale for own in report.members.values() for member in own):
        return class_colours(report.classes)
    # A merged class takes the colour in the middle of its members', unless other classes lie between those.
    places = {name: [report.scale.index(member) for member in own] for name, own in report.members.items()}
    if any(max(own) - min(own) >= len(own) for own in places.values()):
        return class_colours(report.classes)
    return {name: _along_sequence(sum(own) / len(own) / (len(report.scale) - 1)) for name, own in places.items()}


def _along_sequence(fraction: float) -> str:
    channels = np.array([hex_to_rgb(colour) for colour in SEQUENCE]).T
    stops = np.linspace(0, 1, len(SEQUENCE))
    return "#" + "".join(f"{round(np.interp(fraction, stops, channel)):02X}" for channel in channels)


def laid_out(figure: go.Figure) -> go.Figure:
    """Give a chart its margins and legend, on a page and in the HTML report alike."""
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    return figure.update_layout(margin={"l": 0, "r": 10, "t": 30, "b": 0}, legend=legend, dragmode=False)


def show_chart(figure: go.Figure, *, key: str | None = None) -> None:
    """Draw a chart on the page. Two that could be equal need keys."""
    st.plotly_chart(laid_out(figure), config={"displayModeBar": False}, key=key)


def named_rows(figure: go.Figure, names: Sequence[str]) -> go.Figure:
    """Name the rows y = 0, 1, … from the top down, with room for the longest name."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [escape(name, quote=False) for name in names]}
    figure.update_yaxes(**ticks, range=[len(names) - 0.5, -0.6], showgrid=False, zeroline=False, automargin=True)
    return figure.update_xaxes(showgrid=True, automargin=True)


def add_band(figure: go.Figure, x: Sequence[float], intervals: Sequence[Interval], colour: str) -> None:
    """Shade the intervals along a curve."""
    figure.add_scatter(
        x=[*x, *reversed(x)],
        y=[each.high for each in intervals] + [each.low for each in reversed(intervals)],
        fill="toself",
        fillcolor=colour,
        opacity=0.18,
        mode="none",
        hoverinfo="skip",
        showlegend=False,
    )


def error_bars(ranges: Sequence[tuple[float, float, float]], colour: str) -> dict[str, Any]:
    """Return Plotly's error bars for points that are given as (low, estimate, high)."""
    above = [high - middle for _, middle, high in ranges]
    below = [middle - low for low, middle, _ in ranges]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 2.5, "width": 0}
