"""Bringing cases and labels into a project. Each import is one transaction."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import activity, cases, log, runs
from medssl.store.crops import CropWriter
from medssl.store.project import Project
from medssl.workflows.admitting import NEVER_KEPT, Admission, Incoming, name_alias
from medssl.workflows.pseudonyms import patient_pseudonym
from medssl.workflows.sources import LeftOut, Source
from medssl.workflows.tables import KEY, read_table

UNNAMED_READER = "imported"
PROGRESS_EVERY_S = 0.25


@dataclass(frozen=True)
class Imported:
    """What an import did.

    Attributes:
        n_present: What the project already had, and so was not added again.
        n_corrected: Cases that were moved to another patient.
        n_withdrawn: Labels that were passed over, because their cases have been withdrawn.
        n_same: Of `n_present`, those that it has under another id.
        made_ids: For those, and where the source has no ids: each name there, and its id. For the importer alone.
        unused: The table's columns that were neither read nor kept.
        new_kind: The project's kind of image, if this import set it.
    """

    n_added: int
    n_present: int
    n_labels: int
    n_without_patient: int = 0
    left_out: Sequence[LeftOut] = ()
    n_corrected: int = 0
    n_withdrawn: int = 0
    made_ids: Sequence[tuple[str, str]] = ()
    n_same: int = 0
    unused: tuple[str, ...] = ()
    new_kind: str | None = None


@dataclass(frozen=True)
class Previewed:
    """`name` is the table's case id or the file's path, so it is for the importer alone. The point is `crop.centre`."""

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
    unused: tuple[str, ...]
    new_kind: str | None


def preview(
    project: Project,
    source: Path | str,
    *,
    images: Path | str | None = None,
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

    with Source.open(project, source, images, roots=roots, on_step=stop_in_time) as opened:
        table, had_kind, admission = opened.table, opened.kind, Admission(project, opened)
        with suppress(EnoughError):
            for row, case in admission:
                first.append(Previewed(None if table.listed else row.line, row.cells[KEY], case.label, case.crop))
    columns = () if table.listed else tuple(each for each in table.columns if each not in (KEY, *NEVER_KEPT))
    return Preview(
        len(table.rows), first, opened.left_out, columns, admission.unused, None if had_kind else opened.kind
    )


def import_cases(
    project: Project,
    source: Path | str,
    *,
    images: Path | str | None = None,
    keep: Sequence[str] = (),
    roots: Sequence[Path] | None = None,
    use_file_names: bool = False,
    correct_patients: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    """A fault in the table refuses it whole. A fault in an image leaves out that case alone.

    Args:
        source: A CSV or xlsx table; or, with one case to each image, a folder, zip, file, array or PACS's address.
        images: Where a table's images are: an array file, a folder, a zip or a PACS's address.
        keep: Further columns of the table to store.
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

    with Source.open(project, source, images, roots=roots, on_step=report) as opened:
        admission = Admission(project, opened, keep, use_file_names=use_file_names, correct_patients=correct_patients)

        def check(connection: sa.Connection) -> None:
            if cases.barred(connection) != admission.barred:
                raise MedsslError("A patient was withdrawn while this import ran. Nothing was added: run it again.")

        def finish(connection: sa.Connection) -> None:
            if opened.white:
                cases.set_picture_white(connection, opened.white)
            if admission.corrections:
                _correct_patients(project, connection, admission.corrections)

        done = add_cases(project, (case for _, case in admission), finish, check)
    done = replace(done, left_out=opened.left_out, n_corrected=len(admission.corrections), unused=admission.unused)
    return replace(done, made_ids=admission.made_ids, n_same=admission.n_same)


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
        present, n_before = set(cases.by_case_id(connection, "id")), cases.last_number(connection)
    new, labels, kind, n_present, n_without_patient = [], dict[tuple[str, str], str](), "", 0, 0
    with CropWriter(project) as writer:
        for case in incoming:
            if case.label and labels.setdefault((case.case_id, UNNAMED_READER), case.label) != case.label:
                raise MedsslError("The source has one image twice, with two different labels. Nothing was added.")
            if case.case_id in present:
                n_present += 1
                continue
            present.add(case.case_id)
            kind, n_without_patient = case.crop.kind, n_without_patient + (not case.patient_id)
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
                )
            )
        writer.flush()
        with project.database.writing() as connection:
            if cases.last_number(connection) != n_before:
                raise MedsslError("Another import finished while this one ran. Nothing was added: run it again.")
            check(connection)
            if new:
                cases.add(connection, kind, new)
            finish(connection)
            # An old table of cases must not undo a correction that was imported since.
            n_labels = _log_labels(connection, labels, revise=False)
    return Imported(len(new), n_present, n_labels, n_without_patient, new_kind=kind if new and not n_before else None)


def _correct_patients(project: Project, connection: sa.Connection, corrections: dict[int, str]) -> None:
    # A run's folds are by patient, and one that is resumed reads its cases again.
    if runs.under_way(connection):
        raise MedsslError("Patients cannot be corrected while a run is queued or running. Nothing was changed.")
    cases.set_patients(connection, corrections)
    activity.record(connection, project.actor, "corrected patients", f"{len(corrections):,} cases")


def import_labels(project: Project, path: Path) -> Imported:
    """Every label goes in, or none does. Rows with an empty label are passed over.

    A case that was imported with no id may be named by its file, or by its row of a LUNA16 table.
    """
    project.require("researcher")
    table = read_table(path)
    table.require("label")
    labels, n_withdrawn = dict[tuple[str, str], str](), 0
    with project.database.writing() as connection:
        present, known_as = cases.identities(connection), defaultdict(list)
        if any(row.cells[KEY] not in present for row in table.rows):
            for case_id, aliases in cases.by_case_id(connection, "aliases").items():
                for alias in aliases or ():
                    known_as[alias].append(case_id)
        for row in table.rows:
            if not (label := row.label(project.answers)):
                continue
            name = row.text(KEY)
            matches = [name] if name in present else known_as[name_alias(project, name)]
            if not matches:
                raise row.error("the project has no case with this case_id. Import the cases first")
            if len(matches) > 1:
                raise row.error(f"{len(matches)} cases came from files of this name. Give the file's path, or its id")
            if present[matches[0]].withdrawn_at:
                n_withdrawn += 1
            elif labels.setdefault((matches[0], row.optional("reader") or UNNAMED_READER), label) != label:
                raise row.error("an earlier line gives this case another label. Name each reader in a reader column")
        n_labels = _log_labels(connection, labels, revise=True)
    return Imported(0, len(labels) - n_labels, n_labels, n_withdrawn=n_withdrawn)


def _log_labels(connection: sa.Connection, labels: dict[tuple[str, str], str], *, revise: bool) -> int:
    """Log each (case id, reader)'s label where that reader has none or, if `revise`, another. Returns how many."""
    if not labels:
        return 0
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
