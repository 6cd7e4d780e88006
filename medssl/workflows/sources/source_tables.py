"""Finding a source's table: the source itself, or the table that a zip or a folder of images brings along."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from medssl.errors import MedsslError, about
from medssl.imaging.files import Entry, Files, entry_at
from medssl.tables import Layout, Survey, is_table, locates_images, survey_table, table_bytes
from medssl.tables.survey import MAX_VALUES
from medssl.workflows.sources.listing import printable
from medssl.workflows.sources.locating import is_address

ENCLOSED_SUFFIXES = (".csv", ".tsv", ".xlsx", ".fcsv", ".mrk.json")
MAX_ENCLOSED = 20


@dataclass(frozen=True)
class LocatedTable:
    """This is the table to read, if there is one.

    Attributes:
        is_source: Whether the source is the table, and not the images.
        folder: Where it lies, if it is among the images.
        notes: Which table among the images was used, or why none was. They are for the importer alone.
    """

    content: bytes | None = None
    is_source: bool = False
    folder: Entry | None = None
    notes: list[str] = field(default_factory=list)


def locate_table(files: Files, source: Path | str, layout: Layout) -> LocatedTable:
    """Take a table from among the images if the user describes it, or it is a zip's only table of cases.

    A zip is packed as one whole. A table in a folder may be about only some of the images there.
    """
    if is_address(source):
        return LocatedTable()
    if is_table(Path(source)):
        return LocatedTable(table_bytes(Path(source)), is_source=True)
    if not (found := _enclosed(files, entry_at(source))):
        return LocatedTable()
    is_described = layout != Layout()
    usable = found
    if len(found) <= MAX_ENCLOSED and not (len(found) == 1 and is_described):
        usable = [entry for entry in found if _lists_cases(files, entry, layout)]
    if len(usable) == 1 and (is_described or not Path(source).is_dir()):
        note = f"The table {printable(usable[0].name)}, which came with the images, was used."
        return LocatedTable(_read(files, usable[0]), folder=usable[0].parent, notes=[note])
    if len(usable) == 1:
        note = f"The folder's table {printable(usable[0].name)} was not used. To use it, give it as the table."
    elif usable:
        note = f"{len(usable):,} tables came with the images, so none was used. Give one of them as the table."
    else:
        note = "No table that came with the images was used, since none gives ids and images under known headings."
    return LocatedTable(notes=[note])


def survey_source(
    files: Files, source: Path, layout: Layout, classes: Sequence[str], max_values: int = MAX_VALUES
) -> Survey | None:
    """Describe the table that the user could be asked about, even if it is refused or passed over as it is."""
    with suppress(MedsslError):
        files.check(entry_at(source))
        content = locate_table(files, source, layout).content
        if content is None and len(found := _enclosed(files, entry_at(source))) == 1:
            content = _read(files, found[0])
        return None if content is None else survey_table(content, layout, classes, max_values)
    return None


def _enclosed(files: Files, source: Entry) -> list[Entry]:
    """Look everywhere in a zip, but only at the top of a folder, whose subfolders may hold unrelated data."""
    path = Path(source.path)
    names = []
    if path.is_dir():
        # The search for images says why a folder cannot be read.
        with suppress(OSError):
            names = [each.name for each in path.iterdir()]
    elif source.is_zip:
        files.check_zip(source)
        with zipfile.ZipFile(path) as archive:
            names = [name.replace("\\", "/").removeprefix("./") for name in archive.namelist()]
    return [source / name for name in sorted(names) if name.lower().endswith(ENCLOSED_SUFFIXES) and not _hidden(name)]


def _hidden(name: str) -> bool:
    """macOS and Excel leave files of their own that have a table's suffix."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in name.split("/"))


def _read(files: Files, entry: Entry) -> bytes:
    with about("The table among the images"), files.open(entry) as file:
        return table_bytes(file)


def _lists_cases(files: Files, entry: Entry, layout: Layout) -> bool:
    with suppress(MedsslError):
        return locates_images(_read(files, entry), layout)
    return False
