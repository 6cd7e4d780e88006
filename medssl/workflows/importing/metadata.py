"""The further columns of a table that its importer chose to store with the cases."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from medssl.errors import MedsslError
from medssl.store import cases
from medssl.store.database.transactions import Connection
from medssl.tables import KEY, Row, Table, column_name, read_each, to_number

NEVER_KEPT = ("patient_id", "path", "series_uid")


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
        for name in self.columns:
            if name in NEVER_KEPT or (name == KEY and not table.has_ids):
                raise MedsslError(f"{name} cannot be kept: it may identify a patient, so it is never stored as it is.")
        for name in self.columns:
            cells = read_each(table.rows, partial(Row.optional, column=name))
            texts = {row.line: text for row, text in zip(table.rows, cells, strict=True) if text}
            is_numeric = all(to_number(text) is not None and not re.match(r"0\d", text) for text in texts.values())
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
        stored = cases.by_case_id(connection, "kept") if self._by_case else {}
        merged = {name: stored[name] | values for name, values in self._by_case.items()}
        changed = {name: values for name, values in merged.items() if values != stored[name]}
        cases.set_kept(connection, changed)
        self.n_changed = len(changed)
        self.n_replaced = sum(values | stored[name] != values for name, values in changed.items())
