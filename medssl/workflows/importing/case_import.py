"""Bringing cases, with any labels that they come with, into a project. Each import is one transaction."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store import cases, log
from medssl.store.database.transactions import Connection
from medssl.store.folder import scan_files
from medssl.store.folder.crops import CropWriter
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.tables import Faults, Layout, Row, Table
from medssl.workflows.cases.recognising import patient_pseudonym
from medssl.workflows.cases.scan_keeping import ScanKeeper
from medssl.workflows.importing.candidates import Incoming
from medssl.workflows.importing.label_plan import GivenLabel, LabelPlan, log_plan
from medssl.workflows.importing.screening import OvertakenError, Screening, check_no_withdrawal
from medssl.workflows.importing.summary import PRACTICE_CASE, ImportedCases
from medssl.workflows.sources.point_check import IfMirrored
from medssl.workflows.sources.source import Source

PROGRESS_EVERY_S = 0.25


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
    lock: bool = False,
    if_mirrored: IfMirrored = "refuse",
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> ImportedCases:
    """Add a source's cases. A fault in the table refuses it whole, and one in an image leaves out that case alone.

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
        lock: Lock the source's patients into the test set, in the transaction that adds their cases.
        if_mirrored: What to do if the points lie on nodules only when they are mirrored.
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

    labelled: dict[str, Row] = {}
    with Source.open(
        project, source, images, layout=layout, roots=roots, if_mirrored=if_mirrored, on_step=report
    ) as opened:
        screening = Screening(project, opened, keep, use_file_names=use_file_names, correct_patients=correct_patients)
        check = partial(check_no_withdrawal, hashes_before=screening.withdrawn_hashes)
        incoming = _with_one_label(screening, opened.table, labelled)
        done = add_cases(project, incoming, screening.finish, check, on_slice=partial(report, opened), lock=lock)
    for case_id, label in done.other_labels.items():
        opened.remark(labelled[case_id], f"its label was not applied, since the project has the case as {label!r}")
    for case_id in done.practice_ids:
        opened.remark(labelled[case_id], PRACTICE_CASE)
    return replace(
        done,
        left_out=opened.left_out,
        remarks=sorted(opened.remarks, key=lambda remark: remark.line or 0),
        notes=opened.notes,
        point_warning=opened.point_warning,
        is_encoding_guessed=opened.table.is_encoding_guessed,
        reconstructions=opened.reconstructions,
        n_corrected=len(screening.corrections),
        unused=screening.unused,
        made_ids=screening.made_ids,
        n_same=screening.n_same,
        kept=screening.metadata.columns,
        n_kept_changed=screening.metadata.n_changed,
        n_kept_replaced=screening.metadata.n_replaced,
    )


def _with_one_label(screening: Screening, table: Table, labelled: dict[str, Row]) -> Iterator[Incoming]:
    """Yield the cases, and refuse a source that gives one two labels. `labelled` gets the first row to label each."""
    faults = Faults()
    labels: dict[str, str] = {}
    for row, case in screening:
        if case.label:
            first = labelled.setdefault(case.case_id, row)
            if labels.setdefault(case.case_id, case.label) != case.label:
                if table.listed:
                    raise MedsslError("The source has one image twice, with two different labels. Nothing was added.")
                faults.add(row.error(f"it is the same image and point as line {first.line}, with another label"))
        yield case
    faults.refuse()


def add_cases(
    project: Project,
    incoming: Iterable[Incoming],
    finish: Callable[[Connection], None] = lambda connection: None,
    check: Callable[[Connection], None] = lambda connection: None,
    on_slice: Callable[[], None] = lambda: None,
    *,
    lock: bool = False,
) -> ImportedCases:
    """Store cases of one kind, with their labels. A case id that the project has is not added again.

    Args:
        finish: More to do in the same transaction.
        check: Called in that transaction before the cases are added.
        on_slice: Called for each slice of a whole scan that is copied in.
        lock: Lock all of these cases, new or not. Those of a locked patient or image are locked regardless.
    """
    project.require("researcher")
    with project.database.reading() as connection:
        present = set(cases.by_case_id(connection, "id"))
        had_scans = cases.by_case_id(connection, "scan_file")
        n_before = cases.last_number(connection)
    new = []
    to_lock = []
    labels: dict[str, str] = {}
    new_scans: dict[str, str] = {}
    kind = ""
    n_present = 0
    n_without_patient = 0
    with CropWriter(project) as writer, ScanKeeper(project, on_slice) as keeper:
        for case in incoming:
            if lock:
                to_lock.append(case.case_id)
            if case.label:
                labels.setdefault(case.case_id, case.label)
            has_scan = case.case_id in new_scans or keeper.is_complete(had_scans.get(case.case_id))
            if case.open_whole and project.settings.keep_scans and not has_scan:
                new_scans[case.case_id] = keeper.keep(case.open_whole())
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
            if labels:
                project.check_classes_remain()
            check(connection)
            if not keeper.is_intact():
                raise OvertakenError("A case was erased while this import ran. Nothing was added: run it again.")
            if new:
                cases.add(connection, kind, new)
            keeper.record(connection, new_scans)
            finish(connection)
            locked = _lock(connection, project, to_lock)
            practice_ids = [each.case_id for each in practice.every(connection) if each.case_id in labels]
            for case_id in practice_ids:
                del labels[case_id]
            earlier_labels = _log_labels(connection, labels)
            n_identical = cases.count_identical(connection, n_before) if new else 0
    if not had_scans.keys().isdisjoint(new_scans):
        scan_files.erase_spent(project)
    return ImportedCases(
        n_added=len(new),
        n_present=n_present,
        n_labels=len(labels) - len(earlier_labels),
        other_labels={case_id: label for case_id, label in earlier_labels.items() if label != labels[case_id]},
        practice_ids=practice_ids,
        n_without_patient=n_without_patient,
        n_identical=n_identical,
        n_locked=len(locked),
        n_locked_earlier=sum(number <= n_before for number in locked),
        n_scans_kept=len(keeper.new),
        n_scan_bytes=sum(copy.n_bytes for copy in keeper.new),
        n_unreadable_slices=sum(copy.n_unreadable for copy in keeper.new),
        new_kind=kind if new and not n_before else None,
    )


def _lock(connection: Connection, project: Project, case_ids: Sequence[str]) -> Sequence[int]:
    """Lock these cases, and whichever the import has linked to a locked one. Return those that it locked."""
    if not case_ids:
        return locks.add(connection, project.actor, (), "cases with a locked patient or image")
    numbers = cases.by_case_id(connection, "id")
    return locks.add(connection, project.actor, [numbers[each] for each in case_ids], "an import, as it was made")


def _log_labels(connection: Connection, labels: dict[str, str]) -> dict[str, str]:
    """Label the cases that have no label, and return the labels that the others have, by case id.

    An old table of cases must not undo what was answered or corrected since.
    """
    if not labels:
        return {}
    numbers = cases.by_case_id(connection, "id")
    current = log.current_labels(connection)
    earlier = {case_id: current[numbers[case_id]] for case_id in labels if numbers[case_id] in current}
    added = [GivenLabel(numbers[case_id], label) for case_id, label in labels.items() if case_id not in earlier]
    log_plan(connection, LabelPlan(added=added))
    return earlier
