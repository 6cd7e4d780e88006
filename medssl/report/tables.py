"""A report as tables of text. The pages and the HTML report show the same ones."""

from collections.abc import Sequence

import pandas as pd

from medssl.report import assumptions, prevalence, sentences
from medssl.report.features import features_as_given
from medssl.report.phrases import as_noun, decimals, percent, times
from medssl.report.schema import Metrics, Pattern, ReaderBias, Report
from medssl.report.scores import columns_as_given
from medssl.stats.merging import as_argument, in_words

_AT_THRESHOLD = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "Positive predictive value"}
THRESHOLD_METRIC_NAMES = _AT_THRESHOLD | {"npv": "Negative predictive value"}
METRIC_NAMES = {
    "auc": "AUC",
    "log_loss": "Log-loss (lower is better)",
    "brier": "Brier score (lower is better)",
    "accuracy": "Accuracy",
    **_AT_THRESHOLD,
}
ROUTE_NAMES = {"queue": "in the random queue", "browse": "after a pick in Browse", "import": "in an imported table"}


def by_class(report: Report) -> pd.DataFrame:
    """Tabulate each class's labels, prevalence and φ, beside the truth where that is known."""
    words = report.words
    classes = report.classes
    truth = report.truth
    base = min(classes, key=lambda name: report.phi[name].estimate)
    columns = {
        "Class": classes,
        words.labels.capitalize(): [f"{report.labelled[name]:,}" for name in classes],
        f"Share of the {words.labels}": [percent(report.labelled_share[name]) for name in classes],
        "Prevalence": [percent(report.prevalence[name]) for name in classes],
        "True prevalence": truth and [f"{truth.prevalence[name]:.0%}" for name in classes],
        f"Fraction {words.labelled} (φ)": [percent(report.phi[name]) for name in classes],
        f"Truly {words.labelled}": truth and [f"{truth.phi[name]:.0%}" for name in classes],
        f"Times that of {as_noun(base)}": [
            "1" if name == base else times(report.phi_ratio[name][base]) for name in classes
        ],
    }
    return pd.DataFrame({title: cells for title, cells in columns.items() if cells})


def estimators(report: Report) -> pd.DataFrame:
    """Tabulate each class's prevalence by each estimate."""
    rows = [
        [
            prevalence.estimator_name(report, key) + " (primary)" * (key == report.leader),
            *(percent(answer.prevalence[name]) for name in report.classes),
        ]
        for key, answer in report.estimates.items()
    ]
    return pd.DataFrame(rows, columns=["Estimate", *(f"Prevalence of {as_noun(name)}" for name in report.classes)])


def readers(found: Sequence[ReaderBias]) -> pd.DataFrame:
    """Tabulate each reader's answers, and what their choices show."""
    rows = [
        (each.name, f"{each.n_answered:,}", f"{each.n_picked:,}", f"{each.n_skipped:,}", sentences.reader_finding(each))
        for each in found
    ]
    return pd.DataFrame(rows, columns=["Reader", "Answers", "Of which picked or imported", "Skips", "Finding"])


def dates(period: ReaderBias) -> str:
    """Write the days that a period of reading spans."""
    return " to ".join(dict.fromkeys(f"{at:%Y-%m-%d}" for at in (period.first_at, period.last_at)))


def routes(report: Report) -> pd.DataFrame:
    """Count the cases by how they got their label, or why they have none."""
    pattern = report.pattern
    if report.on_outcomes:
        verified = {f"Verified by {source}": n for source, n in pattern.routes.items()}
        return _counted("Cases", verified | {"Unverified": report.n_cases - report.n_labelled})
    names = ROUTE_NAMES | {"round": f"in {prevalence.rounds_name(report)}"}
    counts = {f"Labelled {names.get(route, f'by {route}')}": n for route, n in pattern.routes.items()}
    return _counted("Cases", counts | {"Skipped": pattern.n_skipped, "Unread": pattern.n_never_shown})


def skip_reasons(pattern: Pattern) -> pd.DataFrame:
    """Count the skips by their reason."""
    return _counted("Reason for a skip", pattern.skip_reasons)


def rounds(report: Report) -> pd.DataFrame:
    """Tabulate how far each audit or learning round had come."""
    rows = [
        (each.id, each.kind.capitalize(), each.n_drawn, each.n_answered, each.n_unanswered) for each in report.rounds
    ]
    ends = ["With an outcome", "Without one"] if report.on_outcomes else ["Answered", "Reached but unanswered"]
    return pd.DataFrame(rows, columns=["Number", "Kind", "Drawn", *ends])


def quality(report: Report) -> pd.DataFrame:
    """Tabulate the model's metrics with and without the correction."""
    columns = {
        kind.title(): [metric(metrics, name) for name in METRIC_NAMES] for kind, metrics in report.quality.items()
    }
    return pd.DataFrame({"Figure": METRIC_NAMES.values(), **columns})


def quality_note(report: Report) -> str:
    """Say what the metrics are computed on."""
    whose = f"are for {as_noun(report.classes[1])}" if len(report.classes) == 2 else "are averaged over the classes"
    whom = (
        "AUC and sensitivity are those of the labelled cases."
        if report.assumes_class_alone
        else "The figures describe all cases, and their intervals carry the doubt about the prevalence."
    )
    return (
        f"AUC, sensitivity, specificity and predictive value {whose}. A case counts as called its most probable "
        f"class. {whom}"
    )


def provenance(report: Report) -> dict[str, str]:
    """List how the result was made."""
    words = report.words
    settings = report.settings
    given = assumptions.given_rates(report)
    rates = given and (
        f"{assumptions.rates_as_given(given, report.classes)}. {given.population}, per {given.unit}. {given.source}."
    )
    lines = {
        "Finished (UTC)": f"{report.finished_at:%Y-%m-%d %H:%M}",
        "Cases": f"{report.n_cases:,}, from {report.n_patients:,} patients",
        **({"Target": report.target} if report.target_reason else {}),
        words.labels.capitalize(): f"{report.n_labelled:,}",
        "Merged classes": f"{in_words(report.merge)} ({as_argument(report.merge)})" if report.merge else "None",
        "Objective": f"{settings['method']}, with {settings['unsupervised']}",
        "Estimator asked for": settings["phi"],
        "Population rates": rates or "None",
        "Statement": assumptions.statement_as_given(settings, words) or "None",
        "Network": (report.network or settings["network"]) + ", from saved weights" * bool(settings["weights"]),
        **({"Features": features_as_given(settings)} if report.features else {}),
        "Steps": str(settings["steps"] or "Default"),
        "Seed": str(settings["seed"]),
        "Device and time": f"{report.device}, {report.seconds:.1f} s",
        **({"Use of the GPU": report.device_note} if report.device_note else {}),
        "Versions": ", ".join(f"{name} {version}" for name, version in report.versions.items()),
    }
    if report.score_columns:
        del lines["Objective"], lines["Steps"]
        lines["Network"] = f"None. The scores are those of {columns_as_given(report.score_columns)}"
    return lines


def metric(metrics: Metrics, name: str) -> str:
    """Write one quality figure, which an earlier version may not have recorded."""
    return decimals(metrics.figures[name]) if name in metrics.figures else "Not recorded"


def _counted(title: str, counts: dict[str, int]) -> pd.DataFrame:
    total = max(sum(counts.values()), 1)
    rows = [(name, f"{count:,}", f"{count / total:.0%}") for name, count in counts.items()]
    return pd.DataFrame(rows, columns=[title, "Number", "Share"])
