"""Which cases keep their label, which lose it, and which are held out for the test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.tables import KEY, column_name, read_table, to_number
from medssl.workflows.benchmark.datasets import Dataset

LABELLED = "L"
HIDDEN = "U"
TEST = "T"
UNUSED = ""
TEST_FRACTION = 0.3
DEFAULT_N_DRAWS = 3
# The chances of a label for benign and for malignant cases.
NODULE_SCENARIOS = {"favour_malignant": (0.10, 0.50), "favour_benign": (0.30, 0.06), "few_labels": (0.03, 0.15)}
AT_RANDOM_CHANCE = 0.23
# In `favour_rare`, the chances of a label for the commonest and for the rarest class.
FAVOUR_RARE_CHANCES = (0.01, 0.50)


@dataclass(frozen=True)
class Draw:
    """One labelling of a set. `roles` holds LABELLED, HIDDEN, TEST or UNUSED for every case."""

    scenario: str
    number: int
    roles: NDArray


def read_draws(paths: Sequence[Path], data: Dataset, scenarios: Sequence[str], n_draws: int | None) -> list[Draw]:
    """Read draws from columns named `scenario.number`, which hold L, U or T. A case with no row is not used."""
    draws = []
    seen = Counter[str]()
    for path in paths:
        for column, roles in _roles(path, data).items():
            scenario = column.rpartition(".")[0] or column
            draws.append(Draw(scenario, seen[scenario], roles))
            seen[scenario] += 1
    wanted = {column_name(name) for name in scenarios} or set(seen)
    if unknown := wanted - set(seen):
        raise MedsslError(f"The draws have no scenario '{unknown.pop()}'. They have {', '.join(seen)}.")
    return [draw for draw in draws if draw.scenario in wanted and draw.number < (n_draws or len(draws))]


def _roles(path: Path, data: Dataset) -> dict[str, NDArray]:
    table = read_table(path)
    places = {case_id: place for place, case_id in enumerate(data.case_ids)}
    columns = [column for column in table.columns if column != KEY]
    roles = np.full((len(columns), len(places)), UNUSED, "U1")
    for row in table.rows:
        cells = [row.cells[column].upper() for column in columns]
        if row.text(KEY) not in places:
            raise row.error("the draws name a case that the data does not have")
        if set(cells) - {LABELLED, HIDDEN, TEST, UNUSED}:
            raise row.error("each cell of the draws must be L, U, T or empty")
        roles[:, places[row.text(KEY)]] = cells
    return dict(zip(columns, roles, strict=True))


def make_draws(data: Dataset, scenarios: Sequence[str], n_draws: int | None, seed: int) -> list[Draw]:
    """Simulate the labelling of each scenario. Draw i of every scenario has the same test patients."""
    patients = np.unique(data.patients, return_inverse=True)[1]
    draws = []
    for scenario in scenarios or ["favour_rare"]:
        chances = _chances(scenario, data.labels)
        chance = np.array([chances.get(label, np.nan) for label in data.labels])
        for number in range(n_draws or DEFAULT_N_DRAWS):
            rng = np.random.default_rng([seed, number])
            held_out = rng.permutation(patients.max() + 1) < TEST_FRACTION * (patients.max() + 1)
            test = held_out[patients] if data.test is None else data.test
            kept = rng.random(len(chance)) < chance
            roles = np.select([np.isnan(chance), test, kept], [UNUSED, TEST, LABELLED], HIDDEN)
            draws.append(Draw(scenario, number, roles))
    return draws


def _chances(scenario: str, labels: NDArray) -> dict[str, float]:
    """Return each class's chance of a label. Classes that the scenario does not name are left out."""
    classes = [str(name) for name, _ in Counter(labels).most_common()]
    if scenario == "at_random":
        return dict.fromkeys(classes, AT_RANDOM_CHANCE)
    if scenario == "favour_rare":
        return dict(zip(classes, np.geomspace(*FAVOUR_RARE_CHANCES, len(classes)).tolist(), strict=True))
    if scenario in NODULE_SCENARIOS:
        # noduleMNIST numbers its two classes.
        pair = ("0", "1") if set(classes) == {"0", "1"} else ("benign", "malignant")
        chances = dict(zip(pair, NODULE_SCENARIOS[scenario], strict=True))
    else:
        parts = (part.partition("=") for part in scenario.lower().split(","))
        chances = {name.strip(): to_number(chance.strip()) or 0.0 for name, _, chance in parts}
    if len(chances) < 2 or set(chances) - set(classes) or not all(0 < each <= 1 for each in chances.values()):
        raise MedsslError(
            f"Cannot use the scenario '{scenario}' on the classes {', '.join(sorted(classes))}. Choose at_random or "
            f"favour_rare; for nodules, {', '.join(NODULE_SCENARIOS)}; or give two or more classes a chance above 0 "
            f"and up to 1, as in {classes[0]}=0.1,{classes[-1]}=0.5."
        )
    return chances
