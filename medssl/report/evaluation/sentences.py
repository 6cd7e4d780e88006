"""An evaluation in a clinician's words."""

from medssl.report.evaluation.schema import AccuracyReport, Contrast, EvaluationReport, PairReport, PredictorReport
from medssl.report.phrases import as_adjective, capitalised, decimals, p_value, percent
from medssl.stats.verification.accuracy import MIN_VERIFIED
from medssl.wording import counted

SYNTHETIC = "These outcomes are synthetic, so the figures say nothing about real patients."
INTERVALS = "Intervals are 95%, and allow for a patient's several cases."
SMALL_GROUPS = (
    f'"Too few" means that fewer than {MIN_VERIFIED} verified cases stand behind a figure, or that the group has too '
    "few patients to report on. Among many subgroups, some will differ by chance."
)
# The sentence on the sensitivity analysis gives the figures at this odds ratio and at its inverse.
QUOTED_ODDS_RATIO = 4


def disease(report: EvaluationReport) -> str:
    """Name the disease so that it can follow "are", as in "malignant" or "rated 4 or 5"."""
    return as_adjective(" or ".join(report.positive))


def headline(report: EvaluationReport) -> str:
    """Say how many diseased cases the primary predictor finds, and how many of the others it clears."""
    found = report.primary
    is_corrected = bool(found.corrected.sensitivity or found.corrected.specificity)
    figures = found.corrected if is_corrected else found.naive
    if not (figures.sensitivity and figures.specificity):
        return (
            f"{capitalised(found.title)} cannot be judged yet. That needs verified cases with and without disease, and "
            f"of the cases that it scored, {found.n_diseased:,} and {found.n_verified - found.n_diseased:,} are."
        )
    among = "" if is_corrected else "Among the verified cases, "
    return capitalised(
        f"{among}with {found.positive_when} as positive, {found.title} finds "
        f"{percent(figures.sensitivity)} of the cases that are {disease(report)}, and clears "
        f"{percent(figures.specificity)} of the others."
    )


def naive_sentence(report: EvaluationReport) -> str:
    """Say how the verified cases alone would have it, where the headline is corrected."""
    found = report.primary
    if not (found.naive.sensitivity and found.naive.specificity and found.corrected.sensitivity):
        return ""
    if found.n_verified == found.n_cases:
        return "Every case that it scored is verified, so there is no verification bias to correct."
    return (
        "That is corrected for verification bias. On the verified cases alone, the sensitivity looks like "
        f"{found.naive.sensitivity.estimate:.0%} and the specificity like {found.naive.specificity.estimate:.0%}."
    )


def cases_sentence(report: EvaluationReport) -> str:
    """Count the cases, and say which outcomes are disease."""
    found = (
        f"{report.n_verified:,} of {counted(report.n_cases, 'case')} have an outcome, and {report.n_diseased:,} of "
        f"those are {disease(report)}. That counts as disease, and {' or '.join(report.negative)} as none."
    )
    if report.n_locked_left_out:
        found += f" The locked test set, with {counted(report.n_locked_left_out, 'case')}, is left out."
    if report.n_verified == report.n_cases or not report.corrected_prevalence:
        return found
    return f"{found} Among all the cases, the prevalence is estimated at {percent(report.corrected_prevalence)}."


def score_sentence(found: PredictorReport) -> str:
    """Say what a predictor's score is, and on how many cases it is judged."""
    return f"{found.score_note} That leaves {counted(found.n_cases, 'case')}, {found.n_verified:,} of them verified."


def assumption(report: EvaluationReport) -> str:
    """Say what the correction takes verification to have depended on."""
    if report.n_verified == report.n_cases:
        return ""
    if report.covariates:
        found = f"The correction assumes that verification depended only on {_listed(report.covariates)}."
    else:
        found = "The correction assumes that the cases were verified at random."
    if not report.covariates_dropped:
        return found
    return f"{found} Left out, for telling no more about it or the outcome: {_listed(report.covariates_dropped)}."


def cautions(report: EvaluationReport) -> list[str]:
    """List what to know before trusting the primary predictor's figures."""
    locked = (
        [f"These figures are from the test set. {report.test_set.summary}", report.test_set.no_model]
        if report.test_set
        else []
    )
    return [*filter(None, locked), *[SYNTHETIC] * report.synthetic, *report.primary.cautions]


def comparison_sentence(pair: PairReport) -> str:
    """Say which of two predictors tells disease apart better, by the corrected AUC if there is one."""
    if not (difference := pair.corrected.auc or pair.naive.auc):
        return f"Too few verified cases have a score from both {pair.first} and {pair.second} to compare them."
    verdict = "a higher AUC than" if difference.low > 0 else "a lower AUC than"
    if difference.low <= 0 <= difference.high:
        verdict = "no clearly different AUC from"
    among = "" if pair.corrected.auc else " on the verified cases"
    return f"{capitalised(pair.first)} has {verdict} {pair.second}{among}: {contrast(difference)}."


def contrast(found: Contrast, *, as_points: bool = False) -> str:
    """Write a difference, as percentage points if it is one of two shares.

    >>> contrast(Contrast(estimate=0.05, low=-0.012, high=0.11, p=0.12))
    '+0.050 (-0.012 to +0.110), p = 0.12'
    """
    ends = [f"{100 * each:+.1f}" if as_points else f"{each:+.3f}" for each in (found.estimate, found.low, found.high)]
    return f"{ends[0]}{' points' * as_points} ({ends[1]} to {ends[2]})" + (
        "" if found.p is None else f", {p_value(found.p)}"
    )


def calibration_sentence(report: EvaluationReport) -> str:
    """Say whether the primary predictor's probabilities can be taken at their word."""
    if report.primary.scale != "probability":
        return f"Calibration is for probabilities, and the scores of {report.primary.title} are not."
    found = report.curves["corrected"].calibration or report.curves["naive"].calibration
    if not (found and found.slope and found.intercept):
        return "The verified cases are too few, or too well separated, to judge the calibration."
    faults = {
        "too high": found.intercept.high < 0,
        "too low": found.intercept.low > 0,
        "too extreme": found.slope.high < 1,
        "too moderate": found.slope.low > 1,
    }
    verdict = " and ".join(fault for fault, is_clear in faults.items() if is_clear) or "not clearly miscalibrated"
    among = "" if report.curves["corrected"].calibration else " on the verified cases"
    return (
        f"The probabilities are {verdict}{among}: the slope is {decimals(found.slope)}, where 1 is right, and the "
        f"intercept is {decimals(found.intercept)}, where 0 is."
    )


def odds_ratio_sentence(report: EvaluationReport) -> str:
    """Say how far the figures move if verification depended on more than was recorded."""
    by_ratio = {each.odds_ratio: each for each in report.odds_ratios}
    more, less = (_both_rates(by_ratio.get(ratio)) for ratio in (QUOTED_ODDS_RATIO, 1 / QUOTED_ODDS_RATIO))
    if not (more and less):
        return ""
    return (
        f"Clinicians may have known more than was recorded. If verified cases had {QUOTED_ODDS_RATIO} times the odds "
        f"of disease of unverified ones that look alike, the sensitivity and the specificity would be {more}. "
        f"At 1/{QUOTED_ODDS_RATIO} of the odds, they would be {less}."
    )


def _both_rates(found: AccuracyReport | None) -> str:
    if not (found and found.sensitivity and found.specificity):
        return ""
    return f"{found.sensitivity.estimate:.0%} and {found.specificity.estimate:.0%}"


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
