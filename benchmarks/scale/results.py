"""Which rows are wanted, and the tables of what they cost."""

import re
import sys
from collections import defaultdict

from medssl.report.text_tables import markdown_table


class Results:
    """The cells so far, by table, row and column. A cell goes into the present `column`."""

    def __init__(self, wanted: str, skipped: str | None) -> None:
        self.column = ""
        self._wanted = wanted
        self._skipped = skipped
        self._cells: defaultdict[str, defaultdict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))

    def wants(self, table: str, row: str) -> bool:
        """Return whether a row is to be timed. The patterns are matched with text such as "Page: Bias"."""
        name = f"{table}: {row}"
        return bool(re.search(self._wanted, name)) and not (self._skipped and re.search(self._skipped, name))

    def add(self, table: str, row: str, cell: str) -> None:
        """Keep a cell, and print it at once as a sign of progress."""
        self._cells[table][row][self.column] = cell
        print(f"{self.column}, {row}: {cell}", file=sys.stderr, flush=True)

    def as_markdown(self) -> str:
        """Return the tables."""
        tables = []
        for table, rows in self._cells.items():
            columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
            lines = [[row, *(cells.get(column, "") for column in columns)] for row, cells in rows.items()]
            tables.append(markdown_table([table, *columns], lines))
        return "\n\n".join(tables)
