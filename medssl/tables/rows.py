"""A table's rows, the values in their cells, and the faults that are found in them."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Literal, TypeVar, overload

from medssl.errors import MedsslError
from medssl.wording import first_few

KEY = "case_id"
MAX_TEXT = 200
# Most columns hold the same few labels or numbers again and again, so what this many cells mean is remembered.
CELLS_OF_FEW_KINDS = 1024
NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
CALIBRATION = ("pixel_spacing_mm", "slice_spacing_mm", "slice_thickness_mm", "rescale_intercept")
_BY_LETTERS = {
    name.replace("_", ""): name for name in (KEY, "patient_id", "series_uid", "x_mm", "y_mm", "z_mm", *CALIBRATION)
} | {"patient": "patient_id", "subjectid": "patient_id", "seriesinstanceuid": "series_uid"}
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f\x7f]")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")

# What the user may say of a table to put a fault right.
Remedy = Literal["columns", "labels", "outcomes", "points"]
T = TypeVar("T")


@dataclass(frozen=True)
class Fault:
    """A fault is why one line of a table cannot be used."""

    line: int
    cause: str


class TableError(MedsslError):
    """The table cannot be read as it is. `faults` lists the bad rows, and is empty if no row is to blame."""

    def __init__(self, message: str = "", *, faults: Sequence[Fault] = (), remedy: Remedy | None = None) -> None:
        lines = [f"Line {fault.line} of the table: {fault.cause}." for fault in faults]
        super().__init__("\n".join(filter(None, [message, *lines])))
        self.headline = message
        self.faults = faults
        self.remedy = remedy

    def by_cause(self) -> "TableError":
        """Return the error with each cause once, after the first of its lines."""
        lines_of = defaultdict(list)
        for fault in self.faults:
            lines_of[fault.cause].append(fault.line)
        causes = [
            f"Line{'s' * (len(lines) > 1)} {first_few(lines)} of the table: {cause}."
            for cause, lines in lines_of.items()
        ]
        return TableError("\n".join(filter(None, [self.headline, *causes])), remedy=self.remedy)


@dataclass(frozen=True, slots=True)
class Row:
    """A row holds one line's cells. Errors name it by its line, never by its ids, which may identify a patient."""

    line: int
    cells: dict[str, str]

    def error(self, cause: str, remedy: Remedy | None = None) -> TableError:
        """Return the error that blames this row."""
        return TableError(faults=[Fault(self.line, cause)], remedy=remedy)

    def optional(self, column: str) -> str | None:
        """Return a cell's text, or None if the cell is absent, empty or says something like N/A."""
        value = self.cells.get(column, "")
        return None if value.casefold() in NO_VALUE else self.text(column)

    def text(self, column: str) -> str:
        """Return a cell's text, which must not be empty, overlong or spoilt by a spreadsheet."""
        if not (value := self.cells[column]):
            raise self.error(f"{column} is empty")
        if column == "path":
            return value
        if len(value) > MAX_TEXT:
            raise self.error(f"{column} has over {MAX_TEXT} characters")
        if column in (KEY, "patient_id") and _ROUNDED.fullmatch(value):
            raise self.error(f"a spreadsheet has rounded {column}, as in 1.23E+15. Format that column as text")
        if has_control_character(value):
            raise self.error(f"{column} holds a control character")
        return one_spelling(value)

    def number(self, column: str) -> float:
        """Return a cell's number, which may have a decimal comma."""
        if (value := to_number(self.text(column))) is None:
            raise self.error(f"{column} is not a number. Write it as 0.7 or 0,7, with no unit")
        return value

    def label(self, classes: Sequence[str]) -> str | None:
        """Return the class that the row names, in any letter case, or None where it is left empty."""
        if name := class_named(self.cells.get("label", ""), classes):
            return name
        if (given := self.optional("label")) is None:
            return None
        raise self.error(f"{given[:40]!r} is not a class. This project's answers are {', '.join(classes)}", "labels")


class Rows(Sequence[Row]):
    """Rows with the same columns, held as bare tuples. A `Row` takes five times the memory, so it is made on demand."""

    def __init__(self, columns: Iterable[str], records: Iterable[tuple[int, tuple[str, ...]]]) -> None:
        self._columns = tuple(columns)
        self._lines = array("q")
        self._cells = []
        for line, cells in records:
            self._lines.append(line)
            self._cells.append(cells)

    @classmethod
    def of(cls, rows: Iterable[Row]) -> "Rows":
        """Pack rows that all have the first one's columns, in its order."""
        others = iter(rows)
        if not (first := next(others, None)):
            return cls((), ())
        return cls(first.cells, ((row.line, tuple(row.cells.values())) for row in chain([first], others)))

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, self._lines, self._cells)

    @overload
    def __getitem__(self, place: int) -> Row: ...

    @overload
    def __getitem__(self, place: slice) -> list[Row]: ...

    def __getitem__(self, place: int | slice) -> Row | list[Row]:
        if isinstance(place, slice):
            return list(map(self._row, self._lines[place], self._cells[place]))
        return self._row(self._lines[place], self._cells[place])

    def _row(self, line: int, cells: tuple[str, ...]) -> Row:
        return Row(line, dict(zip(self._columns, cells, strict=False)))


@dataclass(frozen=True)
class Table:
    """A table holds rows under a header.

    Attributes:
        title: Whatever stands above the header.
        has_ids: If not, `case_id` holds a name that medssl made from paths or UIDs, which must not be stored.
        listed: Whether medssl made the whole table, by listing images.
        of_one_scan: Whether it is a list of points in one scan that it does not name, as 3D Slicer writes.
        mapped: The table's own heading for each column that the user named.
        is_encoding_guessed: Whether its text was read in an encoding that nothing shows to be right.
        notes: Sentences that tell the user how the table was read.
    """

    columns: tuple[str, ...]
    rows: Sequence[Row]
    title: str = ""
    has_ids: bool = True
    listed: bool = False
    of_one_scan: bool = False
    mapped: Mapping[str, str] = field(default_factory=dict)
    is_encoding_guessed: bool = False
    notes: tuple[str, ...] = ()

    def require(self, *columns: str) -> None:
        """Refuse the table unless it has all these columns."""
        if missing := [column for column in columns if column not in self.columns]:
            raise TableError(
                f"The table has no column {' or '.join(missing)}. It has {', '.join(self.columns)}.", remedy="columns"
            )

    def filled(self, column: str, value: str) -> "Table":
        """Return the table with this value in each row that has none in the column."""
        rows = Rows.of(Row(row.line, row.cells | {column: row.cells.get(column) or value}) for row in self.rows)
        return replace(self, columns=tuple(dict.fromkeys([*self.columns, column])), rows=rows)


class Faults:
    """This gathers the bad rows of a table over several passes, so that one refusal lists them all."""

    def __init__(self) -> None:
        self._found: dict[Fault, Remedy | None] = {}

    def add(self, error: TableError) -> None:
        """Remember an error's bad rows."""
        self._found.update(dict.fromkeys(error.faults, error.remedy))

    def sift(self, rows: Iterable[Row], read: Callable[[Row], T]) -> list[T]:
        """Return what `read` gives for each good row, and remember what it raises for the others."""
        values = []
        for row in rows:
            try:
                values.append(read(row))
            except TableError as error:
                if not error.faults:
                    raise
                self.add(error)
        return values

    def refuse(self) -> None:
        """Raise one error with every fault, if there is any."""
        if not self._found:
            return
        n_rows = len({fault.line for fault in self._found})
        raise TableError(
            f"The table was refused whole, because {n_rows:,} of its rows cannot be used." if n_rows > 1 else "",
            faults=sorted(self._found, key=lambda fault: fault.line),
            remedy=next(filter(None, self._found.values()), None),
        )


def read_each(rows: Iterable[Row], read: Callable[[Row], T]) -> list[T]:
    """Return what `read` gives for each row, or raise one error that lists every row at which it failed."""
    faults = Faults()
    values = faults.sift(rows, read)
    faults.refuse()
    return values


def once_for_each(column: str, read: Callable[[Row], T]) -> Callable[[Row], T]:
    """Return a faster `read`, for one that looks at a single column. A bad cell still raises in each of its rows."""
    known: dict[str | None, T] = {}

    def remembered(row: Row) -> T:
        if (cell := row.cells.get(column)) not in known:
            known[cell] = read(row)
        return known[cell]

    return remembered


def class_named(text: str, classes: Sequence[str]) -> str | None:
    """Return the class that a cell names, in any letter case.

    >>> class_named("Benign", ["benign", "malignant"]), class_named("1.0", ["0", "1"])
    ('benign', '1')
    """
    return _class_named(text, tuple(classes))


@lru_cache(CELLS_OF_FEW_KINDS)
def _class_named(text: str, classes: tuple[str, ...]) -> str | None:
    given = one_spelling(text).casefold()
    for name in classes:
        if one_spelling(name).casefold() == given or (name.isdecimal() and to_number(given) == int(name)):
            return name
    return None


@lru_cache(CELLS_OF_FEW_KINDS)
def to_number(text: str) -> float | None:
    """Read a number with a decimal point or comma, or return None. No length in a scan needs a thousands mark.

    >>> [to_number(text) for text in ("-191,144", "1e-2", "1.234,5", "nan")]
    [-191.144, 0.01, None, None]
    """
    plain = text.replace(",", ".").replace("−", "-").replace("–", "-")
    return float(plain) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", plain) else None


def column_name(text: str) -> str:
    """Return one spelling of a heading for the many that people use.

    >>> [column_name(text) for text in ("Case ID", "PatientID", "seriesuid", "x (mm)", "Kernel Name")]
    ['case_id', 'patient_id', 'series_uid', 'x_mm', 'kernel_name']
    """
    name = re.sub(r"[\s_-]+", "_", one_spelling(text).strip().strip("\ufeff#").strip().casefold())
    return _BY_LETTERS.get(letters(name), name)


def one_spelling(text: str) -> str:
    """Return text in one form, since macOS and Windows write accents differently and pasted spaces may not break."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def has_control_character(text: str) -> bool:
    """Return whether text holds a control character other than a tab or a line's end."""
    return bool(_CONTROL.search(text))


def letters(name: str) -> str:
    """Return only the letters and digits of a name."""
    return re.sub(r"[\W_]", "", name)
