"""A report in a clinician's words. The pages and `medssl report` say the same sentences."""

from itertools import permutations

from medssl.stats.mechanism import SIGNIFICANCE
from medssl.workflows.numbers import factor, p_value, percent, times
from medssl.workflows.report import IMPORT, Figure, Habit, Report

ESTIMATOR_NAMES = {
    "mm": "From the images (method of moments)",
    "queue": "From the random queue",
    "rounds": "From the rounds",
    "rates": "From population rates",
    "balanced": "Assuming equally common classes",
    "mcar": "No correction",
    "mm-online": "Running mean during training",
    "mm-online-gradient": "Running mean, with a gradient through φ",
    "mle": "Joint maximum likelihood",
    "self-masked": "If only the class affects labelling",
    "by-appearance": "If only appearance affects labelling",
}
SOURCES = {"mm": "the images", "queue": "the queue's cases", "rounds": "the rounds"}
MAX_NAMED = 3
# Past this width, an interval from worst cases has no middle worth quoting.
VAGUE = 0.25


def clearest_ratio(report: Report) -> tuple[str, str, Figure]:
    """The favoured class, the other, and their ratio. An assumption other than population rates has no say."""
    ratios = report.estimates["rates" if report.leader == "rates" else report.best].phi_ratio
    more, less = max(permutations(report.classes[::-1], 2), key=lambda pair: ratios[pair[0]][pair[1]].low)
    return more, less, ratios[more][less]


def is_biased(report: Report) -> bool:
    return report.informative_p is not None and report.informative_p < SIGNIFICANCE


def verdict(report: Report) -> str:
    """Whether the labels are biased, as the data alone show it."""
    if report.basis == "fully-labelled":
        return "Every case is labelled, so there is no selection to correct."
    if not report.readers_chose:
        return "Labelling was unbiased: every case that the random queue showed was answered."
    if report.basis == "undetermined" and report.best != "rounds":
        return (
            "The chance of being labelled (φ) cannot be determined from the images, because the model cannot yet "
            "tell the classes apart. Label more cases of each class and retrain, or start an audit round."
        )
    more, less, ratio = clearest_ratio(report)
    comparison = (
        f"{more[:1].upper()}{more[1:]} cases were {factor(ratio.estimate)} times as likely as {less} ones to be "
        f"labelled ({factor(ratio.low)} to {factor(ratio.high)})."
    )
    if not is_biased(report):
        # The most extreme of many ratios often excludes 1 by chance.
        lone = f" {comparison}" if len(report.classes) == 2 and ratio.low <= 1 and report.leader != "rates" else ""
        return f"There is no clear sign of labelling that favours a class.{lone}"
    if report.leader == report.best:
        return comparison
    return f"Going by the {'population rates' if report.leader == 'rates' else 'data'}: {comparison}"


def share_sentence(report: Report) -> str:
    name = report.focus
    labelled, pool = report.labelled_share[name].estimate, report.prevalence[name]
    if report.basis == "fully-labelled":
        return f"{labelled:.0%} of the {report.n_labelled:,} cases are {name}."
    whom = "all the readable nodules" if report.n_excluded else f"all {report.n_cases:,} cases"
    start = f"{labelled:.0%} of the labels say {name}. Among {whom}, the share"
    if report.basis == "undetermined" and report.leader == report.best and pool.high - pool.low > VAGUE:
        return f"{start} could be anything from {pool.low:.0%} to {pool.high:.0%}."
    if report.leader == report.best:
        return f"{start} is about {percent(pool)}."
    source = "the population rates given" if report.leader == "rates" else f"the estimator '{report.leader}'"
    alone = report.estimates[report.best].prevalence[name]
    return f"{start} is {percent(pool)} by {source}. {SOURCES[report.best].capitalize()} alone give {percent(alone)}."


def imports_sentence(report: Report) -> str:
    """Empty unless some imports clearly have more labels than others."""
    rates = [level.rate for level in report.pattern.labelling_rates.get(IMPORT, [])] if report.pattern else []
    if not rates or max(rate.low for rate in rates) <= min(rate.high for rate in rates):
        return ""
    return "Some imports have been read less than others, and the share allows for that."


def readers_sentence(report: Report) -> str:
    """Names each reader whose own choices clearly favoured a class. Empty where there are not several readers."""
    readers = report.pattern.readers if report.pattern else []
    if len(readers) < 2 or not any(each.ratio and each.n_skipped + each.n_picked for each in readers):
        return ""
    named = [
        f"{each.name} favoured {each.more} cases over {each.less} ones, by {times(each.ratio)} times."
        for each in readers
        if each.ratio and each.is_biased
    ]
    if len(named) > MAX_NAMED:
        return f"{len(named)} of the {len(readers)} readers clearly favoured a class."
    rest = "No other reader" if named else "No single reader"
    return " ".join(named + [f"{rest} clearly favoured a class."] * (len(named) < len(readers)))


def habit_finding(habit: Habit) -> str:
    if habit.p is None or not habit.ratio:
        return "Cannot be told yet"
    if not habit.n_skipped and not habit.n_picked:
        return "Answered every case of the queue"
    if not habit.is_biased:
        return "No clear preference"
    return f"Favours {habit.more} over {habit.less}: {times(habit.ratio)} times, {p_value(habit.p)}"


def rounds_sentence(report: Report) -> str:
    """The rounds' estimate against that of the images. Empty before any round has enough answers."""
    if "rounds" not in report.estimates:
        return ""
    own, images = (percent(report.estimates[key].prevalence[report.focus]) for key in ("rounds", "mm"))
    n_answers, n_open = (sum(getattr(each, name) for each in report.rounds) for name in ("n_answered", "n_unanswered"))
    if report.best != "rounds":
        outcome = "The rounds are not yet the more precise, so they do not lead."
    elif report.conflicts and set(report.conflicts) & {"mm", "queue"}:
        outcome = "The rounds assume nothing about readers, so they overrule the other."
    else:
        outcome = "The two agree, and the rounds are the more precise."
    bounded = f" The interval allows for {n_open:,} unanswered, whatever their class." if n_open else ""
    return (
        f"{n_answers:,} answers on cases drawn at random give {own} {report.focus}.{bounded} The images alone give "
        f"{images}. {outcome}"
    )


def precision_sentence(report: Report) -> str:
    if report.effective_size is None:
        return ""
    return (
        f"Once weighted to the pool, the {report.n_labelled:,} labels are worth {report.effective_size:,.0f} random "
        "ones (the effective sample size)."
    )


def out_of_date(report: Report) -> str:
    """Empty unless the project has changed since the run's snapshot."""
    changes = [
        f"{count:,} {noun}{'s have' if count > 1 else ' has'} been {verb}"
        for count, noun, verb in (
            (report.labels_since, "answer", "added or changed"),
            (report.cases_since, "case", "imported"),
            (report.withdrawn_since, "case", "withdrawn"),
        )
        if count
    ]
    newer = f" Run {report.newer_run} is newer." if report.newer_run else ""
    return f"This result is out of date: {' and '.join(changes)} since.{newer}" if changes else ""


def excluded_sentence(report: Report) -> str:
    """Empty where no case was excluded."""
    found = f"{report.n_excluded:,} {'was' if report.n_excluded == 1 else 'were'} found unreadable or not a nodule"
    if report.excluded_share:
        return f"Of the cases read, {found}. Such cases make up {percent(report.excluded_share)} of the pool."
    if report.n_excluded:
        return f"Of the cases read, {found}. That is too few to learn from, so the intervals allow for unseen ones."
    return ""


def explanation(report: Report) -> str:
    """What follows the verdict."""
    return " ".join(filter(None, (each(report) for each in (share_sentence, imports_sentence, excluded_sentence))))


def cautions(report: Report) -> list[str]:
    """What to know before trusting the figures, most important first."""
    found = [_conflict(report, name) for name in report.conflicts]
    if report.basis == "span" and report.best == "mm":
        found.append(
            "Within a class, how a case looks also affected whether it was labelled, so the usual correction would "
            "overshoot. The estimate from the images lies midway between two that err in opposite directions, and "
            "its interval spans both. An audit round would settle it."
        )
    if not report.converged:
        found.append("The calibration did not converge. Retrain with another seed before you rely on it.")
    return found


def informative_sentence(report: Report) -> str:
    if not report.readers_chose and report.basis != "fully-labelled":
        return "No. The log shows that no case was left out by choice."
    if (p := report.informative_p) is None:
        return "This cannot be tested."
    if p < SIGNIFICANCE:
        return f"Yes. The classes differ in their chance of being labelled ({p_value(p)})."
    return f"No clear sign of it ({p_value(p)}). The intervals show how large a difference could have been missed."


def self_masked_sentence(report: Report) -> str:
    if not report.readers_chose and report.basis != "fully-labelled":
        return "No, for the same reason."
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
    opening = "\n".join(filter(None, [verdict(report), explanation(report), readers_sentence(report)]))
    parts = [*cautions(report), opening, "\n".join(rows), tests, rounds_sentence(report), precision_sentence(report)]
    return "\n\n".join(filter(None, [*parts, provenance(report), out_of_date(report)]))


def provenance(report: Report) -> str:
    return (
        f"Run {report.run}{' (provisional)' if report.provisional else ''}, on {report.n_labelled:,} labels among "
        f"{report.n_cases:,} {'synthetic ' if report.truth else ''}cases. Estimator: "
        f"{ESTIMATOR_NAMES[report.leader]}. Ranges are 95% intervals."
    )


def _conflict(report: Report, estimator: str) -> str:
    assumed, data = report.estimates[estimator].prevalence, report.estimates[report.best].prevalence

    def excess(name: str) -> float:
        return round(max(assumed[name].estimate - data[name].high, data[name].low - assumed[name].estimate), 6)

    # With two classes the excesses are equal, and the later class is the one of interest.
    name = max(reversed(report.classes), key=excess)
    facts = f"{assumed[name].estimate:.0%} {name}, where {SOURCES[report.best]} give {percent(data[name])}."
    if estimator in SOURCES:
        return f"An assumption has failed: {SOURCES[estimator]} give {facts} The random sample therefore leads."
    if estimator == "rates":
        return (
            f"The population rates conflict with these cases: they say {facts} A pool is rarely the population, "
            "so the rates do not lead."
        )
    return f"The chosen estimator '{estimator}' conflicts with these cases: it says {facts}"
