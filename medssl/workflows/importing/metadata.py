"""The further columns of a table that its importer chose to store with the cases."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from medssl.errors import MedsslError
from medssl.store.bulk.staging import StagedChange
from medssl.store.metadata import history
from medssl.tables import KEY, Row, Table, column_name, read_each, to_number

NEVER_KEPT = ("patient_id", "path", "series_uid")


def refuse_identifiers(columns: Sequence[str], identifiers: Sequence[str]) -> None:
    """Refuse to store any of the columns that may name a patient."""
    for name in columns:
        if name in identifiers:
            raise MedsslError(f"{name} cannot be kept: it may identify a patient, so it is never stored as it is.")


def is_number(text: str) -> bool:
    """Say whether a cell holds a number, and not a code with a leading zero."""
    return to_number(text) is not None and not re.match(r"0\d", text)


class Metadata:
    """This holds the values of the chosen columns. Numbers stay numbers, unless leading zeros show them to be codes.

    Attributes:
        n_changed: The stored cases whose metadata `stage` changes.
        n_replaced: Of those, the ones that lost an earlier value.
    """

    def __init__(self, table: Table, keep: Sequence[str]) -> None:
        self.columns = tuple(dict.fromkeys(map(column_name, keep)))
        self.n_changed = 0
        self.n_replaced = 0
        self._by_case: dict[int, dict[str, Any]] = {}
        table.require(*self.columns)
        refuse_identifiers(self.columns, NEVER_KEPT if table.has_ids else (KEY, *NEVER_KEPT))
        self._numeric = set()
        for name in self.columns:
            texts = set(read_each(table.rows, partial(Row.optional, column=name)))
            if all(is_number(text) for text in texts if text):
                self._numeric.add(name)

    def of(self, row: Row) -> dict[str, Any]:
        """Return a row's values, without its empty cells."""
        texts = {name: text for name in self.columns if (text := row.optional(name))}
        return {name: to_number(text) if name in self._numeric else text for name, text in texts.items()}

    def assign(self, row: Row, number: int) -> None:
        """Note which stored case a row is. Where several rows are one case, the first counts."""
        if self.columns:
            self._by_case.setdefault(number, self.of(row))

    def stage(self, stage: StagedChange) -> None:
        """Give the assigned cases the table's values. An empty cell leaves a stored value as it is."""
        if not self._by_case:
            return
        stored = stage.database.read(history.present)
        merged = {number: stored[number] | values for number, values in self._by_case.items() if number in stored}
        changed = {number: values for number, values in merged.items() if values != stored[number]}
        history.change(stage, stored, changed)
        self.n_changed = len(changed)
        self.n_replaced = sum(values | stored[number] != values for number, values in changed.items())
