"""3D Slicer's lists of points. Its .mrk.json and .fcsv files become rows like those of its CSV export."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from medssl.tables.rows import Row, TableError, to_number

# The points are turned into LPS, whichever way the file has them.
HEADER = ["label", "l", "p", "s", "defined", "description"]
STATE_COLUMNS = ("defined", "selected", "visible", "locked")
_FCSV_SETTING = re.compile(r'["\s]*#\s*(\w+)\s*=(.*)')
# Before Slicer 4.11 the coordinate systems had numbers.
_FCSV_SYSTEMS = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
# Slicer 5 writes a point's status after the columns that the header names. This one means that it has been placed.
_FCSV_DEFINED = "2"


class _ControlPoint(BaseModel):
    label: str = ""
    description: str = ""
    position: Annotated[list[float], Field(max_length=3)] | Literal[""] = ""
    status: str = Field("defined", alias="positionStatus")


class _Markup(BaseModel):
    type: str
    system: Literal["LPS", "RAS"] = Field("LPS", alias="coordinateSystem")
    # A unit's name, or its code, coding scheme and meaning.
    units: str | list[str] = Field("mm", alias="coordinateUnits")
    points: list[_ControlPoint] = Field([], alias="controlPoints")


class _MarkupsFile(BaseModel):
    markups: list[_Markup]


def is_markups_json(text: str) -> bool:
    """Tell whether a text begins as JSON does, and so may be a .mrk.json file."""
    return bool(re.match(r'\s*\{\s*"', text))


def is_fcsv(first_lines: Sequence[str]) -> bool:
    """Tell whether a file's comments name the columns of an .fcsv file."""
    return {"x", "y", "z"} <= set(_fcsv_settings(first_lines).get("columns", ()))


def if_placed(row: Row) -> Row | None:
    """Return the row unless its point has not been placed, in which case its position means nothing."""
    defined = row.cells.get("defined", "1").casefold()
    if to_number(defined) not in (0, 1) and defined not in ("true", "false"):
        raise row.error("defined must be 1 for a point that has been placed, and 0 for one that has not")
    return row if to_number(defined) or defined == "true" else None


def json_records(text: str) -> list[tuple[int, list[str]]]:
    """Return the points of a .mrk.json file. It may be all on one line, so a point's number stands for its line."""
    try:
        markups = _MarkupsFile.model_validate_json(text).markups
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"][:5])
        raise TableError(f"The file is not 3D Slicer's markups, or is damaged: {place}{first['msg']}.") from None
    rows = []
    for markup in markups:
        if markup.type != "Fiducial":
            raise TableError(f"The file holds a markup of the type {markup.type[:40]!r}. Save a point list by itself.")
        if markup.units != "mm" and markup.units[:1] != ["mm"]:
            raise TableError("The file's points are not in millimetres. Save them in millimetres.")
        for point in markup.points:
            position = _in_lps([f"{value:.9f}" for value in point.position], markup.system)
            rows.append([point.label, *position, str(int(point.status == "defined")), point.description])
    return list(enumerate(rows, 1))


def fcsv_records(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the points of an .fcsv file, whose comments name its columns and its coordinate system."""
    settings = _fcsv_settings(lines)
    columns = settings["columns"]
    if not (system := _FCSV_SYSTEMS.get("".join(settings.get("coordinatesystem", ())).upper())):
        raise TableError(
            "The file does not say that its points are in LPS or in RAS. "
            "Save it again from 3D Slicer, or give it a line such as '# CoordinateSystem = RAS'."
        )
    for number, line in enumerate(lines, 1):
        if not line.strip(", \r\n") or line.lstrip('" ').startswith("#"):
            continue
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True, strict=True))]
        except csv.Error as error:
            raise Row(number, {}).error(f"its quotes do not pair up ({error})") from error
        named = dict(zip(columns, cells, strict=False))
        position = _in_lps([named.get(axis, "") for axis in "xyz"], system)
        status = cells[len(columns)] if len(cells) == len(columns) + 2 else ""
        is_defined = not status.isdecimal() or status == _FCSV_DEFINED
        yield number, [named.get("label", ""), *position, str(int(is_defined)), named.get("desc", "")]


def _fcsv_settings(lines: Sequence[str]) -> dict[str, list[str]]:
    found = filter(None, map(_FCSV_SETTING.match, lines))
    return {match[1].casefold(): re.findall(r"\w+", match[2].casefold()) for match in found}


def _in_lps(position: Sequence[str], system: str) -> list[str]:
    """The cells stay text, so that one which is missing or is no number is reported with its line."""
    x, y, z = [*position, "", "", ""][:3]
    return [_negated(x), _negated(y), z] if system == "RAS" else [x, y, z]


def _negated(number: str) -> str:
    if number.startswith(("-", "−")):
        return number[1:]
    return number and f"-{number.removeprefix('+')}"
