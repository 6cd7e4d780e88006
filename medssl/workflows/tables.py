"""Tables as people save them, and tables that are safe to open in a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from medssl.errors import MedsslError
from medssl.store.files import write_whole

MAX_TABLE_BYTES, MAX_ROWS, MAX_TEXT = 200 * 2**20, 1_000_000, 200
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
KEY = "case_id"
_BY_LETTERS = {
    name.replace("_", ""): name
    for name in (
        KEY,
        "patient_id",
        "series_uid",
        "x_mm",
        "y_mm",
        "z_mm",
        "pixel_spacing_mm",
        "slice_spacing_mm",
        "slice_thickness_mm",
        "rescale_intercept",
    )
} | {"patient": "patient_id", "subjectid": "patient_id", "seriesinstanceuid": "series_uid"}
# LUNA16's points, which are LPS millimetres. Its tables have no ids.
_LUNA_POINT = {f"coord{axis}": f"{axis}_mm" for axis in "xyz"}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f\x7f]")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
# A spreadsheet that splits at semicolons or tabs finds the starts of cells inside ours too.
_CELL_START, _FORMULA_START = r"(^|[;\t\r\n])", r'(?=[\s"]*[=+@-])'
_FORMULA, _GUARDED_FORMULA = (re.compile(_CELL_START + guard + _FORMULA_START) for guard in ("", "'"))
_NO_HEADER = f"The table has no {KEY} column in its first {MAX_TITLE_LINES} lines."

# From the header on: each row's line and cells.
Records = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """Errors name a row by its line, never by its ids, which may identify a patient."""

    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> MedsslError:
        return MedsslError(f"Line {self.line} of the table: {cause}.")

    def optional(self, column: str) -> str | None:
        value = self.cells.get(column, "")
        return None if value.casefold() in NO_VALUE else self.text(column)

    def text(self, column: str) -> str:
        if not (value := self.cells[column]):
            raise self.error(f"{column} is empty")
        if column == "path":
            return value
        if len(value) > MAX_TEXT:
            raise self.error(f"{column} has over {MAX_TEXT} characters")
        if column in (KEY, "patient_id") and _ROUNDED.fullmatch(value):
            raise self.error(f"a spreadsheet has rounded {column}, as in 1.23E+15. Format that column as text")
        if _CONTROL.search(value):
            raise self.error(f"{column} holds a control character")
        return _one_spelling(value)

    def number(self, column: str) -> float:
        if (value := to_number(self.text(column))) is None:
            raise self.error(f"{column} is not a number. Write it as 0.7 or 0,7, with no unit")
        return value

    def label(self, classes: Sequence[str]) -> str | None:
        """The class that the row names, in any letter case, or None where it is left empty."""
        given = _one_spelling(self.cells.get("label", ""))
        for name in classes:
            if _one_spelling(name).casefold() == given.casefold() or (name.isdigit() and to_number(given) == int(name)):
                return name
        if self.optional("label") is None:
            return None
        raise self.error(f"{given[:40]!r} is not a class. This project's answers are {', '.join(classes)}")


@dataclass(frozen=True)
class Table:
    """Rows under a header.

    Attributes:
        title: Whatever stands above the header.
        has_ids: If not, `case_id` holds a name that medssl made from paths or UIDs, which must not be stored.
        listed: Whether medssl made the whole table, by listing images.
    """

    columns: tuple[str, ...]
    rows: list[Row]
    title: str = ""
    has_ids: bool = True
    listed: bool = False

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.columns]:
            raise MedsslError(f"The table has no column {' or '.join(missing)}. It has {', '.join(self.columns)}.")


def to_number(text: str) -> float | None:
    """A decimal point or a decimal comma. No length in a scan is large enough to need a thousands mark.

    >>> [to_number(text) for text in ("-191,144", "1e-2", "1.234,5", "nan")]
    [-191.144, 0.01, None, None]
    """
    plain = text.replace(",", ".").replace("−", "-").replace("–", "-")
    return float(plain) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", plain) else None


def column_name(text: str) -> str:
    """One spelling for the many that people use.

    >>> [column_name(text) for text in ("Case ID", "PatientID", "seriesuid", "x (mm)", "Kernel Name")]
    ['case_id', 'patient_id', 'series_uid', 'x_mm', 'kernel_name']
    """
    name = re.sub(r"[\s_-]+", "_", text.strip().strip("\ufeff#").strip().casefold())
    return _BY_LETTERS.get(_letters(name), name)


def is_table(path: Path) -> bool:
    """By its name or, failing that, by its header."""
    if not path.is_file() or path.name.lower().endswith(TABLE_SUFFIXES):
        return path.is_file()
    with path.open("rb") as file:
        return bool(_find_header(_lines(file.read(2**16))))


def read_table(path: Path) -> Table:
    """The rows of a CSV file or workbook, under the first line that has `case_id` or LUNA16's columns."""
    if not path.is_file():
        raise MedsslError("There is no file at the path given for the table. A CSV or xlsx table is needed.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise MedsslError(f"The table is over {MAX_TABLE_BYTES >> 20} MB. Split it.")
    content = path.read_bytes()
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise MedsslError("The workbook is in Excel's old format, or has a password. Save it as .xlsx or CSV.")
    title, records = _workbook_records(path) if content.startswith(b"PK\x03\x04") else _csv_records(content)
    header = [column_name(cell) for cell in next(records)[1]]
    header = [_LUNA_POINT.get(_letters(name), name) if "x_mm" not in header else name for name in header]
    while not header[-1]:
        header.pop()
    columns, rows = tuple(filter(None, header)), []
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise MedsslError(f"The table has two columns named {twice[0]}.")
    has_ids, blanks = KEY in columns, [""] * len(header)
    key = KEY if has_ids else "series_uid"
    for line, raw in records:
        cells = [_unescaped(cell.strip().rstrip("\0")) for cell in raw]
        row = Row(line, dict(zip(header, cells + blanks, strict=False)))
        if any(cells[len(header) :]):
            raise row.error(f"it has {len(cells)} cells under {len(header)} headings. Quote cells that hold separators")
        # Tables that were joined end to end repeat their header.
        if any(cells) and column_name(row.cells[key]) != key:
            if not has_ids:
                point = (f"{row.number(axis):.3f}" for axis in _LUNA_POINT.values())
                row.cells[KEY] = "_".join([row.text("series_uid"), *point])
            rows.append(row)
        if len(rows) > MAX_ROWS:
            raise MedsslError(f"The table has over {MAX_ROWS:,} rows. Split it.")
    if not rows:
        raise MedsslError("The table has a header but no rows.")
    return Table(columns if has_ids else (KEY, *columns), rows, title, has_ids)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escaped, header))
    writer.writerows([_escaped(cell) for cell in row] for row in rows)
    write_whole(path, text.getvalue().encode())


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


def _csv_records(content: bytes) -> tuple[str, Records]:
    lines = _lines(content)
    if not (found := _find_header(lines)):
        raise MedsslError(f"{_NO_HEADER} It must be xlsx, or CSV with commas, semicolons or tabs between the columns.")
    start, separator = found

    def records() -> Records:
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
        try:
            yield from ((start + reader.line_num, cells) for cells in reader)
        except csv.Error as error:
            raise Row(start + reader.line_num, {}).error(f"its quotes do not pair up ({error})") from error

    return "".join(lines[:start]), records()


def _workbook_records(path: Path) -> tuple[str, Records]:
    # openpyxl is slow to import.
    from medssl.workflows.workbooks import read_sheet

    if not (rows := read_sheet(path, _is_header, MAX_TITLE_LINES)):
        raise MedsslError(_NO_HEADER)
    start = next(number for number, cells in enumerate(rows) if _is_header(cells))
    return " ".join(cell for cells in rows[:start] for cell in cells), enumerate(rows[start:], start + 1)


def _lines(content: bytes) -> list[str]:
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup if content else ""
    return io.StringIO(text, newline="").readlines()


def _find_header(lines: Sequence[str]) -> tuple[int, str] | None:
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            if _is_header([cell.strip().strip('"') for cell in line.split(separator)]):
                return number, separator
    return None


def _is_header(cells: Sequence[str]) -> bool:
    names = set(map(column_name, cells))
    return KEY in names or {"seriesuid", *_LUNA_POINT} <= set(map(_letters, names))


def _one_spelling(text: str) -> str:
    """macOS and Windows spell one accented letter differently, and pasted text has spaces that do not break."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _escaped(cell: object) -> object:
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell


def _unescaped(cell: str) -> str:
    return _GUARDED_FORMULA.sub(r"\1", cell) if "'" in cell else cell
