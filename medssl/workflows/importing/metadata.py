"""The further columns of a table that its importer chose to store with the cases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.database.transactions import Connection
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
        n_changed: The stored cases whose metadata `store` changed.
        n_replaced: Of those, the ones that lost an earlier value.
    """

    def __init__(self, table: Table, keep: Sequence[str]) -> None:
        self.columns = tuple(dict.fromkeys(map(column_name, keep)))
        self.n_changed = 0
        self.n_replaced = 0
        self._by_line: dict[int, dict[str, Any]] = defaultdict(dict)
        self._by_case: dict[str, dict[str, Any]] = {}
        table.require(*self.columns)
        refuse_identifiers(self.columns, NEVER_KEPT if table.has_ids else (KEY, *NEVER_KEPT))
        for name in self.columns:
            cells = read_each(table.rows, partial(Row.optional, column=name))
            texts = {row.line: text for row, text in zip(table.rows, cells, strict=True) if text}
            is_numeric = all(map(is_number, texts.values()))
            for line, text in texts.items():
                self._by_line[line][name] = to_number(text) if is_numeric else text

    def of(self, row: Row) -> dict[str, Any]:
        """Return a row's values, without its empty cells."""
        return self._by_line.get(row.line, {})

    def assign(self, row: Row, case_id: str) -> None:
        """Note which case a row is. Where several rows are one case, the first counts."""
        if self.columns:
            self._by_case.setdefault(case_id, self.of(row))

    def store(self, connection: Connection) -> None:
        """Give the assigned cases the table's values. An empty cell leaves a stored value as it is."""
        if not self._by_case:
            return
        numbers = cases.by_case_id(connection, "id")
        stored = history.present(connection)
        given = {numbers[name]: values for name, values in self._by_case.items() if numbers[name] in stored}
        merged = {number: stored[number] | values for number, values in given.items()}
        changed = {number: values for number, values in merged.items() if values != stored[number]}
        history.change(connection, stored, changed)
        self.n_changed = len(changed)
        self.n_replaced = sum(values | stored[number] != values for number, values in changed.items())
