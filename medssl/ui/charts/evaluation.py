"""Charts of an evaluation. Naive figures are grey, and corrected ones are in colour."""

from html import escape

import numpy as np
import plotly.graph_objects as go

from medssl.report.evaluation.schema import EvaluationReport
from medssl.report.evaluation.sentences import disease
from medssl.report.evaluation.tables import CORRECTED, FIGURE_NAMES, MAIN_FIGURES, NAIVE
from medssl.ui.charts.model import add_reliability, unit_square
from medssl.ui.charts.style import BLUE, GREY, OTHERS, VERMILION, add_band

FIGURE_COLOURS = dict(zip(MAIN_FIGURES, (VERMILION, BLUE, OTHERS[0]), strict=True))


def paired_roc_chart(report: EvaluationReport) -> go.Figure:
    """Draw the primary predictor's two ROC curves, each with its point at the threshold."""
    primary = report.primary
    figure = unit_square("Chance")
    for name, curves, found, colour, dash in (
        (NAIVE, report.curves["naive"], primary.naive, GREY, "dash"),
        (CORRECTED, report.curves["corrected"], primary.corrected, VERMILION, "solid"),
    ):
        if not (curves.roc and found.sensitivity and found.specificity):
            continue
        # A rank means nothing to whoever hovers over it.
        threshold = {"probability": "From %{customdata:.0%}: ", "number": "From %{customdata:.4g}: "}.get(
            primary.scale, ""
        )
        figure.add_scatter(
            x=[point.false_positive_rate for point in curves.roc],
            y=[point.sensitivity for point in curves.roc],
            customdata=[point.threshold for point in curves.roc],
            hovertemplate=threshold + "sensitivity %{y:.0%}, false positives %{x:.0%}<extra></extra>",
            line={"color": colour, "dash": dash},
            mode="lines",
            name=name,
        )
        figure.add_scatter(
            x=[1 - found.specificity.estimate],
            y=[found.sensitivity.estimate],
            hovertemplate="At the threshold: sensitivity %{y:.0%}, false positives %{x:.0%}<extra></extra>",
            marker={"color": colour, "size": 13},
            mode="markers",
            showlegend=False,
        )
    return figure.update_xaxes(title="1 − specificity").update_yaxes(title="Sensitivity")


def paired_calibration_chart(report: EvaluationReport) -> go.Figure:
    """Draw how often cases are diseased, against the probability that the primary predictor gave them."""
    figure = unit_square("Ideal")
    for name, curves, colour, symbol in (
        (NAIVE, report.curves["naive"], GREY, "circle-open"),
        (CORRECTED, report.curves["corrected"], VERMILION, "circle"),
    ):
        if curves.calibration:
            add_reliability(figure, curves.calibration.bins, name, colour, symbol, counted="verified")
    figure.update_xaxes(title=f"Predicted chance of being {escape(disease(report))}")
    return figure.update_yaxes(title="Observed")


def odds_ratio_chart(report: EvaluationReport) -> go.Figure:
    """Draw the corrected figures, with their bands, against the odds ratio that no data can show."""
    figure = go.Figure(layout={"height": 420})
    for name, colour in FIGURE_COLOURS.items():
        found = {each.odds_ratio: value for each in report.odds_ratios if (value := getattr(each, name))}
        add_band(figure, list(found), list(found.values()), colour)
        figure.add_scatter(
            x=list(found),
            y=[each.estimate for each in found.values()],
            hovertemplate="At an odds ratio of %{x:.2g}: %{y:.1%}<extra></extra>",
            line={"color": colour},
            mode="lines",
            name=FIGURE_NAMES[name],
        )
    ratios = [each.odds_ratio for each in report.odds_ratios]
    figure.add_vline(1, line={"color": GREY, "dash": "dot", "width": 1})
    figure.update_xaxes(
        type="log",
        range=np.log10([ratios[0] / 1.1, ratios[-1] * 1.1]),
        tickvals=ratios,
        ticktext=[f"{ratio:g}" if ratio >= 1 else f"1/{1 / ratio:g}" for ratio in ratios],
        title="Assumed odds ratio of disease: verified against unverified cases that look alike",
    )
    return figure.update_yaxes(range=[0, 1.02], tickformat=".0%", title="Corrected figure")
