"""Writing tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from medssl.atomic_write import write_whole
from medssl.errors import MedsslError
from medssl.tables.formulas import escape_formula


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a table as a CSV file in which no text can run as a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(escape_formula, header))
    writer.writerows([escape_formula(cell) for cell in row] for row in rows)
    text = buffer.getvalue()
    # Excel takes a file for UTF-8 only if it starts with a byte order mark. ASCII reads the same without one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table as `csv_bytes` gives it. The file is either whole or absent."""
    write_whole(path, csv_bytes(header, rows))


def check_writable(path: Path, *inputs: Path | None, kinds: Sequence[str] = ("csv", "tsv", "txt")) -> None:
    """Refuse a path for an output, which may replace an earlier one but never an input or a file of another kind."""
    if path.is_file() and (
        path.suffix.lower()[1:] not in kinds or any(each and each.exists() and path.samefile(each) for each in inputs)
    ):
        raise MedsslError(
            f"Will not write over '{path}', which is an input or no {kinds[0].upper()} file. Choose another name."
        )
    if path.is_dir() or not path.parent.is_dir():
        raise MedsslError(f"Cannot write '{path}': name a file in a folder that exists.")
