"""A report as tables of text. The pages and the HTML report show the same ones."""

from collections.abc import Sequence

import pandas as pd

from medssl.learning.settings import RunSettings
from medssl.report import assumptions, prevalence, sentences
from medssl.report.numbers import decimals, p_value, percent, times
from medssl.report.schema import Metrics, Pattern, ReaderBias, Report

QUALITY_NAMES = {
    "auc": "AUC",
    "log_loss": "Log-loss (lower is better)",
    "brier": "Brier score (lower is better)",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
}
ROUTE_NAMES = {
    "queue": "The random queue",
    "round": "A round",
    "browse": "Picked in Browse",
    "import": "Imported from a table",
}


def by_class(report: Report) -> pd.DataFrame:
    classes, truth = report.classes, report.truth
    base = min(classes, key=lambda name: report.phi[name].estimate)
    columns = {
        "Class": classes,
        "Labels": [f"{report.labelled[name]:,}" for name in classes],
        "Share of the labels": [percent(report.labelled_share[name]) for name in classes],
        "Prevalence": [percent(report.prevalence[name]) for name in classes],
        "True prevalence": truth and [f"{truth.prevalence[name]:.0%}" for name in classes],
        "Chance of a label (φ)": [percent(report.phi[name]) for name in classes],
        "Truly labelled": truth and [f"{truth.phi[name]:.0%}" for name in classes],
        f"Times that of {base}": ["1" if name == base else times(report.phi_ratio[name][base]) for name in classes],
    }
    return pd.DataFrame({title: cells for title, cells in columns.items() if cells})


def estimators(report: Report) -> pd.DataFrame:
    """Each class's prevalence by each estimate."""
    rows = [
        [
            prevalence.estimator_name(report, key) + " (primary)" * (key == report.leader),
            *(percent(answer.prevalence[name]) for name in report.classes),
        ]
        for key, answer in report.estimates.items()
    ]
    return pd.DataFrame(rows, columns=["Estimate", *(f"Prevalence of {name}" for name in report.classes)])


def readers(habits: Sequence[ReaderBias]) -> pd.DataFrame:
    rows = [
        (each.name, f"{each.n_answered:,}", f"{each.n_picked:,}", f"{each.n_skipped:,}", sentences.habit_finding(each))
        for each in habits
    ]
    return pd.DataFrame(rows, columns=["Reader", "Answers", "Of which picked or imported", "Skips", "Finding"])


def dates(habit: ReaderBias) -> str:
    return " to ".join(dict.fromkeys(f"{at:%Y-%m-%d}" for at in (habit.first_at, habit.last_at)))


def routes(pattern: Pattern) -> pd.DataFrame:
    counts = {f"Labelled: {ROUTE_NAMES.get(route, route).lower()}": n for route, n in pattern.routes.items()}
    return _counted("Cases", counts | {"Skipped": pattern.n_skipped, "Never shown": pattern.n_never_shown})


def skip_reasons(pattern: Pattern) -> pd.DataFrame:
    return _counted("Reason for a skip", pattern.skip_reasons)


def rounds(report: Report) -> pd.DataFrame:
    rows = [(each.id, each.kind.title(), each.n_drawn, each.n_answered, each.n_unanswered) for each in report.rounds]
    return pd.DataFrame(rows, columns=["Round", "Kind", "Drawn", "Answered", "Reached but unanswered"])


def quality(report: Report) -> pd.DataFrame:
    columns = {
        kind.title(): [_figure(judged, name) for name in QUALITY_NAMES] for kind, judged in report.quality.items()
    }
    return pd.DataFrame({"Figure": QUALITY_NAMES.values(), **columns})


def quality_note(report: Report) -> str:
    whose = f"are for {report.classes[1]}" if len(report.classes) == 2 else "are averaged over the classes"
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
    """How the result was made."""
    settings, chosen = report.settings, RunSettings.from_json(report.settings)
    rates = chosen.rates and (
        f"{assumptions.rates_as_given(chosen.rates, report.classes)}. {chosen.rates.population}, per "
        f"{chosen.rates.unit}. {chosen.rates.source}."
    )
    return {
        "Finished (UTC)": f"{report.finished_at:%Y-%m-%d %H:%M}",
        "Cases": f"{report.n_cases:,}, from {report.n_patients:,} patients",
        "Labels": f"{report.n_labelled:,}",
        "Objective": f"{settings['method']}, with {settings['unsupervised']}",
        "Estimator asked for": settings["phi"],
        "Population rates": rates or "None",
        "Statement": assumptions.statement_as_given(chosen) or "None",
        "Network": (report.network or settings["network"]) + ", from saved weights" * bool(settings["weights"]),
        "Steps": str(settings["steps"] or "Default"),
        "Seed": str(settings["seed"]),
        "Device and time": f"{report.device}, {report.seconds:.1f} s",
        "Versions": ", ".join(f"{name} {version}" for name, version in report.versions.items()),
    }


def side_by_side(reports: Sequence[Report]) -> pd.DataFrame:
    def column(report: Report) -> dict[str, str]:
        tests = {"Depends on the class": report.informative_p, "Depends on appearance": report.self_masked_p}
        return {
            "Primary estimate": prevalence.estimator_name(report, report.leader),
            **{f"Prevalence of {name}": percent(each) for name, each in report.prevalence.items()},
            **{f"Chance of a label, {name}": percent(each) for name, each in report.phi.items()},
            **{name: "Not testable" if p is None else p_value(p) for name, p in tests.items()},
            **{title: _figure(report.quality["corrected"], name) for name, title in QUALITY_NAMES.items()},
            **provenance(report),
        }

    return pd.DataFrame({f"Run {each.run}": column(each) for each in reports}).fillna("").reset_index(names="Figure")


def _figure(judged: Metrics, name: str) -> str:
    return decimals(judged.figures[name]) if name in judged.figures else "Not recorded"


def _counted(title: str, counts: dict[str, int]) -> pd.DataFrame:
    total = max(sum(counts.values()), 1)
    rows = [(name, f"{count:,}", f"{count / total:.0%}") for name, count in counts.items()]
    return pd.DataFrame(rows, columns=[title, "Number", "Share"])
