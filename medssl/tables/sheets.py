"""From the bytes of a CSV file, a workbook or a file of 3D Slicer's, to a header and lines of cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from bs4 import UnicodeDammit

from medssl.tables import slicer
from medssl.tables.formulas import unescape_formula
from medssl.tables.layout import Header, Layout
from medssl.tables.rows import KEY, Row, TableError, to_number

MAX_ROWS = 1_000_000
MAX_TITLE_LINES = 50
# A spreadsheet's headings may have line breaks in them.
MAX_HEADER_LINES = 50
SEPARATORS = ",;\t|"
# Any bytes can be read in these, so nothing shows whether they are right.
GUESSED_ENCODINGS = ("cp1252", "latin-1")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

# Each row's line and cells.
Records = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Sheet:
    """A sheet holds a file's cells. `records` can be gone through once.

    Attributes:
        title: Whatever stands above the header.
        encoding: The one that its text was read in. None where that makes no difference: a workbook, or ASCII.
        is_encoding_guessed: Whether nothing shows that encoding to be right.
    """

    header: list[str]
    records: Records
    title: str = ""
    encoding: str | None = None
    is_encoding_guessed: bool = False


def open_sheet(content: bytes, layout: Layout) -> Sheet:
    """Take as the header the first line that is usable as one or, failing that, the line that looks most like one."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise TableError("The workbook is in Excel's old format, or has a password. Save it as .xlsx or CSV.")
    if content.startswith(b"PK\x03\x04"):
        return _workbook_sheet(content, layout)
    text, encoding = _decode(content, layout.encoding)
    sheet = _text_sheet(text, layout)
    if layout.encoding:
        return replace(sheet, encoding=encoding)
    if content.isascii():
        return sheet
    return replace(sheet, encoding=encoding, is_encoding_guessed=encoding in GUESSED_ENCODINGS)


def cleaned(cell: str) -> str:
    """Return a cell without its padding, and without the guard that an export put before a formula."""
    return unescape_formula(cell.strip().rstrip("\0"))


def _text_sheet(text: str, layout: Layout) -> Sheet:
    lines = list(islice(_lines(text), MAX_TITLE_LINES + MAX_HEADER_LINES))
    if slicer.is_markups_json(text):
        return Sheet(slicer.HEADER, slicer.json_records(text))
    if slicer.is_fcsv(lines[:MAX_TITLE_LINES]):
        return Sheet(slicer.HEADER, slicer.fcsv_records(list(_lines(text))))
    splits = [(start, separator) for start in range(min(len(lines), MAX_TITLE_LINES)) for separator in SEPARATORS]
    candidates = [_split(lines[start : start + MAX_HEADER_LINES], separator) for start, separator in splits]
    start, separator = splits[_find_header(candidates, layout)]
    records = _csv_records(_lines(text), start, separator)
    _, header = next(records)
    return Sheet(header, records, "".join(lines[:start]))


def _lines(text: str) -> Iterator[str]:
    """Yield the lines with their ends. `StringIO` would first copy the text, at four bytes a character."""
    return map(re.Match.group, _LINE.finditer(text))


def _decode(content: bytes, encoding: str | None) -> tuple[str, str | None]:
    """Return the text, and the encoding that it was read in."""
    if not content:
        return "", None
    if not encoding:
        found = UnicodeDammit(content, user_encodings=["utf-8", *GUESSED_ENCODINGS])
        return found.unicode_markup or "", found.original_encoding
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise TableError(f"There is no encoding named {encoding!r}. Give one such as utf-8 or cp1250.") from None
    except ValueError:
        raise TableError(f"The table is not text in the encoding {encoding}. Give another.") from None


def _split(lines: Sequence[str], separator: str) -> list[str]:
    """Return the cells of the first row in these lines."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _csv_records(lines: Iterable[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from ((start + reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise Row(start + reader.line_num, {}).error(f"its quotes do not pair up ({error})") from error


def _workbook_sheet(content: bytes, layout: Layout) -> Sheet:
    # openpyxl is slow to import.
    from medssl.tables.xlsx import read_sheet

    sheet_with = partial(read_sheet, content, max_title_lines=MAX_TITLE_LINES)
    rows = sheet_with(lambda cells: Header.of(cells, layout).is_usable) or sheet_with(lambda cells: _words(cells) > 0)
    start = _find_header(rows[:MAX_TITLE_LINES], layout)
    title = " ".join(cell for cells in rows[:start] for cell in cells)
    return Sheet(rows[start], enumerate(rows[start + 1 :], start + 2), title)


def _find_header(candidates: Sequence[Sequence[str]], layout: Layout) -> int:
    for number, cells in enumerate(candidates):
        if Header.of(cells, layout).is_usable:
            return number
    counts = [_words(cells) for cells in candidates]
    if not any(counts):
        raise TableError(
            f"The table has no {KEY} column, or any other headings, in its first {MAX_TITLE_LINES} lines. "
            "It must be xlsx, or CSV with commas, semicolons or tabs between the columns."
        )
    return counts.index(max(counts))


def _words(cells: Sequence[str]) -> int:
    """Return how many headings a line would give. One with a number, or with a single cell, is no header."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(filled) if len(filled) > 1 and all(to_number(cell) is None for cell in filled) else 0
