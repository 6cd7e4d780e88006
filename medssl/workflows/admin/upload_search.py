"""Looks through one upload for a patient who is being withdrawn."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging import arrays
from medssl.imaging.array_files import list_arrays
from medssl.imaging.crop import to_hounsfield
from medssl.imaging.dicom.header import quiet, read_header
from medssl.imaging.files import Entry, Files
from medssl.store import erasure
from medssl.store.project import Project
from medssl.tables.layout import Layout
from medssl.tables.read import TABLE_SUFFIXES, table_bytes
from medssl.tables.rows import KEY, column_name, one_spelling
from medssl.tables.sheets import open_sheet
from medssl.workflows.cases.recognising import ScanKeys, crop_alias, name_alias, patient_pseudonym, scan_alias
from medssl.workflows.cases.shared_ids import SharedIds
from medssl.workflows.importing.places import UPLOADS
from medssl.workflows.sources import scans
from medssl.workflows.sources.source import Source

# Outside the columns of ids, a shorter cell is far likelier to be a label or an age than the patient called "1".
MIN_TELLING_LENGTH = 4


def holds_patient(project: Project, upload: str, patient: str) -> bool:
    """Return whether the upload holds the patient, or cannot be searched at all."""
    theirs = project.database.read(erasure.marks_of, patient)
    try:
        return not theirs.isdisjoint(_marks_in(project, project.folder / UPLOADS / upload))
    except MedsslError:
        return True


def _marks_in(project: Project, folder: Path) -> Iterator[str]:
    """Yield the case ids and keyed hashes of all that the folder holds, those that are quickest to read first."""
    with Files() as files:
        for entry in files.walk(Entry(str(folder)), on_refusal=lambda entry, cause: None):
            with suppress(MedsslError):
                yield from _in_table_or_header(project, files, entry)
    shared_ids = SharedIds(project)
    for provenance in scans.provenances(folder):
        yield from ScanKeys.of(project, provenance, shared_ids.notice).telling
    yield from (crop_alias(project, voxels) for voxels in _crops_in(project, folder))


def _crops_in(project: Project, folder: Path) -> Iterator[NDArray]:
    """Yield the voxels that an import would store. An array is read both as CT and as pictures."""
    for part in folder.glob("*"):
        with suppress(MedsslError), Source.open(project, part, with_labels=False) as source:
            yield from (found.crop.voxels for _, found in source)
    for path in (path for path in folder.rglob("*") if path.name.lower().endswith(arrays.SUFFIXES)):
        with suppress(MedsslError):
            stack = arrays.image_stack(list_arrays(path))
            with suppress(MedsslError):
                yield from map(to_hounsfield, stack)
            scale = arrays.picture_scale(stack)
            yield from (arrays.picture_crop(image, scale).voxels for image in stack)


def _in_table_or_header(project: Project, files: Files, entry: Entry) -> Iterator[str]:
    """Any DICOM file counts, whether or not it is of a CT scan that could be imported."""
    with files.open(entry) as file, quiet():
        # What was uploaded as the table is read as one, whatever its name.
        if entry.name.lower().endswith(TABLE_SUFFIXES) or Path(entry.path).parent.name == "table":
            names = _telling_cells(table_bytes(file))
        elif header := read_header(file):
            names = {str(header.get(tag) or "").strip() for tag in ("PatientID", "SeriesInstanceUID")}
        else:
            return
    for name in filter(None, names):
        yield from (name, patient_pseudonym(project, name), scan_alias(project, name), name_alias(project, name))


def _telling_cells(content: bytes) -> set[str]:
    """The table may still wait for its owner to say which column is which, so every column is read."""
    sheet = open_sheet(content, Layout())
    id_columns = {place for place, heading in enumerate(sheet.header) if column_name(heading) in (KEY, "patient_id")}
    cells = ((place, one_spelling(cell).strip()) for _, row in sheet.records for place, cell in enumerate(row))
    return {cell for place, cell in cells if place in id_columns or len(cell) >= MIN_TELLING_LENGTH}
