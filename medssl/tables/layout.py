"""Which column of a table is which: as the user says, or as LUNA16, LUNA25 and 3D Slicer lay theirs out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from medssl.errors import MedsslError
from medssl.tables.rows import CALIBRATION, KEY, TableError, column_name, letters, one_spelling, to_number

IMAGE_COLUMNS = ("path", "series_uid")
POINT_COLUMNS = tuple(f"{axis}_{system}" for system in ("mm", "lps", "ras", "voxel") for axis in "xyz")
MAPPABLE = (
    KEY,
    "patient_id",
    "label",
    "reader",
    *IMAGE_COLUMNS,
    "reconstruction",
    *POINT_COLUMNS,
    "coordinates",
    *CALIBRATION,
    "reference",
    "explanation",
    "outcome",
    "source",
    "date",
)
LUNA25_LABELS = {"0": "benign", "1": "malignant"}
# LUNA's points are LPS millimetres.
_LUNA_POINT = {f"coord{axis}": f"{axis}_mm" for axis in "xyz"}
# Such a column keeps its own meaning when it is given another too, as when each patient has one case.
_IDENTIFIERS = (KEY, "patient_id", *IMAGE_COLUMNS)
# A heading or a label may hold a comma or an equals sign. The name of a column of medssl's or of a class cannot.
_COLUMN_PAIR = re.compile(r"\s*(\w+)\s*=(.*?)(?:,(?=\s*\w+\s*=)|$)")
_LABEL_PAIR = re.compile(r"(.+?)=([^=,]*)(?:,|$)")


@dataclass(frozen=True)
class Layout:
    """A layout is what the user says about a table.

    Attributes:
        columns: The table's heading for each of medssl's columns. An empty heading means that it has no such column.
        labels: The class for each of the table's own labels. An empty class means unlabelled.
        encoding: Of a text file, by any name that Python knows.
        reconstruction: Which series is meant where a path holds several, for each row that does not say.
    """

    columns: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None
    reconstruction: str | None = None

    def __post_init__(self) -> None:
        if unknown := [name for name in self.columns if name not in MAPPABLE]:
            raise MedsslError(
                f"medssl reads no column named {unknown[0]}. Put its own name first, as in case_id=Finding. "
                f"The names are {', '.join(MAPPABLE)}."
            )


@dataclass(frozen=True)
class Header:
    """A header is a line of a table, read as its headings.

    Attributes:
        names: Its cells, each in the spelling of `column_name`.
    """

    names: list[str]
    layout: Layout

    @classmethod
    def of(cls, cells: Sequence[str], layout: Layout) -> "Header":
        """Return the header that a line's cells would give."""
        return cls([column_name(cell) for cell in cells], layout)

    @property
    def is_luna(self) -> bool:
        """Tell whether the headings are those of LUNA16 or LUNA25."""
        return "series_uid" in self.names and _LUNA_POINT.keys() <= set(map(letters, self.names))

    @property
    def is_luna25(self) -> bool:
        """Tell whether the headings are those of LUNA25, whose annotations have ids."""
        return self.is_luna and KEY not in self.names and "annotationid" in map(letters, self.names)

    @property
    def is_slicer(self) -> bool:
        """Tell whether the headings are those of a list of points from 3D Slicer."""
        names = set(self.names)
        has_points = set("lps") <= names or set("ras") <= names
        names_images = "defined" not in names and not names.isdisjoint(IMAGE_COLUMNS)
        return has_points and "label" in names and KEY not in names and not names_images

    @property
    def is_usable(self) -> bool:
        """Tell whether it has every heading that the user named, and tells one case from another."""
        return not self._missing() and self._tells_cases_apart()

    @property
    def locates_images(self) -> bool:
        """Tell whether the table says where its images or points are."""
        return self.is_slicer or not self.places().keys().isdisjoint(IMAGE_COLUMNS)

    def check(self) -> None:
        """Refuse a header that is not usable, or that has one heading twice."""
        if missing := self._missing():
            raise TableError(f"The table has no column headed {' or '.join(map(repr, missing))}.")
        if not self._tells_cases_apart():
            raise TableError(f"The table has no {KEY} column.", remedy="columns")
        if twice := [name for name, count in Counter(self.names).items() if name and count > 1]:
            raise TableError(f"The table has two columns named {twice[0]}.")

    def places(self) -> dict[str, int]:
        """Return the position of each column, under the name by which medssl reads it."""
        given = {name: column_name(heading) for name, heading in self.layout.columns.items()}
        renamed = self._known_headings() | given
        places = {}
        for place, heading in enumerate(self.names):
            names = [name for name, source in renamed.items() if source == heading] if heading else []
            if heading and heading not in renamed and (not names or heading in _IDENTIFIERS):
                names.append(heading)
            places.update(dict.fromkeys(names, place))
        return places

    def label_meanings(self, classes: Sequence[str]) -> dict[str, str]:
        """Return the class for each of the table's own labels. LUNA25's need none if the classes are 0 and 1 too."""
        if self.is_luna25 and "label" in self.places() and set(classes) != set(LUNA25_LABELS):
            return self.layout.labels or LUNA25_LABELS
        return self.layout.labels

    def _known_headings(self) -> dict[str, str]:
        """Return the heading that another tool uses for each of medssl's columns."""
        by_letters = {letters(name): name for name in self.names}
        headings: dict[str, str] = {}
        if "x_mm" not in self.names:
            headings |= {ours: by_letters[theirs] for theirs, ours in _LUNA_POINT.items() if theirs in by_letters}
        if self.is_luna25:
            headings[KEY] = by_letters["annotationid"]
        if self.is_slicer:
            headings |= {"point_name": "label", "label": ""}
        return headings

    def _missing(self) -> list[str]:
        return [each for each in self.layout.columns.values() if each and column_name(each) not in self.names]

    def _tells_cases_apart(self) -> bool:
        """Ids are made from images and points only where nobody's own ids can be lost under a heading of theirs."""
        is_understood = self.is_luna or self.is_slicer or bool(self.layout.columns)
        return KEY in self.places() or (is_understood and self.locates_images)


def parse_columns(texts: Iterable[str]) -> dict[str, str]:
    """Read `Layout.columns` from a command's options. Each holds one pair, or several with commas between them.

    >>> parse_columns(["case_id=Finding, x_mm=Left, mm", "Patient=Study subject"])
    {'case_id': 'Finding', 'x_mm': 'Left, mm', 'patient_id': 'Study subject'}
    """
    return {column_name(name): heading for name, heading in _pairs(texts, _COLUMN_PAIR, "case_id=Finding").items()}


def parse_labels(texts: Iterable[str]) -> dict[str, str]:
    """Read `Layout.labels` likewise.

    >>> parse_labels(["Benign, stable=benign,RADS>=4=malignant", "?="])
    {'Benign, stable': 'benign', 'RADS>=4': 'malignant', '?': ''}
    """
    return _pairs(texts, _LABEL_PAIR, "Benign nodule=benign")


def label_key(text: str) -> str:
    """Return one spelling for a label, whatever its letter case, spaces or decimals.

    >>> label_key("Benign  nodule"), label_key("1.0")
    ('benign nodule', '1')
    """
    if (number := to_number(text)) is not None:
        return f"{number:.15g}"
    return " ".join(one_spelling(text).casefold().split())


def _pairs(texts: Iterable[str], pair: re.Pattern[str], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        matches = list(pair.finditer(text))
        if not matches or "".join(match[0] for match in matches) != text:
            raise MedsslError(f"{text!r} must be two names with an equals sign between them, as in {example!r}.")
        for match in matches:
            name = match[1].strip()
            value = match[2].strip()
            if found.setdefault(name, value) != value:
                raise MedsslError(f"{name!r} is given two meanings. Give it one.")
    return found
