"""What someone needs to see of a table in order to say which column and which label is which."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from medssl.tables.coordinates import find_axes
from medssl.tables.layout import Header, Layout, label_key
from medssl.tables.rows import CELLS_OF_FEW_KINDS, MAX_TEXT, NO_VALUE, Table, TableError, class_named, to_number
from medssl.tables.sheets import MAX_ROWS, cleaned, open_sheet

# A column with more different values than this is not offered as one of labels to match with the classes.
MAX_VALUES = 40


@dataclass(frozen=True)
class Survey:
    """A survey says how a table's headings are read now. It holds the table's text, so it is for the importer alone.

    Attributes:
        columns: The heading that is read as each column.
        axes: The three headings of the point, or none.
        coordinates: LPS, RAS or voxel, if the headings of the point say.
        strange_labels: Under each heading that has few different cells, those that are no class.
        labels: The class that each of the table's own labels stands for.
        guessed_encoding: The encoding that was taken, if nothing shows that it is right.
    """

    headings: list[str]
    columns: dict[str, str]
    axes: list[str]
    coordinates: str | None
    strange_labels: dict[str, list[str]]
    labels: dict[str, str]
    guessed_encoding: str | None


def survey_table(content: bytes, layout: Layout, classes: Sequence[str], max_values: int = MAX_VALUES) -> Survey:
    """Describe a table even if `parse_table` refuses it, provided that some line of it looks like a header."""
    sheet = open_sheet(content, layout)
    headings = [cell.strip() for cell in sheet.header]
    header = Header.of(headings, layout)
    columns = {name: headings[place] for name, place in header.places().items()}
    axes: tuple[str, ...] = ()
    coordinates = None
    with suppress(TableError):
        axes, coordinates = find_axes(Table(tuple(columns), [], mapped=layout.columns))
    seen: list[dict[str, str]] = [{} for _ in headings]
    key_and_text = lru_cache(CELLS_OF_FEW_KINDS)(_key_and_text)
    with suppress(TableError):
        for _, cells in islice(sheet.records, MAX_ROWS):
            for values, cell in zip(seen, cells, strict=False):
                if len(values) <= max_values:
                    values.setdefault(*key_and_text(cell))
    return Survey(
        headings=list(dict.fromkeys(filter(None, headings))),
        columns=columns,
        axes=[columns[axis] for axis in axes] if set(axes) <= columns.keys() else [],
        coordinates=coordinates,
        strange_labels={
            heading: _strange(list(values.values()), classes)
            for heading, values in zip(headings, seen, strict=True)
            if len(values) <= max_values
        },
        labels=header.label_meanings(classes),
        guessed_encoding=sheet.encoding if sheet.is_encoding_guessed else None,
    )


def _key_and_text(cell: str) -> tuple[str, str]:
    return label_key(cleaned(cell)), cleaned(cell)[:MAX_TEXT]


def _strange(values: Sequence[str], classes: Sequence[str]) -> list[str]:
    strange = [value for value in values if value.casefold() not in NO_VALUE and not class_named(value, classes)]
    return sorted(strange, key=lambda value: (to_number(value) or 0, value))
