"""What the researcher told a run, in words: population rates, a statement, and any other choice."""

from dataclasses import fields

from medssl.learning.settings import RunSettings
from medssl.report.numbers import percent
from medssl.report.schema import Report
from medssl.stats.rates.population import Rates

# The other settings, by the options of `medssl train` that give them.
OPTIONS = ("method", "phi", "unsupervised", "network", "threshold_power", "steps", "seed", "device")


def rates_as_given(rates: Rates, classes: list[str] | tuple[str, ...]) -> str:
    """Write out rates as they were typed, with any remainder filled in.

    >>> rates_as_given(Rates((0.69, 0.05), (0.95, 0.31)), ["benign", "malignant"])
    'benign 69% to 95%, malignant 5% to 31%'
    """
    ranges = (dict.fromkeys(f"{100 * end:.3g}%" for end in ends) for ends in zip(rates.low, rates.high, strict=True))
    return ", ".join(f"{name} {' to '.join(ends)}" for name, ends in zip(classes, ranges, strict=False))


def statement_as_given(settings: RunSettings) -> str:
    """Complete the words "the statement that". Empty where none was made."""
    parts = [f"cases were chosen by {' and '.join(settings.chosen_by)} alone"] * bool(settings.chosen_by)
    parts += [f"every {name} case was labelled" for name in settings.all_labelled]
    return ", and ".join(parts)


def settings_in_words(settings: RunSettings, classes: list[str] | tuple[str, ...]) -> str:
    """List the settings that differ from the default."""
    defaults = {field.name: field.default for field in fields(settings)}
    parts = [f"population rates of {rates_as_given(settings.rates, classes)}"] if settings.rates else []
    if stated := statement_as_given(settings):
        parts.append(f"the statement that {stated}")
    for name in OPTIONS:
        if (value := getattr(settings, name)) != defaults[name]:
            parts.append(f"{name.replace('_', ' ')} {value}")
    parts += ["saved weights"] * bool(settings.weights)
    return "; ".join(parts) or "the default settings"


def rates_sentence(report: Report) -> str:
    """Say which rates were given, and what the run did with them. Empty without any."""
    if not (rates := RunSettings.from_json(report.settings).rates):
        return ""
    given = f"The population rates given were {rates_as_given(rates, report.classes)}."
    name = report.focus
    alone = f"The cases alone give {percent(report.estimates[report.best].prevalence[name])} {name}."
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
    """Say what was stated about the choice of cases, and what the run did with it. Empty if nothing was."""
    if "stated" not in report.estimates:
        return ""
    given = f"It was stated that {statement_as_given(RunSettings.from_json(report.settings))}."
    name = report.focus
    own, alone = (percent(report.estimates[key].prevalence[name]) for key in ("stated", report.best))
    if "stated" in report.conflicts:
        return f"{given} The cases contradict that, so it is not used. It would give {own} {name}."
    return f"{given} That gives {own} {name}, where the cases alone give {alone}. They cannot confirm the statement."
