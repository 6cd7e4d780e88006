"""Bringing cases and labels into a project. Each import is one transaction."""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.files import Entry, Files
from medssl.store import cases, log
from medssl.store.crops import CropWriter, digest
from medssl.store.project import Project
from medssl.workflows.crops import geometry_of
from medssl.workflows.sources import LeftOut, Scan, Source
from medssl.workflows.tables import Table, column_name, read_table, to_number

UNNAMED_READER = "imported"


@dataclass(frozen=True)
class Incoming:
    case_id: str
    patient_id: str | None
    crop: Crop
    label: str | None = None
    kept: dict[str, Any] = field(default_factory=dict)
    scan: Scan | None = None
    synthetic_truth: str | None = None


@dataclass(frozen=True)
class Imported:
    """`n_present` counts what the project already had, and so was not added again."""

    n_added: int
    n_present: int
    n_labels: int
    n_without_patient: int = 0
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class Previewed:
    """`name` is the table's case id or the file's path, and so is for the importer alone. The point is `crop.centre`."""

    line: int | None
    name: str
    label: str | None
    crop: Crop


@dataclass(frozen=True)
class Preview:
    """`n_cases` counts the whole source, and `left_out` only what was tried. `columns` are those that can be kept."""

    n_cases: int
    cases: list[Previewed]
    left_out: Sequence[LeftOut]
    columns: tuple[str, ...]


def preview(
    project: Project, source: Path, *, images: Path | None = None, roots: Sequence[Path] | None = None, limit: int = 12
) -> Preview:
    """Cut the first `limit` cases as `import_cases` would, and store nothing.

    It reads the header of every DICOM file under `images`, about 2,000 a second.
    """
    project.require("researcher")
    for each in filter(None, (source, images)):
        Files(roots).check(Entry(str(each)))
    table = read_table(source)
    with project.database.reading() as connection:
        found = Source(table, source.parent, images, cases.kind(connection))
    first = [
        Previewed(row.line, row.text("case_id"), row.label(project.answers), each.crop)
        for row, each in islice(found, limit)
    ]
    return Preview(len(table.rows), first, found.left_out, table.columns)


def import_cases(
    project: Project,
    path: Path,
    *,
    images: Path | None = None,
    keep: Sequence[str] = (),
    roots: Sequence[Path] | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """A fault in the table refuses it whole. A fault in an image leaves out that case alone.

    Args:
        path: A CSV or xlsx table; or a folder, zip or file with one case to each image.
        images: Where a table's images are: an array file, a folder or a zip.
        keep: Further columns of the table to store.
        roots: The folders that everything read must lie in, once links are followed: the source, `images` and the
            table's paths. None permits any path.
        on_progress: Called with (cases done, cases in all), a few times a second at most and outside any
            transaction. If it raises, the import stops and adds nothing.
    """
    project.require("researcher")
    for each in filter(None, (path, images)):
        Files(roots).check(Entry(str(each)))
    table = read_table(path)
    on_progress(0, len(table.rows))
    labels = {row.line: row.label(project.answers) for row in table.rows}
    kept = _kept_columns(table, [column_name(name) for name in keep])
    with project.database.reading() as connection:
        source = Source(table, path.parent, images, cases.kind(connection))
        present = cases.by_case_id(connection, "crop_digest")
        patients = cases.by_case_id(connection, "patient")

    def incoming() -> Iterator[Incoming]:
        for row, found in source:
            case_id, crop = row.text("case_id"), found.crop
            patient_id = row.optional("patient_id") or found.patient_id
            case = Incoming(case_id, patient_id, crop, labels[row.line], kept[row.line], found.scan)
            if case_id in present and present[case_id] != digest(crop.voxels, geometry_of(crop)):
                source.leave_out(row, "the project has another image under this case_id")
            elif case_id in present and case.patient_id and patients[case_id] != _pseudonym(project, case):
                source.leave_out(
                    row, "the project has this case under another patient, which only a new project can change"
                )
            else:
                yield case

    return replace(add_cases(project, incoming()), left_out=source.left_out)


def add_cases(project: Project, incoming: Iterable[Incoming]) -> Imported:
    """Store cases of one kind, with their labels. A case id that the project has is not added again."""
    with project.database.reading() as connection:
        present = cases.by_case_id(connection, "id")
    new, labels, kind, n_present, n_without_patient = [], {}, "", 0, 0
    with CropWriter(project) as writer:
        for case in incoming:
            if case.label:
                labels[case.case_id, UNNAMED_READER] = case.label
            if case.case_id in present:
                n_present += 1
                continue
            kind, geometry = case.crop.kind, geometry_of(case.crop)
            key = digest(case.crop.voxels, geometry)
            patient = _pseudonym(project, case)
            n_without_patient += not case.patient_id
            file = writer.add(key, case.crop.voxels)
            scan = project.seal(json.dumps(vars(case.scan))) if case.scan else None
            new.append(cases.NewCase(case.case_id, patient, file, key, geometry, case.kept, scan, case.synthetic_truth))
        writer.flush()
        with project.database.writing() as connection:
            if cases.last_number(connection) != len(present):
                raise MedsslError("Another import finished while this one ran. Nothing was added: run it again.")
            if new:
                cases.add(connection, kind, new)
            # An old table of cases must not undo a correction that was imported since.
            n_labels = _log_labels(connection, labels, revise=False)
    return Imported(len(new), n_present, n_labels, n_without_patient)


def _pseudonym(project: Project, case: Incoming) -> str:
    """A case with no patient is its own, and the prefixes keep it from joining someone else's."""
    return project.pseudonym(f"patient {case.patient_id}" if case.patient_id else f"case {case.case_id}")


def import_labels(project: Project, path: Path) -> Imported:
    """Every label goes in, or none does. Rows with an empty label are passed over."""
    table = read_table(path)
    table.require("label")
    labels: dict[tuple[str, str], str] = {}
    with project.database.writing() as connection:
        present = cases.by_case_id(connection, "id")
        for row in table.rows:
            if not (label := row.label(project.answers)):
                continue
            if row.text("case_id") not in present:
                raise row.error("the project has no case with this case_id. Import the cases first")
            if labels.setdefault((row.text("case_id"), row.optional("reader") or UNNAMED_READER), label) != label:
                raise row.error("an earlier line gives this case another label. Name each reader in a reader column")
        n_labels = _log_labels(connection, labels, revise=True)
    return Imported(0, len(labels) - n_labels, n_labels)


def _log_labels(connection: sa.Connection, labels: dict[tuple[str, str], str], *, revise: bool) -> int:
    """Log each (case id, reader)'s label where that reader has none or, if `revise`, another. Returns how many."""
    numbers, batch = cases.by_case_id(connection, "id"), uuid.uuid4().hex
    answers = {case: standing.answers for case, standing in log.standings(connection).items()}
    events = [
        log.Event(
            operation=f"{batch}-{count}",
            case=numbers[case_id],
            action=log.action_for(label),
            reader=reader,
            route="import",
            label=label,
        )
        for count, ((case_id, reader), label) in enumerate(labels.items())
        if (earlier := answers.get(numbers[case_id], {}).get(reader)) is None or (revise and earlier != label)
    ]
    log.append(connection, events)
    return len(events)


def _kept_columns(table: Table, columns: Sequence[str]) -> dict[int, dict[str, Any]]:
    """Each line's values. A column of numbers is kept as numbers, unless leading zeros show it to be codes."""
    table.require(*columns)
    if "patient_id" in columns:
        raise MedsslError("patient_id cannot be kept: a project stores only a pseudonym of it.")
    kept: dict[int, dict[str, Any]] = {row.line: {} for row in table.rows}
    for column in columns:
        values = {row.line: value for row in table.rows if (value := row.optional(column))}
        numeric = all(to_number(text) is not None and not re.match(r"0\d", text) for text in values.values())
        for line, text in values.items():
            kept[line][column] = to_number(text) if numeric else text
    return kept
