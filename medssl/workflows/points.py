"""The points of a table, in whichever coordinates the table says."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.workflows.tables import KEY, NO_VALUE, Row, Table, to_number

LPS, RAS, VOXEL = "LPS", "RAS", "voxel"
HOW = "Name them x_mm, y_mm and z_mm for DICOM's LPS, or add a column 'coordinates' that says LPS, RAS or voxel"
_SYSTEMS = {"lps": LPS, "ras": RAS} | dict.fromkeys(("voxel", "voxels", "vox", "index", "ijk"), VOXEL)
_SPELT_OUT = {"left posterior superior": LPS, "right anterior superior": RAS}
_FILLERS = {"mm", "in", "coordinates", "coords", "space", "system", "world", "patient", "dicom", "slicer"}
_SYSTEM_HEADING = re.compile(r"^coord(inate)?s?$|coord.*(sys|space|frame)")
_NAMES_AND_PATHS = (KEY, "patient_id", "path", "series_uid", "label", "reader")
# Any way of naming axes but LPS.
_OTHER_AXES = r"(?i:ras|(?!left[\W_]*post\w+[\W_]*sup)(left|right)[\W_]*(ant|post)erior[\W_]*(sup|inf)erior)"
_IN_CELLS = re.compile(rf"(?<![^\W_]){_OTHER_AXES}(?![^\W_])")
_IN_TITLE = re.compile(rf"(?<![^\W_])({_OTHER_AXES}|(?i:voxels?|ijk)|(?!LPS)[LR][AP][SI])(?![^\W_])")
_PLACE = "coord(?:inate)?s?|world|pos(?:ition)?|cent(?:er|re|roid)|point|loc(?:ation)?"
_WORD = rf"(?:{'|'.join(_SYSTEMS)}|mm|cm|px|nodule|lesion|{_PLACE})"
_NO_PLACE = re.compile("spac|size|dim|shape|res|origin|diam|extent|length|width|radius|fov|scale|flip|rot")
_LETTERED = {"ras": RAS, "lps": LPS, "ijk": VOXEL}

Columns = tuple[str, ...]


@dataclass(frozen=True)
class Point:
    """Millimetres in LPS, or else an index from 0 along the file's own axes."""

    values: NDArray
    in_voxels: bool


def read_points(table: Table) -> tuple[list[Point | None], Columns]:
    """For each row, and the columns that they were read from. A table that leaves them in doubt is refused."""
    if not (candidates := _point_columns(table)):
        _refuse_unread_points(table)
        return [None] * len(table.rows), ()
    columns, headed = candidates[0]
    table.require(*columns)
    passed_over = {*_NAMES_AND_PATHS, *(column for each, _ in candidates for column in each)}
    others = {
        column: {row.cells[column] for row in table.rows} for column in table.columns if column not in passed_over
    }
    said_in = [column for column, cells in others.items() if _names_systems(column, cells)]
    doubt = None if said_in or headed else _doubt(table.title, others)
    assumed = LPS if re.search(r"mm\W*$", columns[0]) and not (doubt or said_in) else None

    def point(row: Row) -> Point:
        said = {headed} if headed else set()
        for column in said_in:
            if text := row.optional(column):
                if not (named := _system(text)):
                    raise row.error(f"the coordinates must be LPS, RAS or voxel, and its {column} is none of them")
                said.add(named)
        if len(said) > 1:
            raise row.error(f"the point is said to be both {' and '.join(sorted(said))}")
        if not (system := said.pop() if said else assumed):
            why = f", and {doubt}" if doubt else ""
            advice = HOW if columns[0] != "x_mm" else "Give each row LPS, RAS or voxel in a column 'coordinates'"
            raise row.error(f"it does not say what {', '.join(columns)} are measured in{why}. {advice}")
        values = np.array([row.number(column) for column in columns])
        return Point(values * [-1, -1, 1] if system == RAS else values, system == VOXEL)

    return [point(row) if any(map(row.optional, columns)) else None for row in table.rows], (*columns, *said_in)


def _point_columns(table: Table) -> list[tuple[Columns, str | None]]:
    """Each set of three columns, with the coordinates that their headings name. Millimetres in LPS come first."""
    found: list[tuple[Columns, str | None]] = []
    for column in table.columns:
        if parts := re.fullmatch(rf"((?:{_WORD}[\W_]*)*)x((?:[\W_]*{_WORD})*\W*)", column):
            named = re.search("|".join(_SYSTEMS), column)
            if "cm" in column and "x_mm" not in table.columns:
                raise MedsslError("The table's points are in centimetres. Give them in millimetres.")
            found.append((tuple(f"{parts[1]}{axis}{parts[2]}" for axis in "xyz"), named and _SYSTEMS[named[0]]))
        if parts := re.fullmatch(rf"((?:(?:ras|lps|{_PLACE})[\W_]*)*)([rli])([\W_]*mm\W*)?", column):
            axes = next(each for each in _LETTERED if each[0] == parts[2])
            if set(columns := tuple(f"{parts[1]}{axis}{parts[3] or ''}" for axis in axes)) <= set(table.columns):
                found.append((columns, _LETTERED[axes]))
    # A lone X is the row number that R writes.
    found = [each for each in found if each[0][1] in table.columns]
    found.sort(key=lambda each: [LPS, RAS, VOXEL, None].index(each[1]))
    return [(("x_mm", "y_mm", "z_mm"), None), *found] if {"x_mm", "y_mm", "z_mm"} & set(table.columns) else found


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
        raise MedsslError(
            f"The table seems to give points in {', '.join(columns)}, which medssl cannot read. Points take three "
            "columns: x_mm, y_mm and z_mm for DICOM's LPS, x_ras and so on for RAS, or x_voxel and so on. "
            "If each finding is in the middle of its image, delete those columns."
        )


def _system(text: str) -> str | None:
    """
    >>> [_system(text) for text in ("RAS+", "LPS (mm)", "right-anterior-superior", "not RAS", "RAI", "RAS-")]
    ['RAS', 'LPS', 'RAS', None, None, None]
    """
    words = " ".join(word for word in re.findall(r"[^\W_]+|-$", text.casefold()) if word not in _FILLERS)
    return (_SYSTEMS | _SPELT_OUT).get(words)


def _names_systems(column: str, cells: set[str]) -> bool:
    """By its heading or, under any heading, because it holds nothing but the names of coordinates."""
    if _SYSTEM_HEADING.search(column):
        return True
    said = {cell.casefold() for cell in cells} - NO_VALUE
    if column in ("space", "frame", "reference_frame", "convention", "axes"):
        return any(to_number(cell) is None for cell in said)
    return bool(said) and all(
        (_system(cell) and cell != "index") or re.fullmatch(r"[lr][ap][si]\+?", cell) for cell in said
    )


def _doubt(title: str, others: dict[str, set[str]]) -> str | None:
    """Why points in bare millimetres may not be LPS."""
    if found := _IN_TITLE.search(title):
        return f"the title mentions {found[0].upper()}"
    for column, cells in others.items():
        if found := next(filter(None, map(_IN_CELLS.search, (column, *cells))), None):
            return f"the column {column} mentions {found[0].upper()}"
    return None
