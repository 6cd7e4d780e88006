"""The points of a table, in whichever coordinates the table says."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from medssl.tables.rows import KEY, MAX_TEXT, NO_VALUE, Faults, Row, Table, TableError, to_number

LPS = "LPS"
RAS = "RAS"
VOXEL = "voxel"
HOW = "Name them x_mm, y_mm and z_mm for DICOM's LPS, or add a column 'coordinates' that says LPS, RAS or voxel"
_SYSTEMS = {"lps": LPS, "ras": RAS} | dict.fromkeys(("voxel", "voxels", "vox", "index", "ijk"), VOXEL)
_SPELT_OUT = {"left posterior superior": LPS, "right anterior superior": RAS}
_FILLERS = {"mm", "in", "coordinates", "coords", "space", "system", "world", "patient", "dicom", "slicer"}
_SYSTEM_HEADING = re.compile(r"^coord(inate)?s?$|coord.*(sys|space|frame)")
_NAMES_AND_PATHS = (KEY, "patient_id", "path", "series_uid", "label", "reader", "point_name")
# Any way of naming axes but LPS.
_OTHER_AXES = r"(?i:ras|(?!left[\W_]*post\w+[\W_]*sup)(left|right)[\W_]*(ant|post)erior[\W_]*(sup|inf)erior)"
_IN_CELLS = re.compile(rf"(?<![^\W_]){_OTHER_AXES}(?![^\W_])")
_IN_TITLE = re.compile(rf"(?<![^\W_])({_OTHER_AXES}|(?i:voxels?|ijk)|(?!LPS)[LR][AP][SI])(?![^\W_])")
_PLACE = "coord(?:inate)?s?|world|pos(?:ition)?|cent(?:er|re|roid)|point|loc(?:ation)?"
_WORD = rf"(?:{'|'.join(_SYSTEMS)}|mm|cm|px|nodule|lesion|{_PLACE})"
_NO_PLACE = re.compile("spac|size|dim|shape|res|origin|diam|extent|length|width|radius|fov|scale|flip|rot")
_PLAIN_MM = ("x_mm", "y_mm", "z_mm")
_IN_MM = re.compile(r"mm\W*$")
_TOWARDS_RAS = re.compile(r"(?i:(r|right|a|ant|anterior|front)[\W_]*(mm)?\W*)")
_LETTERED = {"ras": RAS, "lps": LPS, "ijk": VOXEL}

Columns = tuple[str, ...]


@dataclass(frozen=True)
class Point:
    """A point is in LPS millimetres, or else is an index from 0 along the file's own axes.

    `system` is what the table gave it in.
    """

    values: NDArray
    system: str

    @property
    def in_voxels(self) -> bool:
        """Tell whether the values are an index."""
        return self.system == VOXEL


@dataclass(frozen=True)
class Mirror:
    """A mirror is a way in which a point in millimetres comes out wrong if its axes are mistaken."""

    signs: tuple[int, int, int]
    words: str


AS_GIVEN = Mirror((1, 1, 1), "no sign changed")
LPS_TO_RAS = Mirror((-1, -1, 1), "x and y negated, as between LPS and RAS")
MIRRORS = (LPS_TO_RAS, Mirror((-1, 1, 1), "x negated"), Mirror((1, -1, 1), "y negated"))


@dataclass(frozen=True)
class PointColumns:
    """These are the columns that hold a table's points, with what the table says about their coordinates.

    Attributes:
        axes: The three columns of numbers, or none if the table has no points.
        said_in: The columns that name each row's coordinates.
        headed: The coordinates that the headings of `axes` name.
        doubt: Why points in bare millimetres may not be LPS.
    """

    axes: Columns = ()
    said_in: Columns = ()
    headed: str | None = None
    doubt: str | None = None

    @classmethod
    def of(cls, table: Table) -> "PointColumns":
        """Find the columns of a table's points. A table that seems to have points in another form is refused."""
        if not (candidates := _point_columns(table)):
            _refuse_unread_points(table)
            return cls()
        axes, headed = candidates[0]
        table.require(*axes)
        passed_over = {*_NAMES_AND_PATHS, *(column for each, _ in candidates for column in each)}
        others = {
            column: {row.cells[column] for row in table.rows} for column in table.columns if column not in passed_over
        }
        said_in = tuple(column for column, cells in others.items() if _names_systems(column, cells))
        if said_in or headed:
            return cls(axes, said_in, headed)
        return cls(axes, doubt=_doubt(table.title, others, [table.mapped.get(column, "") for column in axes]))

    def read(self, row: Row) -> Point | None:
        """Return the row's point, if it has one. A row that leaves its coordinates in doubt is refused."""
        if not any(map(row.optional, self.axes)):
            return None
        system = self._system_of(row)
        values = np.array([row.number(column) for column in self.axes])
        return Point(values * LPS_TO_RAS.signs if system == RAS else values, system)

    def _system_of(self, row: Row) -> str:
        said = {self.headed} if self.headed else set()
        for column in self.said_in:
            if text := row.optional(column):
                if not (named := _system(text)):
                    raise row.error(f"the coordinates must be LPS, RAS or voxel, and its {column} is none of them")
                said.add(named)
        if len(said) > 1:
            raise row.error(f"the point is said to be both {' and '.join(sorted(said))}")
        if said:
            return said.pop()
        if _IN_MM.search(self.axes[0]) and not (self.doubt or self.said_in):
            return LPS
        why = f", and {self.doubt}" if self.doubt else ""
        advice = HOW if self.axes[0] != "x_mm" else "Give each row LPS, RAS or voxel in a column 'coordinates'"
        raise row.error(f"it does not say what {', '.join(self.axes)} are measured in{why}. {advice}", "columns")


def find_axes(table: Table) -> tuple[Columns, str | None]:
    """Return the columns that the table's points would be read from, and the coordinates that their names imply."""
    axes, headed = next(iter(_point_columns(table)), ((), None))
    return axes, headed or (LPS if axes and _IN_MM.search(axes[0]) else None)


def with_made_names(table: Table, faults: Faults) -> Table:
    """Give each row of a table with no ids a name made of its image and its point, and drop the rows with faults."""
    columns = PointColumns.of(table)

    def named(row: Row) -> Row:
        image = row.optional("series_uid") or row.cells.get("path", "")
        point = columns.read(row)
        if not (point or image):
            raise row.error("it has neither an image nor a point")
        name = "_".join([image, *(f"{value:.3f}" for value in (point.values if point else ()))])
        return Row(row.line, {"series_uid": ""} | row.cells | {KEY: name[-MAX_TEXT:]})

    return replace(table, columns=tuple(dict.fromkeys([KEY, *table.columns])), rows=faults.sift(table.rows, named))


def _point_columns(table: Table) -> list[tuple[Columns, str | None]]:
    """Return each set of three columns, with the coordinates that their headings name.

    Those that the user named come first, and then millimetres in LPS.
    """
    found: list[tuple[Columns, str | None]] = []
    for column in table.columns:
        if parts := re.fullmatch(rf"((?:{_WORD}[\W_]*)*)x((?:[\W_]*{_WORD})*\W*)", column):
            named = re.search("|".join(_SYSTEMS), column)
            if "cm" in column and "x_mm" not in table.columns:
                raise TableError("The table's points are in centimetres. Give them in millimetres.")
            found.append((tuple(f"{parts[1]}{axis}{parts[2]}" for axis in "xyz"), named and _SYSTEMS[named[0]]))
        if parts := re.fullmatch(rf"((?:(?:ras|lps|{_PLACE})[\W_]*)*)([rli])([\W_]*mm\W*)?", column):
            axes = next(each for each in _LETTERED if each[0] == parts[2])
            if set(columns := tuple(f"{parts[1]}{axis}{parts[3] or ''}" for axis in axes)) <= set(table.columns):
                found.append((columns, _LETTERED[axes]))
    # A lone X is the row number that R writes.
    found = [each for each in found if each[0][1] in table.columns or each[0][0] in table.mapped]
    found.sort(key=lambda each: [LPS, RAS, VOXEL, None].index(each[1]))
    if set(_PLAIN_MM) & set(table.columns):
        found.insert(0, (_PLAIN_MM, None))
    return sorted(found, key=lambda each: table.mapped.keys().isdisjoint(each[0]))


def _refuse_unread_points(table: Table) -> None:
    """To pass over a point would make the image's middle the finding."""
    present = set(table.columns)
    suspects = [
        [f"{column[: at.start()]}{axis}{column[at.end() :]}" for axis in axes]
        for column in table.columns
        if not _NO_PLACE.search(column)
        for axes in ("xyz", "ras", "lps", "ijk", ("row", "col", "slice"), ("row", "column", "slice"))
        for at in re.finditer(axes[0], column)
    ]
    three_numbers = re.compile(r"[(\[ ]*(-?[\d.]+[,; ]+){2}-?[\d.]+[)\] ]*")
    suspects += [
        [column]
        for column in table.columns
        if re.search(f"{_PLACE}|xyz|ras|lps|ijk", column)
        and any(three_numbers.fullmatch(row.cells[column]) for row in table.rows)
    ]
    if columns := next((each for each in suspects if set(each) <= present), None):
        raise TableError(
            f"The table seems to give points in {', '.join(columns)}, which medssl cannot read. Points take three "
            "columns: x_mm, y_mm and z_mm for DICOM's LPS, x_ras and so on for RAS, or x_voxel and so on. "
            "If each finding is in the middle of its image, delete those columns.",
            remedy="columns",
        )


def _system(text: str) -> str | None:
    """Return the coordinates that a cell names, if it names any.

    >>> [_system(text) for text in ("RAS+", "LPS (mm)", "right-anterior-superior", "not RAS", "RAI", "RAS-")]
    ['RAS', 'LPS', 'RAS', None, None, None]
    """
    words = " ".join(word for word in re.findall(r"[^\W_]+|-$", text.casefold()) if word not in _FILLERS)
    return (_SYSTEMS | _SPELT_OUT).get(words)


def _names_systems(column: str, cells: set[str]) -> bool:
    """Tell whether a column names coordinates: by its heading, or because it holds nothing but their names."""
    if _SYSTEM_HEADING.search(column):
        return True
    said = {cell.casefold() for cell in cells} - NO_VALUE
    if column in ("space", "frame", "reference_frame", "convention", "axes"):
        return any(to_number(cell) is None for cell in said)
    return bool(said) and all(
        (_system(cell) and cell != "index") or re.fullmatch(r"[lr][ap][si]\+?", cell) for cell in said
    )


def _doubt(title: str, others: dict[str, set[str]], headings: list[str]) -> str | None:
    """Say why points in bare millimetres may not be LPS. `headings` are their own, if the user named the columns."""
    for heading in headings:
        if _IN_TITLE.search(heading) or _TOWARDS_RAS.fullmatch(heading):
            return f"the heading {heading!r} suggests other coordinates than LPS"
    if found := _IN_TITLE.search(title):
        return f"the title mentions {found[0].upper()}"
    for column, cells in others.items():
        if found := next(filter(None, map(_IN_CELLS.search, (column, *cells))), None):
            return f"the column {column} mentions {found[0].upper()}"
    return None
