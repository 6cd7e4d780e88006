"""A run as one page that needs no other file and no network. It names no case and no patient."""

from pathlib import Path

import plotly.graph_objects as go
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from medssl.atomic_write import write_whole
from medssl.report import prevalence, sentences, tables
from medssl.store.accounts.audit_log import record_export
from medssl.store.project import Project
from medssl.tables import check_writable
from medssl.ui.charts import bias_figures, figures, model_figures, sensitivity_figure
from medssl.ui.charts.palette import class_colours
from medssl.workflows.runs.reporting import Published

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "static"), autoescape=True, undefined=StrictUndefined
)
# The one button saves a figure as SVG, for a paper.
_CHART_OPTIONS = {"modeBarButtons": [["toImage"]], "toImageButtonOptions": {"format": "svg"}, "displaylogo": False}


def render(project: Project, result: Published) -> bytes:
    project.require("researcher")
    report = result.report
    page = _TEMPLATES.get_template("report.html").render(
        report=report,
        labels_are=project.settings.labels_are,
        say=sentences,
        prevalence=prevalence,
        tables=tables,
        bias=bias_figures,
        sensitivity=sensitivity_figure.sensitivity,
        chart=_chart,
        rows_height=figures.rows_height,
        reliability=model_figures.reliability(report, report.focus),
        roc=model_figures.roc(result.roc(report.focus), class_colours(report.classes)[report.focus]),
        plotly=Markup(get_plotlyjs()),
    )
    record_export(project, f"the report of run {report.run}")
    return page.encode()


def write_report(project: Project, result: Published, path: Path) -> None:
    check_writable(path, kinds=("html", "htm"))
    write_whole(path, render(project, result))


def _chart(figure: go.Figure, height: int) -> Markup:
    figures.laid_out(figure, height).update_layout(template="plotly_white", font={"family": "sans-serif", "size": 13})
    return Markup(figure.to_html(_CHART_OPTIONS, include_plotlyjs=False, full_html=False, default_height=height))
