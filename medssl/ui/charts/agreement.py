"""Charts of how well the readers agree."""

from collections.abc import Mapping
from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from medssl.report.agreement import KAPPA_NAMES
from medssl.stats.kappa import Kappa, Weighting

# With more readers than this, a cell is too small for its figure.
MAX_READERS_WITH_TEXT = 12
MAX_NAME = 24
_AXIS = {"showgrid": False, "zeroline": False, "automargin": True}


def answers_chart(pairs: pd.DataFrame) -> go.Figure:
    """Draw the counts of pairs of answers. Readers come in no order, so only half of the symmetric matrix is drawn."""
    names = [escape(name) for name in pairs.index]
    lower = pairs.where(np.tri(len(pairs), dtype=bool))
    cells = go.Heatmap(z=lower, x=names, y=names, text=lower.map(lambda n: "" if np.isnan(n) else f"{n:,.0f}"))
    cells.update(colorscale="Blues", zmin=0, zmax=pairs.to_numpy().max(), showscale=False)
    cells.update(texttemplate="%{text}", hoverinfo="skip", xgap=2, ygap=2)
    figure = go.Figure(cells, {"height": 360}).update_xaxes(type="category", **_AXIS)
    return figure.update_yaxes(type="category", autorange="reversed", **_AXIS)


def kappa_chart(kappas: Mapping[tuple[str, str], Kappa], weighting: Weighting) -> go.Figure:
    """Draw one κ for each two readers. Every pair must have it, and a reader's row shows all of theirs."""
    readers = sorted({reader for pair in kappas for reader in pair})
    places = {reader: place for place, reader in enumerate(readers)}
    values = np.full((len(readers), len(readers)), np.nan)
    figures = np.full(values.shape, "", object)
    details = figures.copy()
    for (first, second), kappa in kappas.items():
        estimate, low, high = kappa.by_weighting[weighting]
        both = ([places[first], places[second]], [places[second], places[first]])
        values[both] = estimate
        figures[both] = f"{estimate:z.2f}"
        interval = "" if np.isnan(low) else f" ({low:z.2f} to {high:z.2f})"
        details[both] = f"{escape(first)} and {escape(second)}<br>{estimate:z.2f}{interval} on {kappa.n_cases:,} cases"
    cells = go.Heatmap(z=values, text=figures, hovertext=details, hoverinfo="text", hoverongaps=False, xgap=1, ygap=1)
    cells.update(colorscale="Blues", zmin=0, zmax=1, colorbar={"title": KAPPA_NAMES[weighting], "thickness": 12})
    if len(readers) <= MAX_READERS_WITH_TEXT:
        cells.update(texttemplate="%{text}")
    ticks = {"tickvals": list(places.values()), "ticktext": [escape(name[:MAX_NAME], quote=False) for name in readers]}
    figure = go.Figure(cells, {"height": max(300, 140 + 16 * len(readers))}).update_xaxes(**ticks, **_AXIS)
    return figure.update_yaxes(**ticks, autorange="reversed", **_AXIS)
