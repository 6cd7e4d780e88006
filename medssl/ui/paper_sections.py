"""What the report's templates in `static/paper` are given."""

from datetime import UTC, datetime
from typing import Any

import pandas as pd

from medssl.report.agreement import NONE_YET
from medssl.report.evaluation import sentences as evaluation_sentences
from medssl.report.evaluation import tables as evaluation_tables
from medssl.report.paper import checklists, methods, tables
from medssl.report.paper.flow import flow_of
from medssl.store.project import Project
from medssl.ui.charts import evaluation as evaluation_charts
from medssl.ui.charts.flow import FlowDrawing
from medssl.workflows.analysis.agreement import self_agreement, team_agreement
from medssl.workflows.evaluation.of_run import evaluate_run
from medssl.workflows.runs.reporting import Published

# The pairs of ten readers. Past that, the table has a row for each reader.
MAX_PAIRS = 45


def paper_context(project: Project, result: Published) -> dict[str, Any]:
    """Work out the agreement and the evaluation, which no run saves, and lay out the flow of cases."""
    report = result.report
    evaluated = evaluate_run(project, result)
    agreement = team_agreement(project, with_locked=False)
    by_reader = None
    if agreement:
        by_reader = agreement.by_pair() if 0 < len(agreement.kappas or ()) <= MAX_PAIRS else agreement.by_reader()
    return {
        "today": f"{datetime.now(UTC):%Y-%m-%d}",
        "flow": report.study and FlowDrawing.of(flow_of(report, report.study.cases, evaluated.results)),
        "paper_tables": tables,
        "methods": methods,
        "agreement": agreement,
        "agreement_table": by_reader,
        "no_agreement": NONE_YET,
        "repeats": self_agreement(project, with_locked=False),
        "evaluation": evaluated.report,
        "refusal": evaluated.refusal,
        "judge": evaluation_sentences,
        "accuracy": evaluation_tables,
        "frame": pd.DataFrame,
        "accuracy_charts": evaluation_charts,
        "checklists": checklists,
        "contents": checklists.contents_of(report, evaluated.report),
    }
