"""Bringing cases, with any labels that they come with, into a project. Each import is published in one transaction."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store import cases, log
from medssl.store.bulk.new_cases import NewCases, new_cases
from medssl.store.bulk.staged_log import StagedLog, staged_log
from medssl.store.bulk.staging import OvertakenError, StagedChange, persist, staged
from medssl.store.database.transactions import Connection
from medssl.store.folder import scan_files
from medssl.store.folder.crops import CropWriter
from medssl.store.locking import locks
from medssl.store.project import Project
from medssl.store.reading import practice
from medssl.tables import Faults, Layout, Table
from medssl.workflows.cases.recognising import patient_pseudonym
from medssl.workflows.cases.scan_keeping import ScanKeeper
from medssl.workflows.importing.candidates import Incoming
from medssl.workflows.importing.given_labels import GivenLabels
from medssl.workflows.importing.label_plan import UNNAMED_READER
from medssl.workflows.importing.label_staging import LabelTally, StagedLabels
from medssl.workflows.importing.screening import Screening
from medssl.workflows.importing.summary import PRACTICE_CASE, ImportedCases
from medssl.workflows.sources.point_check import IfMirrored
from medssl.workflows.sources.source import Source

PROGRESS_EVERY_S = 0.25
ERASED = "A case was erased while this import ran. Nothing was added: run it again."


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

    lines: dict[str, int] = {}
    with Source.open(
        project, source, images, layout=layout, roots=roots, if_mirrored=if_mirrored, on_step=report
    ) as opened:
        screening = Screening(project, opened, keep, use_file_names=use_file_names, correct_patients=correct_patients)
        incoming = _with_one_label(screening, opened.table, lines)
        done = add_cases(project, incoming, screening.finish, screening.prepare, partial(report, opened), lock=lock)
    remarked = {lines[case_id] for case_id in (*done.other_labels, *done.practice_ids)}
    rows = {row.line: row for row in opened.table.rows if row.line in remarked} if remarked else {}
    for case_id, label in done.other_labels.items():
        opened.remark(rows[lines[case_id]], f"its label was not applied, since the project has the case as {label!r}")
    for case_id in done.practice_ids:
        opened.remark(rows[lines[case_id]], PRACTICE_CASE)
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


def _with_one_label(screening: Screening, table: Table, lines: dict[str, int]) -> Iterator[Incoming]:
    """Yield the cases, and refuse a source that gives one two labels. `lines` gets the first line to label each."""
    faults = Faults()
    labels: dict[str, str] = {}
    for row, case in screening:
        if case.label:
            first = lines.setdefault(case.case_id, row.line)
            if labels.setdefault(case.case_id, case.label) != case.label:
                if table.listed:
                    raise MedsslError("The source has one image twice, with two different labels. Nothing was added.")
                faults.add(row.error(f"it is the same image and point as line {first}, with another label"))
        yield case
    faults.refuse()


def add_cases(
    project: Project,
    incoming: Iterable[Incoming],
    finish: Callable[[Connection], None] = lambda connection: None,
    prepare: Callable[[StagedChange], None] = lambda stage: None,
    on_slice: Callable[[], None] = lambda: None,
    *,
    lock: bool = False,
) -> ImportedCases:
    """Store cases of one kind, with their labels. A case id that the project has is not added again.

    Args:
        finish: More to do in the transaction that publishes them.
        prepare: More to check and to stage before that, while readers still answer.
        on_slice: Called for each slice of a whole scan that is copied in.
        lock: Lock all of these cases, new or not. Those of a locked patient or image are locked regardless.
    """
    project.require("researcher")
    with project.database.reading() as connection:
        stored = cases.by_case_id(connection, "id")
        had_scans = cases.by_case_id(connection, "scan_file")
        n_before = cases.last_number(connection)
    to_lock = []
    labels: dict[str, str] = {}
    new_scans: dict[str, str] = {}
    kind = ""
    n_present = 0
    n_without_patient = 0
    with (
        CropWriter(project) as writer,
        ScanKeeper(project, on_slice) as keeper,
        new_cases(project.folder, n_before) as new,
    ):
        for case in incoming:
            if case.label:
                labels.setdefault(case.case_id, case.label)
            has_scan = case.case_id in new_scans or keeper.is_complete(had_scans.get(case.case_id))
            if case.open_whole and project.settings.keep_scans and not has_scan:
                new_scans[case.case_id] = keeper.keep(case.open_whole())
            if case.case_id in stored or case.case_id in new.numbers:
                n_present += 1
            else:
                kind = case.crop.kind
                n_without_patient += not case.patient_id
                new.add(_as_stored(project, case, writer.add(case.crop_digest, case.crop.voxels)))
            if lock:
                to_lock.append(stored.get(case.case_id) or new.numbers[case.case_id])
        writer.flush()

        def publish() -> tuple[LabelTally, list[str], Sequence[int]]:
            with staged(project) as stage, staged_log(stage, has_new_cases=bool(new.numbers)) as new_events:
                if project.database.read(cases.last_number) != n_before:
                    raise OvertakenError("Another import finished while this one ran. Nothing was added: run it again.")
                practice_ids = [
                    each.case_id for each in project.database.read(practice.every) if each.case_id in labels
                ]
                _stage_new(stage, new_events, new, kind, labels)
                given = _of_stored_cases(labels, stored, set(practice_ids))
                later_labels = StagedLabels(project, new_events, given, "fill")
                prepare(stage)
                with stage.publishing() as connection:
                    if labels:
                        project.check_classes_remain()
                    if not keeper.is_intact():
                        raise OvertakenError(ERASED)
                    new.publish(connection)
                    keeper.record(connection, new_scans)
                    finish(connection)
                    choice = "an import, as it was made" if to_lock else "cases with a locked patient or image"
                    locked = locks.add(connection, project.actor, to_lock, choice)
                    return later_labels.publish(connection), practice_ids, locked

        tally, practice_ids, locked = persist(publish)
    if not had_scans.keys().isdisjoint(new_scans):
        scan_files.erase_spent(project)
    return ImportedCases(
        n_added=len(new.numbers),
        n_present=n_present,
        n_labels=len(labels.keys() & new.numbers) + tally.counts["n_labels"],
        other_labels=dict(tally.other_labels.keys()),
        practice_ids=practice_ids,
        n_without_patient=n_without_patient,
        n_identical=project.database.read(cases.count_identical, n_before) if new.numbers else 0,
        n_locked=len(locked),
        n_locked_earlier=sum(number <= n_before for number in locked),
        n_scans_kept=len(keeper.new),
        n_scan_bytes=sum(copy.n_bytes for copy in keeper.new),
        n_unreadable_slices=sum(copy.n_unreadable for copy in keeper.new),
        new_kind=kind if new.numbers and not n_before else None,
    )


def _as_stored(project: Project, case: Incoming, crop_file: str) -> cases.NewCase:
    return cases.NewCase(
        case_id=case.case_id,
        patient=patient_pseudonym(project, case.patient_id, case.case_id),
        crop_file=crop_file,
        crop_digest=case.crop_digest,
        geometry=case.geometry,
        kept=case.kept,
        scan=project.seal(case.scan.to_json()) if case.scan else None,
        synthetic_truth=case.synthetic_truth,
        aliases=case.aliases,
        study=case.study,
    )


def _stage_new(stage: StagedChange, new_events: StagedLog, new: NewCases, kind: str, labels: Mapping[str, str]) -> None:
    """Stage the new cases with their labels, which need no plan, since nobody else can answer those cases yet."""
    acts = [
        log.Act(number, case_id, log.action_for(label), UNNAMED_READER, label)
        for case_id, number in new.numbers.items()
        if (label := labels.get(case_id))
    ]
    new.stage(stage, kind, {act.case: act.label for act in acts if act.label})
    new_events.add(acts, {})
    new_events.write_ahead()


def _of_stored_cases(labels: Mapping[str, str], numbers: Mapping[str, int], practice_ids: set[str]) -> GivenLabels:
    """An old table of cases must not undo what was answered or corrected since, so these labels may only fill."""
    given = GivenLabels()
    for place, (case_id, label) in enumerate(labels.items()):
        if case_id in numbers and case_id not in practice_ids:
            given.add(place, numbers[case_id], case_id, label)
    given.settle()
    return given
