"""What the researcher told a run, in words: its target, merged classes, population rates, or how cases were chosen."""

from collections.abc import Mapping, Sequence
from typing import Any

from medssl.report.phrases import as_adjective, cases_of, percent
from medssl.report.schema import Report
from medssl.report.words import Words
from medssl.stats.merging import in_words
from medssl.stats.rates.population import Rates
from medssl.wording import counted


def target_sentence(report: Report) -> str:
    """Say whether the run learnt from reads or from outcomes, and why. It is empty where there was no choice."""
    return report.target_reason and f"This run is on the {report.target}: {report.target_reason}."


def reads_sentence(report: Report) -> str:
    """Say what a run on outcomes did with the readers' answers."""
    if not (reads := report.reads) or not reads.n_read:
        return ""
    read = f"The reads of {counted(reads.n_read, 'case')}"
    use = (
        f"{read} help to explain which were verified, and the model never sees them."
        if reads.are_covariates
        else f"{read} are not used, since they cannot have decided which were verified."
    )
    kept = f" A read is no diagnosis, so the {reads.n_excluded:,} read as unreadable or not a nodule are still counted."
    return use + kept * bool(reads.n_excluded)


def merge_sentence(report: Report) -> str:
    """Say which classes the run merged. It is empty if it merged none."""
    return f"This run counts {in_words(report.merge)}." if report.merge else ""


def rates_as_given(rates: Rates, classes: Sequence[str]) -> str:
    """Write out rates as they were typed, with any remainder filled in.

    >>> rates_as_given(Rates((0.69, 0.05), (0.95, 0.31)), ["benign", "malignant"])
    'benign 69% to 95%, malignant 5% to 31%'
    """
    ranges = (dict.fromkeys(f"{100 * end:.3g}%" for end in ends) for ends in zip(rates.low, rates.high, strict=True))
    return ", ".join(f"{as_adjective(name)} {' to '.join(ends)}" for name, ends in zip(classes, ranges, strict=False))


def statement_as_given(settings: Mapping[str, Any], words: Words) -> str:
    """Complete the words "the statement that" from a run's saved settings. It is empty where none was made."""
    columns = settings["chosen_by"]
    parts = [f"cases were chosen by {' and '.join(columns)} alone"] if columns else []
    parts += [f"every {cases_of(name, 'case')} was {words.labelled}" for name in settings["all_labelled"]]
    return ", and ".join(parts)


def given_rates(report: Report) -> Rates | None:
    """Return the population rates that the run was given, if any."""
    return Rates(**report.settings["rates"]) if report.settings["rates"] else None


def rates_sentence(report: Report) -> str:
    """Say which rates were given, and what the run did with them. It is empty without any."""
    if not (rates := given_rates(report)):
        return ""
    given = f"The population rates given were {rates_as_given(rates, report.classes)}."
    name = report.focus
    alone = f"The cases alone give {percent(report.estimates[report.best].prevalence[name])} {as_adjective(name)}."
    if "rates" in report.conflicts:
        use = "The two conflict, so the rates are not used."
    elif report.assumes_class_alone and rates.is_range:
        use = "This result first cut the range to that interval, so its figure for the rates is not theirs alone."
    elif report.leader == "combined":
        use = "The rates rule out some of that, so the primary estimate combines the two."
    elif report.leader == "rates":
        use = "The rates fit that and are the more precise, so they are the primary estimate."
    else:
        use = "The rates fit that, but do not narrow the primary estimate, so they are not used."
    chance = " These cases can differ a little from their population by chance."
    return f"{given} {alone} {use}" + chance * (report.leader in ("rates", "combined"))


def statement_sentence(report: Report) -> str:
    """Say what was stated about the choice of cases, if anything was, and what the run did with it."""
    if "stated" not in report.estimates:
        return ""
    given = f"It was stated that {statement_as_given(report.settings, report.words)}."
    own = f"{percent(report.estimates['stated'].prevalence[report.focus])} {as_adjective(report.focus)}"
    alone = percent(report.estimates[report.best].prevalence[report.focus])
    if "stated" in report.conflicts:
        return f"{given} The cases contradict that, so it is not used. It would give {own}."
    return f"{given} That gives {own}, where the cases alone give {alone}. They cannot confirm the statement."
