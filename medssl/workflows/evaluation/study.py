"""Everything that an evaluation reads of a project, as arrays with a row for each case of the study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medssl.store import cases, outcomes
from medssl.store.bulk import columns
from medssl.store.locking import locks
from medssl.store.measurements import MEASURED_KINDS
from medssl.store.project import Project
from medssl.workflows.cases import subgroups
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from medssl.workflows.cases.missing_column import missing_column
from medssl.workflows.runs.reporting import Published, published

# The code of a case that has no outcome, or no answer among the classes.
NO_CLASS = -1


@dataclass(frozen=True)
class StudyArrays:
    """The study as it stood at one moment.

    Attributes:
        patients: Numbered from 0.
        outcomes: Places in `outcome_classes`.
        answers: Each reader's, as places in `classes`. An exclusion has none. `consensus` is coded in the same way.
        diameters_mm: The outlines' mean diameters, with NaN for a case that has none. None unless the images are CT.
        result: The published run's.
        is_locked: These are the cases of the locked test set. Otherwise they are all but its `n_locked`.
    """

    numbers: NDArray
    patients: NDArray
    metadata: Sequence[Mapping[str, Any]]
    classes: tuple[str, ...]
    is_ordered: bool
    outcome_classes: tuple[str, ...]
    outcomes: NDArray
    answers: Mapping[str, NDArray]
    consensus: NDArray
    diameters_mm: NDArray | None
    result: Published | None
    is_synthetic: bool
    is_locked: bool = False
    n_locked: int = 0

    @classmethod
    def read(cls, project: Project, *, locked: bool = False) -> "StudyArrays":
        """Read the project as it is now: its test set if `locked`, and otherwise the rest."""
        with project.database.reading() as connection:
            study = columns.study_cases(connection, locked=locked)
            n_locked = len(locks.numbers(connection))
            answers = columns.answers(connection)
            is_ct = cases.kind(connection) in MEASURED_KINDS
            diameters = columns.measured(connection, MEAN_DIAMETER)
            known = outcomes.current(connection)
            outcome_classes = outcomes.classes(connection, project.classes, with_locked=locked)
        numbers = np.array(study.numbers, int)
        diagnoses = _codes([each.outcome for each in known.values()], outcome_classes)
        return cls(
            numbers=numbers,
            patients=_codes(study.patients, list(dict.fromkeys(study.patients))),
            metadata=study.metadata,
            classes=project.classes,
            is_ordered=project.settings.ordered,
            outcome_classes=outcome_classes,
            outcomes=aligned(numbers, np.array(list(known), int), diagnoses, NO_CLASS),
            answers=_by_reader(numbers, answers, project.classes),
            consensus=_codes(study.labels, project.classes),
            diameters_mm=np.array([diameters.get(number) for number in study.numbers], float) if is_ct else None,
            result=published(project, provisional=False),
            is_synthetic=project.settings.synthetic,
            is_locked=locked,
            n_locked=n_locked,
        )

    @cached_property
    def column_names(self) -> list[str]:
        """Return the names of the metadata columns."""
        return sorted(set().union(*self.metadata))

    @cached_property
    def numeric_columns(self) -> list[str]:
        """Return the names of the columns that hold no text."""
        with_text = {name for each in self.metadata for name, value in each.items() if isinstance(value, str)}
        return [name for name in self.column_names if name not in with_text]

    @property
    def divisions(self) -> list[str]:
        """Return what the cases can be divided into subgroups by."""
        has_sizes = self.diameters_mm is not None and not np.isnan(self.diameters_mm).all()
        return subgroups.choices(self.column_names, has_sizes=has_sizes)

    def column(self, name: str) -> NDArray:
        """Return a column: as floats with NaN where it is empty or, if it holds text, as strings with None."""
        if name not in self.column_names:
            raise missing_column(name, self.column_names, "locked case" if self.is_locked else "case")
        values = [each.get(name) for each in self.metadata]
        if any(isinstance(value, str) for value in set(values)):
            return np.array([None if value is None else str(value) for value in values], object)
        return np.array(values, float)


def aligned(numbers: NDArray, known: NDArray, values: NDArray, missing: float) -> NDArray:
    """Return a value for each case in `numbers`, from the values of the `known` cases. Of two, the later counts.

    >>> aligned(np.array([1, 3, 4]), np.array([3, 2, 3]), np.array([7, 8, 9]), -1).tolist()
    [-1, 9, -1]
    """
    last = np.full(max(numbers.max(initial=0), known.max(initial=0)) + 1, -1)
    np.maximum.at(last, known, np.arange(len(known)))
    return np.append(values, missing)[last[numbers]]


def _codes(values: Sequence[str | None], names: Sequence[str]) -> NDArray:
    places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
    return np.array([places.get(value, NO_CLASS) for value in values], int)


def _by_reader(numbers: NDArray, answers: columns.AnswerColumns, classes: Sequence[str]) -> dict[str, NDArray]:
    names = sorted(set(answers.readers))
    readers = _codes(answers.readers, names)
    answered = np.array(answers.cases, int)
    labels = _codes(answers.labels, classes)
    found = {
        name: aligned(numbers, answered[readers == k], labels[readers == k], NO_CLASS).astype(np.int8)
        for k, name in enumerate(names)
    }
    return {name: own for name, own in found.items() if (own != NO_CLASS).any()}
