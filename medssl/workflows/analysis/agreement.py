"""Agreement between a project's readers, from their own answers before any adjudication."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from medssl.stats.agreement import Agreement, measure_agreement
from medssl.store import log, queue
from medssl.store.project import Project

NONE_YET = (
    "No case has been answered by two readers yet, leaving aside any that was reread because the model doubted it."
)
MAX_RULINGS = 1000


@dataclass(frozen=True)
class TeamAgreement:
    """How well the readers agree. `ordinal_alpha` is None unless the classes are in order."""

    agreement: Agreement
    readers: list[str]
    answers: tuple[str, ...]
    ordinal_alpha: NDArray | None

    @property
    def ordinal_sentence(self) -> str:
        """Give the ordinal α, or nothing if the classes are not in order."""
        if self.ordinal_alpha is None or np.isnan(self.ordinal_alpha[0]):
            return ""
        return f"Counting a near miss for less, the ordinal α among the classes is {_text(self.ordinal_alpha, '.2f')}."

    @property
    def sentence(self) -> str:
        """Give Krippendorff's α in a sentence."""
        alpha = self.agreement.alpha
        n = self.agreement.n_cases
        on = f"{n:,} case{'s' * (n != 1)} read more than once"
        if np.isnan(alpha[0]):
            return f"Every answer on the {on} is the same, so agreement beyond chance cannot be measured."
        return f"Agreement on the {on} is α = {_text(alpha, '.2f')}, where 1 is perfect and 0 is chance."

    def pairs(self) -> pd.DataFrame:
        """Return the confusion matrix, over the answers that were given."""
        table = pd.DataFrame(self.agreement.pairs, self.answers, self.answers)
        return table.loc[table.any(), table.any()]

    def by_reader(self) -> pd.DataFrame:
        """Return how often each reader gave the same answer as the others."""
        rates = [_text(rate, ".0%") for rate in self.agreement.with_rest]
        table = pd.DataFrame(
            {"Reader": self.readers, "Shared cases": self.agreement.n_shared, "Same answer as the others": rates}
        )
        return table[table["Shared cases"] > 0]


def team_agreement(project: Project) -> TeamAgreement | None:
    """Measure the readers' agreement, or return None if no case has two answers."""
    project.require("researcher")
    with project.database.reading() as connection:
        given = {case: each.answers for case, each in log.blind_consensus(connection).items() if len(each.answers) > 1}
        patient_of = queue.patients_read_twice(connection)
    patients = [patient_of[case] for case in given]
    readers = sorted({reader for answers in given.values() for reader in answers})
    numbers = {answer: number for number, answer in enumerate(project.answers)}
    table = np.array([[numbers.get(answers.get(reader, ""), -1) for reader in readers] for answers in given.values()])
    if not (given and (agreement := measure_agreement(table, np.array(patients), len(numbers)))):
        return None
    # "Not a nodule" has no place on a scale, so there it counts as no answer.
    n_classes = len(project.classes)
    ordinal = None
    if _are_a_scale(project.classes):
        ordinal = measure_agreement(np.where(table < n_classes, table, -1), np.array(patients), n_classes)
    return TeamAgreement(agreement, readers, project.answers, ordinal.ordinal_alpha if ordinal else None)


def rulings(project: Project, search: str = "") -> Sequence[log.LoggedEvent]:
    """Return the newest MAX_RULINGS rulings that stand, on cases with `search` in their id."""
    project.require("researcher")
    return project.database.read(log.current_rulings, search=search, limit=MAX_RULINGS)


def _are_a_scale(classes: tuple[str, ...]) -> bool:
    """Return whether the classes are ratings from low to high, or three with `indeterminate` in the middle."""
    if all(name.isdecimal() for name in classes):
        return len(classes) > 2 and list(classes) == sorted(classes, key=int)
    return len(classes) == 3 and classes[1].casefold() == "indeterminate"


def _text(interval: NDArray, style: str) -> str:
    estimate, low, high = interval
    return f"{estimate:{style}} " + (
        "(too little data for an interval)" if np.isnan(low) else f"({low:{style}} to {high:{style}})"
    )
