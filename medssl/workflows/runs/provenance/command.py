"""The `medssl train` command that repeats a run, from inside the project's folder."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from medssl.learning.settings import RunSettings
from medssl.stats.merging import Merge, as_option
from medssl.stats.rates.population import Rates
from medssl.stats.rates.presets import LabelMeaning, presets_for
from medssl.store.folder import embeddings

# Every other setting's option is its own name. `left_out` is a remark, and no choice.
OPTION_NAMES = {"scores": "score"}
NO_OPTION = ("left_out",)


def command_of(settings: Mapping[str, Any], merge: Merge, meaning: LabelMeaning, folder: Path) -> str:
    """Return the command with each of a run's saved settings that is not the default, quoted for a POSIX shell."""
    defaults, chosen = json.loads(json.dumps([RunSettings().to_json(), settings]))
    words = ["medssl", "train", "."]
    for name, default in defaults.items():
        value = chosen[name]
        if value == default or name in NO_OPTION:
            continue
        option = "--" + OPTION_NAMES.get(name, name).replace("_", "-")
        match name:
            case "all_labelled":
                words += [word for each in value for word in (option, each)]
            case "phi_prior":
                words += [option, *map(str, value)]
            case "merge":
                words += [option, as_option(value)]
            case "rates":
                words += [option, _rates(Rates(**value), merge, meaning)]
            case "weights":
                words += [option, _from_folder(Path(value), folder.resolve())]
            case "embeddings":
                words += [option, embeddings.file_of(value)]
            case _:
                words += [option, ",".join(value) if isinstance(value, list) else str(value)]
    return shlex.join(words)


def _rates(rates: Rates, merge: Merge, meaning: LabelMeaning) -> str:
    """Name a preset, which brings its sample's size with it, or else write every digit of every rate."""
    for name, preset in presets_for(merge, meaning).items():
        if (preset.population, preset.low) == (rates.population, tuple(rates.low)):
            return name
    ranges = (dict.fromkeys(map(np.format_float_positional, ends)) for ends in zip(rates.low, rates.high, strict=True))
    return ",".join(f"{name}={'-'.join(ends)}" for name, ends in zip(merge.classes, ranges, strict=True))


def _from_folder(path: Path, folder: Path) -> str:
    return (path.resolve().relative_to(folder) if path.resolve().is_relative_to(folder) else path).as_posix()
