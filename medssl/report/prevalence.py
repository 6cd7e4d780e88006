"""The prevalence in a clinician's words: what is known of it, what that rests on, and what would narrow it."""

from medssl.report.phrases import EXACT, as_adjective, as_noun, percent, percent_style
from medssl.report.schema import Report
from medssl.stats.narrowing import AUDIT_READS, Remedy

ESTIMATOR_NAMES = {
    "auto": "The best that the data support",
    "images": "However the cases were chosen",
    "mm": "If only the class mattered",
    "by-appearance": "If only looks mattered",
    "queue": "From the random queue",
    "stated": "If the statement holds",
    "rates": "From population rates",
    "combined": "From the rates and the cases together",
    "balanced": "Assuming equally common classes",
    "mcar": "No correction",
    "mm-online": "Running mean during training",
    "mm-online-gradient": "Running mean, with a gradient through φ",
    "mle": "Joint maximum likelihood",
    "self-masked": "If only the class mattered",
}
# The estimates that rest on what the researcher knows, and that the data have been checked against.
INFORMED = {"rates": "the population rates", "combined": "the rates and the cases", "stated": "the statement"}
CONDITIONS = {
    "stated": "If the statement holds",
    "rates": "If the rates given apply",
    "combined": "If the rates given apply",
    "mm": "If only the class mattered",
}


def rounds_name(report: Report) -> str:
    """Name the report's rounds: they are "the audit" unless a learning round is among them."""
    words = report.words
    return "the rounds" if any(each.kind == "learning" for each in report.rounds) else f"the {words.audit}"


def estimator_name(report: Report, key: str) -> str:
    """Name one of the report's estimates."""
    words = report.words
    if key == "rounds":
        return f"From {rounds_name(report)}"
    if key == "by-appearance":
        return f"If only {words.looks} mattered"
    # Up to version 0.2, `mm` held a midpoint once the test of self-masked selection had rejected.
    is_midpoint = key == "mm" and "self-masked" in report.estimates
    return "Midway between the class and looks" if is_midpoint else ESTIMATOR_NAMES[key]


def headline(report: Report) -> str:
    """Say what is known: how common the class of interest is."""
    name = as_adjective(report.focus)
    found = report.prevalence[report.focus]
    whom = "all the readable nodules" if report.n_excluded else f"all {report.n_cases:,} cases"
    is_assumed = report.basis != "fully-labelled" and not report.assumes_class_alone
    condition = CONDITIONS.get(report.leader) if is_assumed else None
    if found.high - found.low < EXACT:
        return f"{condition + ', ' if condition else ''}{found.estimate:.1%} of {whom} are {name}."
    low, high, estimate = (f"{each:{percent_style(found)}}" for each in (found.low, found.high, found.estimate))
    if report.basis == "undetermined" and report.leader in ("images", "mm"):
        return f"The prevalence of {as_noun(report.focus)} among {whom} could be anything from {low} to {high}."
    start = f"{condition}, between" if condition else "Between"
    return f"{start} {low} and {high} of {whom} are {name}, most likely about {estimate}."


def basis_sentence(report: Report) -> str:
    """Say what is not known: what the figure in `headline` rests on, and what its range allows for."""
    words = report.words
    if report.basis == "fully-labelled":
        return f"This is a count of the {words.labels}, and no estimate."
    labelled = (
        f"{report.labelled_share[report.focus].estimate:.0%} of the {words.labelled} cases are "
        f"{as_adjective(report.focus)}"
    )
    if report.leader in ("queue", "rounds"):
        source = "the queue" if report.leader == "queue" else rounds_name(report)
        left_out = "came later" if report.on_outcomes else "were skipped or came later"
        unsampled = (
            f", except for {report.n_unsampled:,} cases that {left_out}: they are counted from their "
            "images, which assumes that a class looks the same throughout"
        )
        return (
            f"{labelled}, but the range comes from cases that {source} drew at random, so it does not depend on how "
            f"{words.readers} choose{unsampled * bool(report.n_unsampled)}."
        )
    if report.leader in INFORMED:
        return f"{labelled}; the figure rests on {INFORMED[report.leader]}, and is only as right as what was given."
    if report.basis == "undetermined" and report.leader == report.best:
        return f"{labelled}, but the model cannot yet tell what the {words.unlabelled} ones are."
    by_looks = "looks such as size" if words.looks == "looks" else "what the images and the reads show"
    if report.leader == "images":
        return (
            f"{labelled}, but the {words.labels} cannot show whether {words.readers} chose cases by their class or by "
            f"{by_looks}, so the range allows for either or both."
        )
    if report.leader == "mm":
        return f"{labelled}; the range assumes that {words.readers} chose cases by their class, and not by {by_looks}."
    alone = percent(report.estimates[report.best].prevalence[report.focus])
    return f"{labelled}; the figure is that of the estimator '{report.leader}', where the cases alone give {alone}."


def assumption_sentence(report: Report) -> str:
    """State what the primary estimate assumes about the choice of cases."""
    words = report.words
    by_images = (
        "given its class, a case's image does not affect whether it is labelled"
        if report.assumes_class_alone
        else f"cases were chosen by their class, their {words.looks} or both, and no unmeasured look pulled strongly "
        "against the class"
    )
    if report.basis == "fully-labelled" or (report.basis == "undetermined" and report.leader == "images"):
        return "Nothing is assumed about how cases were chosen."
    if report.leader in ("queue", "rounds"):
        sample = f"The random sample needs no assumption about how {words.readers} choose."
        if report.assumes_class_alone:
            return f"{sample} For any cases that it does not speak for, it is assumed that {by_images}."
        rest = f" For the other {report.n_unsampled:,} cases, it is assumed that {by_images}."
        return sample + rest * bool(report.n_unsampled)
    if report.leader in INFORMED:
        return f"What was given is right, since the primary estimate rests on {INFORMED[report.leader]}."
    if report.leader == report.best:
        return f"It is assumed that {by_images}."
    return f"The chosen estimator's own assumption holds: “{estimator_name(report, report.leader)}”."


def regions_sentence(report: Report) -> str:
    """Say which cases are like none of the labelled ones, if there are any."""
    words = report.words
    if not report.regions:
        return ""
    kinds = "; ".join(
        f"{each.n_cases:,} cases with {each.description}, of which {each.n_labelled or 'none'} "
        f"{'have' if each.n_labelled > 1 else 'has'} {words.a_label}"
        for each in report.regions
    )
    bounded = report.n_unsampled and (
        report.leader == report.best or (report.leader == "stated" and not report.settings["all_labelled"])
    )
    widened = ", and the range allows for their being of any class" if bounded else ""
    done = "verified" if report.on_outcomes else "read"
    return (
        f"Some cases are of a kind that has hardly been {done}: {kinds}. Their predictions are extrapolated{widened}."
    )


def odds_ratio_sentence(report: Report, name: str) -> str:
    """Explain the axis of the sensitivity plot."""
    words = report.words
    alike = "look alike" if words.looks == "looks" else "look alike and were read alike"
    return (
        f"Take two cases that {alike}, of which only one was {words.labelled}. How many times higher are its odds of "
        f"being {as_adjective(name)}? At 1, {words.readers} went by {words.looks} alone, and the {words.labels} are "
        f"missing at random. Otherwise they are missing not at random. The {words.labels} cannot settle this, so the "
        "curve shows every answer."
    )


def tipping_sentence(report: Report, name: str) -> str:
    """Say where the conclusion about the labels would tip."""
    words = report.words
    found = report.sensitivity[name]
    low, high = found.bounds
    bounds = f"Whatever the {words.unlabelled} cases are, the prevalence lies between {low:.0%} and {high:.0%}."
    if found.tipping_point is None:
        return bounds
    overstates = report.labelled_share[name].estimate > report.prevalence[name].estimate
    verb, side = ("overstate", "above") if overstates else ("understate", "below")
    return (
        f"The {words.labels} {verb} the prevalence of {as_noun(name)} as long as the odds ratio is {side} "
        f"{_odds_ratio(found.tipping_point)}. The primary estimate implies an odds ratio of "
        f"{_odds_ratio(found.implied[report.leader])}. {bounds}"
    )


def narrowing_sentences(report: Report) -> list[str]:
    """Say what would narrow the interval, the most effective first."""
    remedies = sorted(report.narrowing.items(), key=lambda item: item[1])
    names = _remedies(report)
    sentences = {remedy: f"{names[remedy]}: about {_points(width)} wide." for remedy, width in remedies}
    n_unlabelled = report.n_cases - report.n_labelled - report.n_excluded
    if "audit" in sentences and n_unlabelled <= AUDIT_READS:
        sentences["audit"] = f"{_adding_labels(report)} the other {n_unlabelled:,} would make it a count."
    return list(sentences.values())


def width_sentence(report: Report) -> str:
    """Say how wide the widest prevalence's interval is."""
    name, widest = max(report.prevalence.items(), key=lambda item: item[1].high - item[1].low)
    subject = f"The widest range, that of {name}," if len(report.classes) > 2 else "The range"
    return f"{subject} is {_points(widest.high - widest.low)} wide now."


def _remedies(report: Report) -> dict[Remedy, str]:
    words = report.words
    audit = "Following up" if report.needs_follow_up else "An audit of"
    columns = "whether the reads or some metadata columns" if words.looks != "looks" else "which metadata columns"
    return {
        "audit": f"{audit} {AUDIT_READS} cases drawn at random, which needs no assumption",
        "regions": f"{_adding_labels(report)} some of the cases that are now extrapolated",
        "statement": f"Stating {columns} alone decided what was {words.labelled}, if you know",
        "rates": "Giving the exact prevalence in the population that these cases came from, if it is known",
    }


def _adding_labels(report: Report) -> str:
    return "Following up" if report.needs_follow_up else "Labelling"


def _points(width: float) -> str:
    return f"{100 * width:.{1 if width < 0.03 else 0}f} points"


def _odds_ratio(ratio: float) -> str:
    return "over 99" if ratio > 99 else "under 0.01" if ratio < 0.01 else f"{ratio:.2g}"
