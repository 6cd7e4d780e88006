"""Tables for a terminal or a pipe. They are never wrapped or coloured, and a cell's text is never read as markup."""

from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[str] = ()) -> str:
    """Return the rows in aligned columns. Those whose headings are in `right` are aligned to the right."""
    columns = [Column(heading, justify="right" if heading in right else "left") for heading in headings]
    return _render(Table(*columns, box=None, pad_edge=False), rows)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return the rows as a Markdown table."""
    return _render(Table(*headings, box=box.MARKDOWN), rows)


def _render(table: Table, rows: Iterable[Sequence[str]]) -> str:
    for row in rows:
        table.add_row(*row)
    lines = Console(width=10_000, force_terminal=False, markup=False, emoji=False).render_lines(table, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines).strip("\n")
