"""Writing tables that are safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError

# A spreadsheet that splits at semicolons or tabs finds the starts of cells inside ours too.
_CELL_START = r"(^|[;\t\r\n])"
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA_START = r'(?=[\s"]*[=+@-])'
_FORMULA = re.compile(_CELL_START + _FORMULA_START)
_GUARDED_FORMULA = re.compile(f"{_CELL_START}'{_FORMULA_START}")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_escaped, header))
    writer.writerows([_escaped(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    # Excel takes a file for UTF-8 only if it starts with a byte order mark. ASCII reads the same without one.
    write_whole(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def check_writable(path: Path, *inputs: Path | None, kinds: Sequence[str] = ("csv", "tsv", "txt")) -> None:
    """An output may replace an earlier one, but never one of `inputs` or a file of another kind."""
    if path.is_file() and (
        path.suffix.lower()[1:] not in kinds or any(each and each.exists() and path.samefile(each) for each in inputs)
    ):
        raise MedsslError(
            f"Will not write over '{path}', which is an input or no {kinds[0].upper()} file. Choose another name."
        )
    if path.is_dir() or not path.parent.is_dir():
        raise MedsslError(f"Cannot write '{path}': name a file in a folder that exists.")


def unescaped(cell: str) -> str:
    """Return a cell without the apostrophes that `write_table` put before its formulas."""
    return _GUARDED_FORMULA.sub(r"\1", cell) if "'" in cell else cell


def _escaped(cell: object) -> object:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell
