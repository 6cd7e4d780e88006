"""A run as one page that needs no other file and no network. It names no case and no patient."""

from pathlib import Path

import plotly.graph_objects as go
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from medssl.atomic_write import write_whole
from medssl.report import phrases, prevalence, scores, sentences, tables
from medssl.store.accounts.audit_log import record_export
from medssl.store.project import Project
from medssl.tables import check_writable
from medssl.ui.charts import bias, model
from medssl.ui.charts.sensitivity import sensitivity_chart
from medssl.ui.charts.style import laid_out, report_colours
from medssl.ui.components import STATIC
from medssl.ui.paper_sections import paper_context
from medssl.workflows.runs.reporting import Published

_TEMPLATES = Environment(loader=FileSystemLoader(STATIC), autoescape=True, undefined=StrictUndefined)
# The one button saves a figure as SVG, for a paper.
_CHART_OPTIONS = {"modeBarButtons": [["toImage"]], "toImageButtonOptions": {"format": "svg"}, "displaylogo": False}


def render(project: Project, result: Published) -> bytes:
    """Return the report's page, and record it as an export."""
    project.require("researcher")
    report = result.report
    page = _TEMPLATES.get_template("report.html").render(
        paper_context(project, result),
        report=report,
        labels_are=project.settings.labels_are,
        by_median=result.by_median,
        say=sentences,
        scored_by=scores.source_sentence(report),
        prevalence=prevalence,
        tables=tables,
        bias=bias,
        focus=phrases.as_noun(report.focus),
        sensitivity_chart=sensitivity_chart,
        chart=_chart,
        calibration=model.calibration_chart(report, report.focus),
        roc=model.roc_chart(result.roc(report.focus), report_colours(report)[report.focus]),
        plotly=Markup(get_plotlyjs()),
    )
    record_export(project, f"the report of run {report.run}")
    return page.encode()


def write_report(project: Project, result: Published, path: Path) -> None:
    """Write the report to an HTML file."""
    check_writable(path, kinds=("html", "htm"))
    write_whole(path, render(project, result))


def _chart(figure: go.Figure) -> Markup:
    laid_out(figure).update_layout(template="plotly_white", font={"family": "sans-serif", "size": 13})
    return Markup(figure.to_html(_CHART_OPTIONS, include_plotlyjs=False, full_html=False))
