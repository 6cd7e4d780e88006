"""Loads Plotly into the browser before the first page that has a chart. It is 4.7 MB of script."""

from medssl.ui.components import component
from medssl.ui.streamlit_internals import chart_script_path


def preload_charts() -> None:
    """Have the browser load Plotly, if it stays on this page for a moment. This draws nothing."""
    component("preload", "preload.js")(key="preload", data=chart_script_path())
