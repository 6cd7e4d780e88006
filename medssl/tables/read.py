"""Reading a file as a table of cases or labels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO

from medssl.errors import MedsslError
from medssl.tables import slicer
from medssl.tables.coordinates import with_made_names
from medssl.tables.layout import IMAGE_COLUMNS, Header, Layout, label_key
from medssl.tables.rows import KEY, Faults, Row, Rows, Table, TableError, column_name
from medssl.tables.sheets import MAX_ROWS, Sheet, cleaned, open_sheet

MAX_TABLE_BYTES = 200 * 2**20
# Cells that recur within this many different ones are cleaned once, and share their memory.
CELLS_REMEMBERED = 2**17
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".fcsv", ".json")


def is_table(path: Path) -> bool:
    """Tell whether a file is a table, by its name or, failing that, by its header."""
    if not path.is_file() or path.suffix.lower() in (".zip", ".npz"):
        return False
    if path.name.lower().endswith(TABLE_SUFFIXES):
        return True
    with path.open("rb") as file, suppress(MedsslError):
        return Header.of(open_sheet(file.read(2**16), Layout()).header, Layout()).is_usable
    return False


def locates_images(content: bytes, layout: Layout) -> bool:
    """Return whether this is a table of cases that says where their images or points are."""
    header = Header.of(open_sheet(content, layout).header, layout)
    return header.is_usable and header.locates_images


def table_bytes(file: Path | IO[bytes]) -> bytes:
    """Return all of a file, unless it is too large for a table."""
    if isinstance(file, Path):
        if not file.is_file():
            raise MedsslError("There is no file at the path given for the table. A CSV or xlsx table is needed.")
        with file.open("rb") as opened:
            return table_bytes(opened)
    content = file.read(MAX_TABLE_BYTES + 1)
    if len(content) > MAX_TABLE_BYTES:
        raise MedsslError(f"The table is over {MAX_TABLE_BYTES >> 20} MB. Split it.")
    return content


def read_table(path: Path, layout: Layout | None = None) -> Table:
    """Return the rows of a CSV file, a workbook or a file of 3D Slicer's, or refuse it with all its bad rows."""
    faults = Faults()
    table = parse_table(table_bytes(path), layout or Layout(), faults)
    faults.refuse()
    return table


def parse_table(content: bytes, layout: Layout, faults: Faults, classes: Sequence[str] = ()) -> Table:
    """Return a file's good rows, and add the others to `faults`.

    Args:
        classes: The project's. LUNA25's labels are left as they are if these are 0 and 1 too.
    """
    sheet = open_sheet(content, layout)
    header = Header.of(sheet.header, layout)
    header.check()
    places = header.places()
    rows = Rows(places, islice(_records(sheet, header, faults), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise MedsslError(f"The table has over {MAX_ROWS:,} rows. Split it.")
    notes = [f"The table was read in the encoding {sheet.encoding}."] if sheet.encoding else []
    if sheet.is_encoding_guessed:
        notes = [f"The table is not UTF-8. It was read in the encoding {sheet.encoding} (Western), which is a guess."]
    meanings = header.label_meanings(classes)
    if meanings and not layout.labels:
        notes.append("The table is LUNA25's, in which the label 0 is benign and 1 is malignant.")
    if header.is_slicer:
        placed = Rows.of(row for row in faults.sift(rows, slicer.if_placed) if row)
        if "label" not in places:
            notes.append("The table is 3D Slicer's, so its labels are the points' names, and no classes.")
        if len(placed) < len(rows):
            notes.append(f"Points passed over because they have not been placed: {len(rows) - len(placed):,}.")
        rows = placed
    if not rows:
        faults.refuse()
        raise MedsslError("The table has a header but no rows.")
    table = Table(
        tuple(name for name in places if not (header.is_slicer and name in slicer.STATE_COLUMNS)),
        rows,
        sheet.title,
        has_ids=KEY in places,
        of_one_scan=header.is_slicer and places.keys().isdisjoint(IMAGE_COLUMNS),
        mapped={name: heading for name, heading in layout.columns.items() if heading},
        is_encoding_guessed=sheet.is_encoding_guessed,
        notes=tuple(notes),
    )
    if layout.reconstruction:
        table = table.filled("reconstruction", layout.reconstruction)
    if meanings:
        table = _with_labels(table, meanings)
    return table if table.has_ids else with_made_names(table, faults)


def _records(sheet: Sheet, header: Header, faults: Faults) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each good line, with its cells in the order of the header's places."""
    places = header.places()
    positions = list(places.values())
    width = max(place for place, name in enumerate(header.names) if name) + 1
    telling = places.get(KEY, min(positions))
    clean = lru_cache(CELLS_REMEMBERED)(cleaned)
    is_heading = lru_cache(CELLS_REMEMBERED)(lambda cell: column_name(cell) == header.names[telling])
    try:
        for line, raw in sheet.records:
            cells = [*map(clean, raw), *[""] * (width - len(raw))]
            if any(cells[width:]):
                cause = f"it has {len(cells)} cells under {width} headings. Quote cells that hold separators"
                faults.add(Row(line, {}).error(cause))
            # Tables that were joined end to end repeat their header.
            elif any(cells) and not (is_heading(cells[telling]) and _repeats(cells, header)):
                yield line, tuple([cells[place] for place in positions])
    except TableError as error:
        if not error.faults:
            raise
        # Nothing can be read past a quote that is never closed.
        faults.add(error)
        faults.refuse()


def _repeats(cells: Sequence[str], header: Header) -> bool:
    return all(column_name(cell) == name for cell, name in zip(cells, header.names, strict=False) if cell)


def _with_labels(table: Table, meanings: Mapping[str, str]) -> Table:
    table.require("label")
    classes = {label_key(label): name for label, name in meanings.items()}
    key_of = lru_cache(CELLS_REMEMBERED)(label_key)

    def translated(row: Row) -> Row:
        label = row.cells["label"]
        return Row(row.line, row.cells | {"label": classes.get(key_of(label), label)})

    return replace(table, rows=Rows.of(map(translated, table.rows)))
