"""A table's labels as a few columns of numbers, so that a million of them take little memory."""

from array import array
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from medssl.store.bulk import staged_log
from medssl.workflows.importing.label_plan import UNNAMED_READER, GivenLabel


class Reader(NamedTuple):
    """Whose answer a label is. The fields are the last two of a `GivenLabel`."""

    name: str | None = None
    misread_as: str | None = None


_NOBODY = Reader()


class GivenLabels:
    """This takes a table's labels in its order. Once they are settled, it gives them out case by case."""

    def __init__(self) -> None:
        # For each label in turn: its line, its case's number, and the number of its answer in `_answers`.
        self._added = array("i")
        self._answers: dict[tuple[str, Reader], int] = {}
        self._case_ids: dict[int, str] = {}
        self._rows: NDArray = np.empty((0, 3), np.intc)

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, line: int, case: int, case_id: str, label: str, reader: Reader = _NOBODY) -> None:
        """Take one row's label."""
        self._case_ids[case] = case_id
        self._added.extend((line, case, self._number_of(label, reader)))

    def settle(self) -> list[tuple[GivenLabel, GivenLabel]]:
        """Keep the first label of each case and reader, and return each that contradicts it, paired with it."""
        rows = np.frombuffer(self._added, np.intc).reshape(-1, 3)
        self._added = array("i")
        _, cases, answers = rows.T
        labels = _numbered([label for label, _ in self._answers])[answers]
        readers = _numbered([reader.name for _, reader in self._answers])[answers]
        pairs = cases.astype(np.int64) * len(self._answers) + readers
        _, firsts, which = np.unique(pairs, return_index=True, return_inverse=True)
        others = np.flatnonzero(labels != labels[firsts][which])
        contradictions = zip(self._given(rows[firsts[which[others]]]), self._given(rows[others]), strict=True)
        self._rows = rows[firsts]
        self._name_the_unnamed()
        return list(contradictions)

    def readers(self) -> set[str]:
        """Return the names of the readers."""
        answers = list(self._answers)
        return {name for number in np.unique(self._rows[:, 2]).tolist() if (name := answers[number][1].name)}

    def parts(self) -> Iterator[list[GivenLabel]]:
        """Yield the labels a few thousand at a time. All of a case's are in one part."""
        cases = self._rows[:, 1]
        step = staged_log.EVENTS_AT_A_TIME
        ends = np.unique(np.searchsorted(cases, cases[step::step], "right"))
        return map(self._given, np.split(self._rows, ends))

    def of_cases(self, numbers: Collection[int]) -> list[GivenLabel]:
        """Return the labels of a few cases."""
        return self._given(self._rows[np.isin(self._rows[:, 1], list(numbers))])

    def _name_the_unnamed(self) -> None:
        """Where a table has several answers to a case, the one without a name is one more answer, and no ruling."""
        _, cases, answers = self._rows.T
        known = list(self._answers)
        is_named = np.array([bool(reader.name) for _, reader in known], bool)[answers]
        named = [self._number_of(label, reader._replace(name=UNNAMED_READER)) for label, reader in known]
        is_beside_named = ~is_named & np.isin(cases, cases[is_named])
        answers[is_beside_named] = np.array(named, np.intc)[answers[is_beside_named]]

    def _number_of(self, label: str, reader: Reader) -> int:
        return self._answers.setdefault((label, reader), len(self._answers))

    def _given(self, rows: NDArray) -> list[GivenLabel]:
        """Return these rows as labels, with each one's case id and answer spelt out."""
        answers = [(label, *reader) for label, reader in self._answers]
        return [GivenLabel(line, case, self._case_ids[case], *answers[each]) for line, case, each in rows.tolist()]


def _numbered(values: list[str] | list[str | None]) -> NDArray:
    """Give equal values the same number.

    >>> _numbered(["b", None, "b"]).tolist()
    [0, 1, 0]
    """
    numbers: dict[str | None, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intc)
