"""A report in a clinician's words. The pages and `medssl report` say the same sentences."""

from itertools import permutations

from medssl.stats.mechanism import SIGNIFICANCE
from medssl.workflows.report import Figure, Report

ESTIMATOR_NAMES = {
    "mm": "From the images (method of moments)",
    "rates": "From population rates",
    "balanced": "Assuming equally common classes",
    "mcar": "No correction",
    "mm-online": "Running mean during training",
    "mm-online-gradient": "Running mean, with a gradient through φ",
    "mle": "Joint maximum likelihood",
    "self-masked": "If only the class affects labelling",
    "by-appearance": "If only appearance affects labelling",
}


def percent(figure: Figure) -> str:
    """
    >>> percent(Figure(estimate=0.321, low=0.27, high=0.378)), percent(Figure(estimate=0.021, low=0.004, high=0.05))
    ('32% (27% to 38%)', '2.1% (0.4% to 5.0%)')
    """
    style = ".1%" if figure.low < 0.03 or figure.high - figure.low < 0.04 else ".0%"
    return f"{figure.estimate:{style}} ({figure.low:{style}} to {figure.high:{style}})"


def p_value(p: float) -> str:
    return "p ≤ 0.001" if p <= 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def verdict(report: Report) -> str:
    """Whether the labels are biased, as the data alone show it."""
    if report.basis == "fully-labelled":
        return "Every case is labelled, so there is no selection to correct."
    if report.basis == "undetermined":
        return (
            "The chance of being labelled (φ) cannot be determined from the images, because the model cannot yet "
            "tell the classes apart. Label more cases of each class, then retrain."
        )
    found = report.estimates[report.leader if report.leader == "rates" else "mm"]
    more, less = max(permutations(report.classes, 2), key=lambda pair: found.phi_ratio[pair[0]][pair[1]].low)
    ratio = found.phi_ratio[more][less]
    comparison = (
        f"{more[:1].upper()}{more[1:]} cases were {ratio.estimate:.1f} times as likely to be labelled as {less} "
        f"ones ({ratio.low:.1f} to {ratio.high:.1f})."
    )
    if report.informative_p is not None and report.informative_p >= SIGNIFICANCE:
        # The most extreme of many ratios often excludes 1 by chance.
        lone = f" {comparison}" if len(report.classes) == 2 and ratio.low <= 1 and report.leader != "rates" else ""
        return f"The images show no clear sign of labelling that favours a class.{lone}"
    source = {"mm": "", "rates": "Going by the population rates: "}.get(report.leader, "Going by the images: ")
    return f"{source}{comparison}"


def share_sentence(report: Report) -> str:
    """About `malignant`, or else the class whose share the labels get most wrong."""

    def gap(name: str) -> tuple[bool, float]:
        return name.casefold() == "malignant", abs(
            report.prevalence[name].estimate - report.labelled_share[name].estimate
        )

    name = max(report.classes, key=gap)
    labelled, pool = report.labelled_share[name].estimate, report.prevalence[name]
    if report.basis == "fully-labelled":
        return f"{labelled:.0%} of the {report.n_labelled:,} cases are {name}."
    whom = "all the readable nodules" if report.n_excluded else f"all {report.n_cases:,} cases"
    start = f"{labelled:.0%} of the labels say {name}. Among {whom}, the share"
    if report.basis == "undetermined" and report.leader == "mm":
        return f"{start} could be anything from {pool.low:.0%} to {pool.high:.0%}."
    if report.leader == "mm":
        return f"{start} is about {percent(pool)}."
    source = "the population rates given" if report.leader == "rates" else f"the estimator '{report.leader}'"
    alone = report.estimates["mm"].prevalence[name]
    return f"{start} is {percent(pool)} by {source}. The images alone give {percent(alone)}."


def excluded_sentence(report: Report) -> str:
    """Empty where no case was excluded."""
    found = f"{report.n_excluded:,} {'was' if report.n_excluded == 1 else 'were'} found unreadable or not a nodule"
    if report.excluded_share:
        return f"Of the cases read, {found}. Such cases make up {percent(report.excluded_share)} of the pool."
    if report.n_excluded:
        return f"Of the cases read, {found}. That is too few to learn from, so the intervals allow for unseen ones."
    return ""


def cautions(report: Report) -> list[str]:
    """What to know before trusting the figures, most important first."""
    found = [_conflict(report, name) for name in report.conflicts]
    if report.basis == "span":
        found.append(
            "Within a class, how a case looks also affected whether it was labelled, so the usual correction would "
            "overshoot. The estimate from the images lies midway between two that err in opposite directions, and "
            "its interval spans both. Labels on a random sample, with no skips, would settle it."
        )
    if not report.converged:
        found.append("The calibration did not converge. Retrain with another seed before you rely on it.")
    return found


def informative_sentence(report: Report) -> str:
    if (p := report.informative_p) is None:
        return "This cannot be tested."
    if p < SIGNIFICANCE:
        return f"Yes. The classes differ in their chance of being labelled ({p_value(p)})."
    return f"No clear sign of it ({p_value(p)}). The intervals show how large a difference could have been missed."


def self_masked_sentence(report: Report) -> str:
    if (p := report.self_masked_p) is None:
        return "This cannot be tested."
    if p < SIGNIFICANCE:
        return f"Yes. Labelled cases look different from unlabelled ones of the same class ({p_value(p)})."
    return f"No clear sign of it ({p_value(p)}), which is what the correction assumes."


def summary(report: Report) -> str:
    """The report as plain text."""
    width = max(len(name) for name in [*report.classes, "Class"])
    rows = [
        f"{'Class':{width}}  {'Labels':>7}  {'Share of labels':>15}  {'Share of all cases':24}  Chance of a label (φ)"
    ]
    rows += [
        f"{name:{width}}  {report.labelled[name]:7,}  {report.labelled_share[name].estimate:15.0%}  "
        f"{percent(report.prevalence[name]):24}  {percent(report.phi[name])}"
        for name in report.classes
    ]
    tests = (
        f"Did labelling depend on the class? {informative_sentence(report)}\n"
        f"Did it also depend on appearance? {self_masked_sentence(report)}"
    )
    opening = f"{verdict(report)}\n{share_sentence(report)} {excluded_sentence(report)}".strip()
    return "\n\n".join([*cautions(report), opening, "\n".join(rows), tests, provenance(report)])


def provenance(report: Report) -> str:
    since = [
        f" {count:,} {noun}{'s have' if count > 1 else ' has'} been added since."
        for count, noun in ((report.labels_since, "answer"), (report.cases_since, "case"))
        if count
    ]
    return (
        f"Run {report.run}{' (provisional)' if report.provisional else ''}, on {report.n_labelled:,} labels among "
        f"{report.n_cases:,} {'synthetic ' if report.truth else ''}cases. Estimator: "
        f"{ESTIMATOR_NAMES[report.leader]}. Ranges are 95% intervals.{''.join(since)}"
    )


def _conflict(report: Report, estimator: str) -> str:
    assumed, data = report.estimates[estimator].prevalence, report.estimates["mm"].prevalence

    def excess(name: str) -> float:
        return round(max(assumed[name].estimate - data[name].high, data[name].low - assumed[name].estimate), 6)

    # With two classes the excesses are equal, and the later class is the one of interest.
    name = max(reversed(report.classes), key=excess)
    facts = f"{assumed[name].estimate:.0%} {name}, where the images give {percent(data[name])}."
    if estimator == "rates":
        return (
            f"The population rates conflict with these cases: they say {facts} A pool is rarely the population, "
            "so the rates do not lead."
        )
    return f"The chosen estimator '{estimator}' conflicts with these cases: it says {facts}"
