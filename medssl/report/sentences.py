"""A report in a clinician's words. The pages and `medssl report` say the same sentences."""

import numpy as np

from medssl.report import prevalence
from medssl.report.assumptions import (
    merge_sentence,
    rates_sentence,
    reads_sentence,
    statement_sentence,
    target_sentence,
)
from medssl.report.features import features_sentence
from medssl.report.phrases import as_adjective, capitalised, cases_of, factor, p_value, percent, times
from medssl.report.prevalence import INFORMED, estimator_name, rounds_name
from medssl.report.schema import IMPORT, Interval, ReaderBias, Report
from medssl.report.scores import in_sample_caution, scores_sentence
from medssl.report.text_tables import text_table
from medssl.stats.mechanism import SIGNIFICANCE
from medssl.stats.merging import in_words
from medssl.stats.reader_bias import clearest_pair
from medssl.wording import first_few

SOURCES = {
    "images": "the images",
    "mm": "the images",
    "queue": "the queue's cases",
    "rounds": "the cases drawn at random",
}
MAX_NAMED = 3


def clearest_ratio(report: Report) -> tuple[str, str, Interval]:
    """Return the class that was most clearly labelled more, the class labelled less, and the ratio of their φ.

    An estimator with no interval of its own has no say.
    """
    ratios = report.estimates[report.leader if report.leader in (*INFORMED, "mm") else report.best].phi_ratio
    ends = np.array([[(ratios[a][b].low, ratios[a][b].high) for b in report.classes] for a in report.classes])
    more, less = (report.classes[k] for k in clearest_pair(ends))
    return more, less, ratios[more][less]


def is_biased(report: Report) -> bool:
    """Return whether the informativeness test finds that the classes differ in φ."""
    return report.informative_p is not None and report.informative_p < SIGNIFICANCE


def verdict(report: Report) -> str:
    """Say whether the labels are biased, as the data alone show it."""
    words = report.words
    if report.basis == "fully-labelled":
        return f"Every case is {words.labelled}, so there is no selection to correct."
    if not report.readers_chose and report.on_outcomes:
        return "No case was verified in preference to another, so there is no sign of a bias."
    if not report.readers_chose:
        return "Labelling was unbiased: every case that the random queue showed was answered."
    if report.basis == "undetermined" and report.best != "rounds":
        return (
            f"The fraction of each class that was {words.labelled} (φ) cannot be determined from the images, because "
            f"the model cannot yet tell the classes apart. {words.add_labels} of each class and retrain, or "
            f"{'follow up cases drawn at random' if report.needs_follow_up else 'start an audit'}."
        )
    more, less, ratio = clearest_ratio(report)
    comparison = (
        f"{capitalised(cases_of(more))} were {factor(ratio.estimate)} times as likely as {cases_of(less, 'ones')} "
        f"to be {words.labelled} ({factor(ratio.low)} to {factor(ratio.high)})."
    )
    if not is_biased(report):
        # The most extreme of many ratios often excludes 1 by chance.
        lone = f" {comparison}" if len(report.classes) == 2 and ratio.low <= 1 and report.leader not in INFORMED else ""
        return f"There is no clear sign that {words.readers} {words.labelled} more of any class.{lone}"
    if ratio.low <= 1:
        return (
            f"{comparison} The {words.labelled} cases clearly differ from the rest, but too little is known to be "
            "sure how."
        )
    if report.leader in (report.best, "mm"):
        return comparison
    return f"Going by {INFORMED.get(report.leader, 'the data')}: {comparison}"


def phi_sentence(report: Report) -> str:
    """Say what fraction of the most and of the least labelled class got a label, where that can be told."""
    words = report.words
    if report.basis == "fully-labelled" or (report.basis == "undetermined" and report.best != "rounds"):
        return ""
    least, *_, most = sorted(report.classes, key=lambda name: report.phi[name].estimate)
    apart = f", leaving out {rounds_name(report)}" if report.rounds else ""
    return (
        f"An estimated {percent(report.phi[most])} of {cases_of(most)} were {words.labelled}, and "
        f"{percent(report.phi[least])} of {cases_of(least, 'ones')}{apart}."
    )


def imports_sentence(report: Report) -> str:
    """Say so if some imports clearly have more labels than others."""
    rates = [level.rate for level in report.pattern.labelling_rates.get(IMPORT, [])]
    if not rates or max(rate.low for rate in rates) <= min(rate.high for rate in rates):
        return ""
    done = "verified" if report.on_outcomes else "read"
    return f"Some imports have been {done} less than others, and the prevalence allows for that."


def readers_sentence(report: Report) -> str:
    """Name each reader who clearly labelled more of one class, where there are several readers."""
    readers = report.pattern.readers
    if len(readers) < 2 or not any(each.ratio and each.n_skipped + each.n_picked for each in readers):
        return ""
    named = [
        f"{each.name} labelled {_preference(each, each.ratio)}." for each in readers if each.ratio and each.is_biased
    ]
    if len(named) > MAX_NAMED:
        return f"{len(named)} of the {len(readers)} readers clearly labelled more of one class."
    rest = "No other reader" if named else "No single reader"
    return " ".join(named + [f"{rest} clearly labelled more of one class."] * (len(named) < len(readers)))


def reader_finding(reader: ReaderBias) -> str:
    """Say in a few words what one reader's choices show."""
    if reader.p is None or not reader.ratio:
        return "Cannot be told yet"
    if not reader.n_skipped and not reader.n_picked:
        return "Answered every case of the queue"
    if reader.p >= SIGNIFICANCE:
        return "No clear preference"
    verb = "Labelled" if reader.is_biased else "May have labelled"
    return f"{verb} {_preference(reader, reader.ratio)}, {p_value(reader.p)}"


def rounds_sentence(report: Report) -> str:
    """Compare the estimate from the audit with that from the images, once an audit has an answer."""
    words = report.words
    n_answers = sum(each.n_answered for each in report.rounds)
    n_open = sum(each.n_unanswered for each in report.rounds)
    source = rounds_name(report)
    if "rounds" not in report.estimates:
        few = (
            f"{n_answers:,} {words.answers} from {source} are too few for an estimate of their own. "
            "They train the model."
        )
        return few if n_answers and report.basis != "fully-labelled" else ""
    by_images = "mm" if report.assumes_class_alone else "images"
    own, images = (percent(report.estimates[key].prevalence[report.focus]) for key in ("rounds", by_images))
    if report.best != "rounds":
        outcome = f"The estimate from {source} is not yet the more precise, so it is not the primary one."
    elif set(report.conflicts) & {by_images, "queue"}:
        outcome = "The draws are random, so they overrule the other estimate."
    else:
        outcome = f"The two agree, and the estimate from {source} is the more precise."
    lost = "with no outcome" if report.on_outcomes else "unanswered"
    bounded = f" The interval allows for {n_open:,} {lost}, whatever their class." if n_open else ""
    return (
        f"{n_answers:,} {words.answers} on cases drawn at random give {own} {as_adjective(report.focus)}.{bounded} "
        f"{'The other cases' if report.on_outcomes else 'The images alone'} give {images}. {outcome}"
    )


def precision_sentence(report: Report) -> str:
    """Say how many random labels the weighted labels are worth."""
    words = report.words
    return (
        f"Once weighted to the pool, the {report.n_labelled:,} {words.labels} are worth "
        f"{report.effective_size:,.0f} random ones (the effective sample size)."
    )


def out_of_date(report: Report) -> str:
    """Say what has changed in the project since the run's snapshot, if anything has."""
    changes = [
        f"{count:,} {noun}{'s have' if count > 1 else ' has'} been {verb}"
        for count, noun, verb in (
            (report.outcomes_since, "outcome", "added or changed"),
            (report.labels_since, "answer", "added or changed"),
            (report.cases_since, "case", "imported"),
            (report.withdrawn_since, "case", "taken out of the study"),
            (report.locked_since, "case", "locked"),
        )
        if count
    ]
    changes += [f"the metadata ({first_few(report.columns_since, 5)}) has changed"] * bool(report.columns_since)
    agreed = "their consensus" if report.on_outcomes else "labels"
    changes += [f"the rule from answers to {agreed} has changed"] * report.rule_changed_since
    newer = f" Run {report.newer_run} is newer." if report.newer_run else ""
    return f"This result is out of date: {' and '.join(changes)} since.{newer}" if changes else ""


def excluded_sentence(report: Report) -> str:
    """Say how many cases were unreadable or not a nodule, if any were."""
    found = f"{report.n_excluded:,} {'was' if report.n_excluded == 1 else 'were'} found unreadable or not a nodule"
    if report.excluded_share:
        return f"Of the cases read, {found}. Such cases make up {percent(report.excluded_share)} of the pool."
    if report.n_excluded:
        return f"Of the cases read, {found}. That is too few to learn from, so the intervals allow for unseen ones."
    return ""


def equal_images_sentence(report: Report) -> str:
    """Say so if patients were joined because they share an image."""
    if not report.n_equal_images:
        return ""
    return f"Patients who share an image count as one patient, which concerns {report.n_equal_images:,} cases."


def locked_sentence(report: Report) -> str:
    """Say so if the result leaves out a test set."""
    n_left_out = report.n_locked - report.locked_since
    return f"These figures leave out the locked test set's cases, of which there are {n_left_out:,}." * bool(n_left_out)


def explanation(report: Report) -> str:
    """Return the sentences that follow the headline and its basis."""
    sentences = (verdict, imports_sentence, excluded_sentence, equal_images_sentence, locked_sentence)
    return " ".join(filter(None, (each(report) for each in sentences)))


def knowledge(report: Report) -> list[str]:
    """List what the researcher told the run, and what it did with that."""
    sentences = (target_sentence, reads_sentence, merge_sentence, rates_sentence, statement_sentence)
    return list(filter(None, (each(report) for each in (*sentences, features_sentence, scores_sentence))))


def cautions(report: Report) -> list[str]:
    """List what to know before trusting the figures, the most important first."""
    found = list(filter(None, [in_sample_caution(report)]))
    found += [_conflict(report, name) for name in report.conflicts]
    if report.assumes_class_alone and report.basis != "fully-labelled":
        found.append(
            "An earlier version made this result, without allowing for cases chosen by their looks. Its interval may "
            "be too narrow until it is retrained."
        )
    elif report.leader == "mm" and report.self_masked_p is not None and report.self_masked_p < SIGNIFICANCE:
        found.append("The chosen estimator assumes that only the class mattered, and a test shows that looks did too.")
    found += filter(None, [report.settings["left_out"]])
    found += report.features.cautions if report.features else []
    if not report.converged:
        found.append("The calibration did not converge. Retrain with another seed before you rely on it.")
    return found


def informative_sentence(report: Report) -> str:
    """Answer whether some classes were labelled more than others."""
    words = report.words
    if not report.readers_chose and report.basis != "fully-labelled":
        return (
            "This cannot be tested." if report.on_outcomes else "No. The log shows that no case was left out by choice."
        )
    if (p := report.informative_p) is None:
        return "This cannot be tested."
    if p < SIGNIFICANCE and clearest_ratio(report)[2].low <= 1:
        return (
            f"Probably. {words.labelled.capitalize()} cases look more like some classes than the rest do "
            f"({p_value(p)}), but the interval allows for the {words.unlabelled} ones not being what they look like."
        )
    if p < SIGNIFICANCE:
        return f"Yes. The classes differ in their chance of being {words.labelled} ({p_value(p)})."
    return f"No clear sign of it ({p_value(p)}). The intervals show how large a difference could have been missed."


def self_masked_sentence(report: Report) -> str:
    """Answer whether looks mattered within a class."""
    words = report.words
    if not report.readers_chose and report.basis != "fully-labelled":
        return "This cannot be tested." if report.on_outcomes else "No, for the same reason."
    if (p := report.self_masked_p) is None:
        return "This cannot be tested."
    if p < SIGNIFICANCE:
        differ = "differ" if report.on_outcomes else "look different"
        return (
            f"Yes. {words.labelled.capitalize()} cases {differ} from {words.unlabelled} ones "
            f"of the same class ({p_value(p)})."
        )
    return f"This cannot be ruled out. The test finds nothing ({p_value(p)}), but it misses most selection by size."


def summary(report: Report) -> str:
    """Write the report as plain text."""
    words = report.words
    rows = [
        (
            name,
            f"{report.labelled[name]:,}",
            f"{report.labelled_share[name].estimate:.0%}",
            percent(report.prevalence[name]),
            percent(report.phi[name]),
        )
        for name in report.classes
    ]
    counts = (words.labels.capitalize(), f"Share of {words.labels}")
    table = text_table(("Class", *counts, "Prevalence", f"Fraction {words.labelled} (φ)"), rows, right=counts)
    tests = (
        f"Were some classes {words.labelled} more than others? {informative_sentence(report)}\n"
        f"Did {words.looks} matter within a class? {self_masked_sentence(report)}"
    )
    opening = _lines(
        prevalence.headline(report), prevalence.basis_sentence(report), prevalence.regions_sentence(report)
    )
    findings = _lines(explanation(report), phi_sentence(report), readers_sentence(report), *knowledge(report))
    named = "\n".join(
        f"{estimator_name(report, key)}: {percent(answer.prevalence[report.focus])} {as_adjective(report.focus)}"
        for key, answer in report.estimates.items()
    )
    remedies = "\n- ".join(
        [f"{prevalence.width_sentence(report)} To narrow it:", *prevalence.narrowing_sentences(report)]
    )
    parts = [*cautions(report), opening, findings, table, named, tests, rounds_sentence(report)]
    parts += [remedies * bool(report.narrowing), precision_sentence(report)]
    return "\n\n".join(filter(None, [*parts, provenance(report), out_of_date(report)]))


def provenance(report: Report) -> str:
    """Say which run, labels and estimate the figures come from."""
    words = report.words
    merged = f" Merged classes: {in_words(report.merge)}." if report.merge else ""
    return (
        f"Run {report.run}{' (provisional)' if report.provisional else ''}, on {report.n_labelled:,} "
        f"{words.labels} among {report.n_cases:,} {'synthetic ' * report.synthetic}cases.{merged} "
        f"Primary estimate: {estimator_name(report, report.leader)}. Ranges are 95% intervals."
    )


def _lines(*sentences: str) -> str:
    return "\n".join(filter(None, sentences))


def _preference(reader: ReaderBias, ratio: Interval) -> str:
    more = cases_of(str(reader.more))
    return f"more of the {more} than of the {cases_of(str(reader.less), 'ones')}, by {times(ratio)} times"


def _conflict(report: Report, estimator: str) -> str:
    assumed = report.estimates[estimator].prevalence
    data = report.estimates[report.best].prevalence

    def excess(name: str) -> float:
        return round(max(assumed[name].estimate - data[name].high, data[name].low - assumed[name].estimate), 6)

    # With two classes the excesses are equal, and the later class is the one of interest.
    name = max(reversed(report.classes), key=excess)
    facts = (
        f"{assumed[name].estimate:.0%} {as_adjective(name)}, where {SOURCES[report.best]} give {percent(data[name])}."
    )
    if estimator == "stated":
        return f"The statement conflicts with these cases, so it is not used: it gives {facts}"
    if estimator in SOURCES and estimator != report.leader:
        return f"An assumption has failed: {SOURCES[estimator]} give {facts} The random sample is therefore used."
    if estimator == "rates":
        return (
            f"The population rates conflict with these cases: they say {facts} A pool is rarely the population, "
            "so the rates are not used."
        )
    return f"The chosen estimator '{estimator}' conflicts with these cases: it says {facts}"
