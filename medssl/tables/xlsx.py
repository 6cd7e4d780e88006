"""The cells of an Excel workbook, as the text that Excel shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from medssl.errors import MedsslError, parsing

MAX_UNPACKED_BYTES = 500 * 2**20
MAX_COLUMNS = 1000
MAX_SHEET_ROWS = 2**20
# Excel keeps 15 digits of a number, and zeroes the rest.
EXACT_BELOW = 10**15
DAMAGED = "The workbook is damaged, or is not Excel's .xlsx. Save it as .xlsx or CSV."


def read_sheet(content: bytes, is_header: Callable[[list[str]], bool], max_title_lines: int) -> list[list[str]]:
    """Return the rows of the one visible sheet that has a header, or none. Row i of the sheet is item i - 1."""
    file = io.BytesIO(content)
    with parsing(DAMAGED), zipfile.ZipFile(file) as archive, warnings.catch_warnings(action="ignore"):
        if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise MedsslError(f"The workbook unpacks to over {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV.")
        sheets = [
            sheet
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
            if sheet.sheet_state == "visible" and any(map(is_header, islice(_rows(sheet), max_title_lines)))
        ]
        if len(sheets) > 1:
            raise MedsslError(f"The workbook has {len(sheets)} sheets of cases. Hide all but one, or save it as CSV.")
        if not sheets:
            return []
        rows = list(islice(_rows(sheets[0]), MAX_SHEET_ROWS))
        # openpyxl lists merged cells only where it loads every cell, which takes several times the memory.
        _fill_merged(rows, archive.read(sheets[0]._worksheet_path))
        return rows


def _rows(sheet: Any) -> Iterator[list[str]]:
    # Some programs write a wrong size for the sheet.
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        if len(row) > MAX_COLUMNS:
            raise MedsslError(f"The workbook has cells beyond column {MAX_COLUMNS:,}. Delete them, or save it as CSV.")
        yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
        return str(value)
    if abs(value) >= EXACT_BELOW:
        return f"{value:.14E}"
    # An id typed as 007 is the number 7 in the format 000.
    return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)


def _fill_merged(rows: list[list[str]], xml: bytes) -> None:
    """A cell merged down over a patient's rows belongs to each of them."""
    for merged in re.findall(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        column, first, _, last = range_boundaries(merged.decode())
        if column and first and first <= len(rows) and column <= len(rows[first - 1]):
            for row in filter(any, rows[first:last]):
                row += [""] * (column - len(row))
                row[column - 1] = rows[first - 1][column - 1]
