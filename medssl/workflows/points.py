"""The points of a table, in whichever coordinates the table says."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.workflows.tables import Row, Table

LPS, RAS, VOXEL = "LPS", "RAS", "voxel"
_SYSTEMS = {"lps": LPS, "ras": RAS} | dict.fromkeys(("voxel", "voxels", "vox", "index", "ijk"), VOXEL)
_SYSTEM_COLUMNS = {"coordinates", "coordinate_system", "coordinatesystem", "coord_system", "coords"}
_WORD = rf"(?:{'|'.join(_SYSTEMS)}|mm|cm|px|coord|world)"
_LETTERED = {("r_mm", "a_mm", "s_mm"): RAS, ("r", "a", "s"): RAS, ("l", "p", "s"): LPS, ("i", "j", "k"): VOXEL}
HOW = "Name them x_mm, y_mm and z_mm for DICOM's LPS, or add a column 'coordinates' that says LPS, RAS or voxel"


@dataclass(frozen=True)
class Point:
    """Millimetres in LPS, or else an index from 0 along the file's own axes."""

    values: NDArray
    in_voxels: bool


def read_points(table: Table) -> list[Point | None]:
    """For each row. A table that leaves its coordinates in doubt is refused."""
    if not (found := _point_columns(table)):
        return [None] * len(table.rows)
    columns, headed = found
    table.require(*columns)
    said_in = [column for column in table.columns if _names_systems(table, column)]
    doubted = re.search(r"\b(RAS|[Vv]oxels?)\b", table.title)
    assumed = LPS if columns[0].endswith("mm") and not doubted else None

    def point(row: Row) -> Point:
        words = [word.casefold() for column in said_in if (word := row.optional(column))]
        if not set(words) <= _SYSTEMS.keys():
            raise row.error("the coordinates must be LPS, RAS or voxel")
        said = {_SYSTEMS[word] for word in words} | ({headed} if headed else set())
        if len(said) > 1:
            raise row.error(f"the point is said to be both {' and '.join(sorted(said))}")
        if not (system := said.pop() if said else None if said_in else assumed):
            why = f", and the title mentions {doubted[0]}" if doubted else ""
            advice = HOW if columns[0] != "x_mm" else "Give each row LPS, RAS or voxel in a column 'coordinates'"
            raise row.error(f"it does not say what {', '.join(columns)} are measured in{why}. {advice}")
        values = np.array([row.number(column) for column in columns])
        return Point(values * [-1, -1, 1] if system == RAS else values, system == VOXEL)

    return [point(row) if any(map(row.optional, columns)) else None for row in table.rows]


def _point_columns(table: Table) -> tuple[tuple[str, ...], str | None] | None:
    """The three columns, and the coordinates that their headings name. Millimetres in LPS come before any others."""
    if {"x_mm", "y_mm", "z_mm"} & set(table.columns):
        return ("x_mm", "y_mm", "z_mm"), None
    found: list[tuple[tuple[str, ...], str | None]] = []
    for column in table.columns:
        if parts := re.fullmatch(rf"((?:{_WORD}[\W_]*)*)x((?:[\W_]*{_WORD})*\W*)", column):
            named = re.search("|".join(_SYSTEMS), column)
            if "cm" in column:
                raise MedsslError("The table's points are in centimetres. Give them in millimetres.")
            found.append((tuple(f"{parts[1]}{axis}{parts[2]}" for axis in "xyz"), named and _SYSTEMS[named[0]]))
    found += [(columns, system) for columns, system in _LETTERED.items() if set(columns) <= set(table.columns)]
    # A lone X is the row number that R writes.
    found = [each for each in found if each[0][1] in table.columns]
    return min(found, key=lambda each: [LPS, RAS, VOXEL, None].index(each[1]), default=None)


def _names_systems(table: Table, column: str) -> bool:
    """Under any heading, a column of nothing but LPS, RAS and voxel says what the points are in."""
    if column in _SYSTEM_COLUMNS:
        return True
    cells = {row.cells[column].casefold() for row in table.rows} - {""}
    return bool(cells) and cells <= _SYSTEMS.keys() - {"index"}
