"""Bringing cases, with any labels that they come with, into a project. Each import is one transaction."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import cases, log, runs
from medssl.store.accounts import audit_log
from medssl.store.folder.crops import CropWriter
from medssl.store.importing import count_identical, set_kept
from medssl.store.project import Project
from medssl.tables import KEY, Faults, Layout, Row, column_name
from medssl.workflows.cases.pseudonyms import patient_pseudonym
from medssl.workflows.importing.label_plan import GivenLabel, LabelPlan, log_plan
from medssl.workflows.importing.screening import NEVER_KEPT, Incoming, Screening
from medssl.workflows.importing.summary import Imported
from medssl.workflows.sources.source import RowNote, Source

__all__ = ["Incoming", "OvertakenError", "add_cases", "import_cases", "preview"]

PROGRESS_EVERY_S = 0.25


class OvertakenError(MedsslError):
    """The project changed under an import, which added nothing. It may succeed if it is run again."""


@dataclass(frozen=True)
class Previewed:
    """`name` is the table's case id or the file's path, so it is for the importer alone. The point is `crop.centre`."""

    line: int | None
    name: str
    label: str | None
    crop: Crop


@dataclass(frozen=True)
class Preview:
    """The first cases of a source. `left_out` and `remarks` cover only what was tried.

    Attributes:
        n_cases: In the whole source.
        columns: Those that can be kept.
        reconstructions: The series to choose from, if a row's path holds several.
    """

    n_cases: int
    cases: list[Previewed]
    left_out: Sequence[RowNote]
    columns: tuple[str, ...]
    unused: tuple[str, ...]
    new_kind: str | None
    remarks: Sequence[RowNote]
    notes: Sequence[str]
    reconstructions: tuple[str, ...]


@dataclass(frozen=True)
class _LoggedLabels:
    """`differing` has the label of each case, by its id, that the project has with another than the source."""

    n_added: int
    differing: dict[str, str]


def preview(
    project: Project,
    source: Path | str,
    *,
    images: Path | str | None = None,
    layout: Layout | None = None,
    roots: Sequence[Path] | None = None,
    limit: int = 12,
) -> Preview:
    """Cut the first `limit` cases as `import_cases` would, and store nothing. It gives up after as many failures.

    It reads the header of every DICOM file under `images`.
    """
    project.require("researcher")
    first: list[Previewed] = []

    class EnoughError(Exception):
        pass

    def stop_in_time(opened: Source) -> None:
        if len(first) >= limit or opened.n_done - len(first) >= limit:
            raise EnoughError

    with Source.open(project, source, images, layout=layout, roots=roots, on_step=stop_in_time) as opened:
        table = opened.table
        had_kind = opened.kind
        admission = Screening(project, opened)
        with suppress(EnoughError):
            for row, case in admission:
                first.append(Previewed(None if table.listed else row.line, row.cells[KEY], case.label, case.crop))
    columns = () if table.listed else tuple(each for each in table.columns if each not in (KEY, *NEVER_KEPT))
    return Preview(
        n_cases=len(table.rows),
        cases=first,
        left_out=opened.left_out,
        columns=columns,
        unused=admission.unused,
        new_kind=None if had_kind else opened.kind,
        remarks=opened.remarks,
        notes=opened.notes,
        reconstructions=opened.reconstructions,
    )


def import_cases(
    project: Project,
    source: Path | str,
    *,
    images: Path | str | None = None,
    layout: Layout | None = None,
    keep: Sequence[str] = (),
    roots: Sequence[Path] | None = None,
    use_file_names: bool = False,
    correct_patients: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """A fault in the table refuses it whole. A fault in an image leaves out that case alone.

    Args:
        source: A table; a zip or folder that holds one; or, with one case to each image, a folder, zip, file, array
            or PACS's address.
        images: Where a table's images are: an array file, a folder, a zip or a PACS's address.
        layout: Which of the table's columns and labels is which, where its headings do not say.
        keep: Further columns of the table to store, for new cases and for those that the project has.
        roots: The folders that everything read must lie in, once links are followed: the source, `images` and the
            table's paths. None permits any path, and a PACS.
        use_file_names: Where the source has no ids, take its names as they are, in place of keyed hashes.
        correct_patients: Move stored cases to the patient that the table now gives.
        on_progress: Called with (cases done, cases in all), a few times a second at most and outside any
            transaction. If it raises, the import stops and adds nothing.
    """
    project.require("researcher")
    due = 0.0

    def report(opened: Source) -> None:
        nonlocal due
        if time.monotonic() >= due:
            on_progress(opened.n_done, max(len(opened.table.rows), 1))
            due = time.monotonic() + PROGRESS_EVERY_S

    with Source.open(project, source, images, layout=layout, roots=roots, on_step=report) as opened:
        admission = Screening(project, opened, keep, use_file_names=use_file_names, correct_patients=correct_patients)

        rows = _AdmittedRows(admission, opened, keep)

        def check(connection: sa.Connection) -> None:
            if cases.barred(connection) != admission.barred:
                raise OvertakenError("A patient was withdrawn while this import ran. Nothing was added: run it again.")

        def finish(connection: sa.Connection) -> None:
            if opened.white:
                cases.set_picture_white(connection, opened.white)
            if admission.corrections:
                _correct_patients(project, connection, admission.corrections)
            rows.store_kept(connection)
            admission.finish(connection)

        done = add_cases(project, rows, finish, check)
    for case_id, label in done.other_labels.items():
        opened.remark(rows.labelled[case_id], f"its label was not applied, since the project has the case as {label!r}")
    return replace(
        done,
        left_out=opened.left_out,
        remarks=sorted(opened.remarks, key=lambda remark: remark.line or 0),
        notes=opened.notes,
        is_encoding_guessed=opened.table.is_encoding_guessed,
        reconstructions=opened.reconstructions,
        n_corrected=len(admission.corrections),
        unused=admission.unused,
        made_ids=admission.made_ids,
        n_same=admission.n_same,
        kept=rows.keep,
        n_kept_changed=rows.n_kept_changed,
        n_kept_replaced=rows.n_kept_replaced,
    )


class _AdmittedRows:
    """The admitted cases. It remembers what their rows say that matters for a case which the project has already.

    Attributes:
        labelled: The first row that gives each case a label.
        n_kept_changed: The stored cases whose kept columns `store_kept` changed.
        n_kept_replaced: Of those, the ones that lost an earlier value.
    """

    def __init__(self, admission: Screening, source: Source, keep: Sequence[str]) -> None:
        self._admission = admission
        self._source = source
        self._kept: dict[str, dict[str, Any]] = {}
        self.keep = tuple(dict.fromkeys(map(column_name, keep)))
        self.labelled: dict[str, Row] = {}
        self.n_kept_changed = 0
        self.n_kept_replaced = 0

    def __iter__(self) -> Iterator[Incoming]:
        faults = Faults()
        labels: dict[str, str] = {}
        for row, case in self._admission:
            if case.label:
                first = self.labelled.setdefault(case.case_id, row)
                if labels.setdefault(case.case_id, case.label) != case.label:
                    if self._source.table.listed:
                        raise MedsslError(
                            "The source has one image twice, with two different labels. Nothing was added."
                        )
                    faults.add(row.error(f"it is the same image and point as line {first.line}, with another label"))
            if self.keep:
                self._kept.setdefault(case.case_id, {name: case.kept[name] for name in self.keep if row.optional(name)})
            yield case
        faults.refuse()

    def store_kept(self, connection: sa.Connection) -> None:
        """Give the cases the table's values. An empty cell leaves a stored value as it is."""
        stored = cases.by_case_id(connection, "kept") if self._kept else {}
        changed = {name: stored[name] | values for name, values in self._kept.items()}
        changed = {name: values for name, values in changed.items() if values != stored[name]}
        set_kept(connection, changed)
        self.n_kept_changed = len(changed)
        self.n_kept_replaced = sum(values | stored[name] != values for name, values in changed.items())


def add_cases(
    project: Project,
    incoming: Iterable[Incoming],
    finish: Callable[[sa.Connection], None] = lambda connection: None,
    check: Callable[[sa.Connection], None] = lambda connection: None,
) -> Imported:
    """Store cases of one kind, with their labels. A case id that the project has is not added again.

    Args:
        finish: More to do in the same transaction.
        check: Called in that transaction before the cases are added.
    """
    project.require("researcher")
    with project.database.reading() as connection:
        present = set(cases.by_case_id(connection, "id"))
        n_before = cases.last_number(connection)
    new = []
    labels: dict[str, str] = {}
    kind = ""
    n_present = 0
    n_without_patient = 0
    with CropWriter(project) as writer:
        for case in incoming:
            if case.label:
                labels.setdefault(case.case_id, case.label)
            if case.case_id in present:
                n_present += 1
                continue
            present.add(case.case_id)
            kind = case.crop.kind
            n_without_patient += not case.patient_id
            new.append(
                cases.NewCase(
                    case_id=case.case_id,
                    patient=patient_pseudonym(project, case.patient_id, case.case_id),
                    crop_file=writer.add(case.crop_digest, case.crop.voxels),
                    crop_digest=case.crop_digest,
                    geometry=case.geometry,
                    kept=case.kept,
                    scan=project.seal(case.scan.to_json()) if case.scan else None,
                    synthetic_truth=case.synthetic_truth,
                    aliases=case.aliases,
                    study=case.study,
                )
            )
        writer.flush()
        with project.database.writing() as connection:
            if cases.last_number(connection) != n_before:
                raise OvertakenError("Another import finished while this one ran. Nothing was added: run it again.")
            check(connection)
            if new:
                cases.add(connection, kind, new)
            finish(connection)
            logged = _log_labels(connection, labels)
            n_identical = count_identical(connection, n_before) if new else 0
    return Imported(
        n_added=len(new),
        n_present=n_present,
        n_labels=logged.n_added,
        other_labels=logged.differing,
        n_without_patient=n_without_patient,
        n_identical=n_identical,
        new_kind=kind if new and not n_before else None,
    )


def _correct_patients(project: Project, connection: sa.Connection, corrections: dict[int, str]) -> None:
    # A run's folds are by patient, and one that is resumed reads its cases again.
    if runs.under_way(connection):
        raise MedsslError("Patients cannot be corrected while a run is queued or running. Nothing was changed.")
    cases.set_patients(connection, corrections)
    audit_log.record(connection, project.actor, "corrected patients", f"{len(corrections):,} cases")


def _log_labels(connection: sa.Connection, labels: dict[str, str]) -> _LoggedLabels:
    """Label the cases that have none. An old table of cases must not undo what was answered or corrected since."""
    if not labels:
        return _LoggedLabels(0, {})
    numbers = cases.by_case_id(connection, "id")
    standings = log.standings(connection)
    stored = {case_id: standings[numbers[case_id]].label for case_id in labels if numbers[case_id] in standings}
    added = [GivenLabel(numbers[case_id], label) for case_id, label in labels.items() if not stored.get(case_id)]
    log_plan(connection, LabelPlan(added=added))
    return _LoggedLabels(len(added), {name: label for name, label in stored.items() if label and label != labels[name]})
