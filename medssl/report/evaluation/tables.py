"""An evaluation's tables, as rows of text by their headings, and the whole of it for a terminal."""

from medssl.report.evaluation import sentences
from medssl.report.evaluation.schema import AccuracyReport, EvaluationReport, PredictorReport, SideBySide
from medssl.report.phrases import capitalised, decimals
from medssl.report.schema import Interval
from medssl.report.text_tables import text_table

Rows = list[dict[str, str]]

NAIVE = "Naive (verified cases alone)"
CORRECTED = "Corrected"
TOO_FEW = "too few"
NO_FIGURE = "–"
FIGURE_NAMES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV", "auc": "AUC"}
MAIN_FIGURES = ("sensitivity", "specificity", "auc")


def accuracy(found: SideBySide) -> Rows:
    """Return each figure of one predictor, naive and corrected side by side."""
    return [
        {"Figure": title, NAIVE: _cell(found.naive, name), CORRECTED: _cell(found.corrected, name)}
        for name, title in FIGURE_NAMES.items()
    ]


def everyone(report: EvaluationReport) -> Rows:
    """Return two rows for each predictor: its naive figures, and its corrected ones."""
    rows = []
    for found in report.predictors:
        about = {"Judged": capitalised(found.title), "Positive": found.positive_when, "Verified": _verified(found)}
        rows += _naive_and_corrected(about, found)
    return rows


def confusion(report: EvaluationReport, figures: AccuracyReport) -> Rows:
    """Return the primary predictor's results against the outcomes. Estimated counts are rounded."""
    if not (found := figures.confusion):
        return []
    diseased = capitalised(sentences.disease(report))
    sides = {
        f"Positive: {report.primary.positive_when}": (found.true_positive, found.false_positive),
        "Negative": (found.false_negative, found.true_negative),
    }
    return [
        {"Test result": side, diseased: f"{ill:,.0f}", "The others": f"{well:,.0f}"}
        for side, (ill, well) in sides.items()
    ]


def calibration(report: EvaluationReport) -> Rows:
    """Return the slope and the intercept, if the primary predictor has them."""
    found = {NAIVE: report.curves["naive"].calibration, CORRECTED: report.curves["corrected"].calibration}

    def cell(kind: str, name: str) -> str:
        return decimals(figure) if (figure := getattr(found[kind], name, None)) else NO_FIGURE

    names = ("slope", "intercept") if any(found.values()) else ()
    return [{"Figure": name.title(), **{kind: cell(kind, name) for kind in found}} for name in names]


def comparisons(report: EvaluationReport) -> Rows:
    """Return two rows for each pair: its naive differences, and its corrected ones."""
    rows = []
    for pair in report.comparisons:
        about = {
            "Difference": f"{capitalised(pair.first)} less {pair.second}",
            "Verified": f"{pair.n_verified:,} of {pair.n_cases:,}",
        }
        for kind, found in (("Naive", pair.naive), (CORRECTED, pair.corrected)):
            cells = {
                FIGURE_NAMES[name]: sentences.contrast(each, as_points=name != "auc")
                if (each := getattr(found, name))
                else NO_FIGURE
                for name in MAIN_FIGURES
            }
            rows.append({**about, "Estimate": kind, **cells})
            about = dict.fromkeys(about, "")
    return rows


def subgroups(report: EvaluationReport) -> Rows:
    """Return each subgroup's verification rate and prevalence."""
    return [
        {
            "Subgroup": group.name,
            "Verified": f"{group.n_verified:,} of {group.n_cases:,}",
            "Verification rate": _share(group.verification_rate),
            "Prevalence if verified": _share(group.naive_prevalence),
            "Prevalence, corrected": _share(group.corrected_prevalence),
        }
        for group in report.subgroups
    ]


def subgroup_accuracy(report: EvaluationReport, predictor: PredictorReport) -> Rows:
    """Return one predictor's figures in each subgroup that is large enough to have any."""
    rows = []
    for group in report.subgroups:
        if found := group.accuracy.get(predictor.title):
            rows += _naive_and_corrected({"Subgroup": group.name, "Verified": _verified(found)}, found, TOO_FEW)
    return rows


def as_text(report: EvaluationReport) -> str:
    """Return what `medssl evaluate` prints."""
    primary = report.primary
    others = report.predictors[1:]
    blocks = [
        [sentences.headline(report), sentences.naive_sentence(report), *sentences.cautions(report), report.out_of_date],
        [_as_table(accuracy(primary))],
        [sentences.cases_sentence(report), sentences.score_sentence(primary), sentences.INTERVALS],
        [sentences.assumption(report), sentences.odds_ratio_sentence(report)],
        [sentences.calibration_sentence(report)] * (primary.scale == "probability"),
        _titled(NAIVE, confusion(report, primary.naive)),
        _titled("All the cases that it scored, estimated", confusion(report, primary.corrected)),
        _titled("Each on the cases that it scored", everyone(report) if others else []),
        list(dict.fromkeys(each.score_note for each in others if each.score_note != primary.score_note)),
        [caution for each in others for caution in each.cautions],
        _titled("Paired, on the cases that both scored", comparisons(report)),
        [report.diameter_note],
    ]
    if report.by:
        judged = [each for each in report.predictors if not each.is_reference]
        blocks.append(_titled(f"By {report.by}", subgroups(report)))
        blocks += [
            _titled(f"{capitalised(each.title)}, by {report.by}", subgroup_accuracy(report, each)) for each in judged
        ]
        blocks.append([sentences.SMALL_GROUPS])
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in blocks)))


def _titled(title: str, rows: Rows) -> list[str]:
    return [f"{title}:", _as_table(rows)] if rows else []


def _as_table(rows: Rows) -> str:
    return text_table(list(rows[0]), [list(row.values()) for row in rows])


def _naive_and_corrected(about: dict[str, str], found: SideBySide, missing: str = NO_FIGURE) -> Rows:
    def cells(figures: AccuracyReport) -> dict[str, str]:
        # With no table at all, the figures were not withheld but cannot be worked out.
        blank = missing if figures.confusion else NO_FIGURE
        return {FIGURE_NAMES[name]: _cell(figures, name, blank) for name in MAIN_FIGURES}

    return [
        {**about, "Estimate": "Naive", **cells(found.naive)},
        {**dict.fromkeys(about, ""), "Estimate": CORRECTED, **cells(found.corrected)},
    ]


def _verified(found: SideBySide) -> str:
    return f"{found.n_verified:,} of {found.n_cases:,}"


def _cell(figures: AccuracyReport, name: str, missing: str = NO_FIGURE) -> str:
    if not (found := getattr(figures, name)):
        return missing
    return decimals(found) if name == "auc" else _share(found)


def _share(found: Interval | None) -> str:
    return f"{found.estimate:.1%} ({found.low:.1%} to {found.high:.1%})" if found else TOO_FEW
