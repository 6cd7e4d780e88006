"""Puts a source's whole scans on the Mark page. It needs the decoders, so the worker does it."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store import cases, import_jobs, marks
from medssl.store.project import Project
from medssl.workflows.cases.recognising import ScanKeys, patient_pseudonym, remember_scan
from medssl.workflows.cases.shared_ids import SHARED_ID_NOTE, SharedIds
from medssl.workflows.importing.records import MAX_SLICES, ScanLocation, sealed
from medssl.workflows.importing.screening import check_no_withdrawal
from medssl.workflows.importing.summary import ImportedScans
from medssl.workflows.sources import scans
from medssl.workflows.sources.source import RowNote

NOT_CHOSEN = "another reconstruction of this scan was chosen, and marking both would give each nodule twice"


def queue_scans(
    project: Project,
    job_id: int,
    source: Path,
    roots: Sequence[Path],
    on_progress: Callable[[int, int], None],
    *,
    whole_only: bool = False,
    chosen: Collection[str] | None = None,
) -> ImportedScans:
    """Add the scans in one transaction, unless the job has been stopped.

    Args:
        whole_only: Take only scans too wide to be a crop, and report nothing else in the source as left out.
        chosen: The keys of the reconstructions to take, where a scan has several. By default, the thinnest.
    """
    project.require("researcher")
    listed = scans.list_scans(source, roots=roots)
    wanted = [each for each in listed.scans if each.needs_point or not whole_only]
    left_out = [] if whole_only else list(listed.left_out)
    passed_over = {
        each.key for each in listed.reconstructions if not (each.preferred if chosen is None else each.key in chosen)
    }
    with project.database.reading() as connection:
        withdrawn_hashes = cases.withdrawn_hashes(connection)
        in_use = cases.aliases_in_use(connection)
    shared_ids = SharedIds(project)
    usable = []
    usable_keys = []
    for done, each in enumerate(wanted):
        on_progress(done, len(wanted))
        try:
            if each.key in passed_over:
                raise MedsslError(NOT_CHOSEN)
            scan, keys = _new_scan(project, each, source, roots, shared_ids)
            if withdrawn_hashes & {scan.patient, *keys.telling}:
                raise MedsslError("its patient has been withdrawn")
        except MedsslError as error:
            left_out.append(RowNote(None, str(error), each.name))
        else:
            usable.append(scan)
            usable_keys.append(keys)
    with project.database.writing() as connection:
        if import_jobs.get(connection, job_id).status != "importing":
            raise MedsslError("The import was stopped.")
        check_no_withdrawal(connection, withdrawn_hashes)
        # Marking a scan that came with points would make a second case of each nodule.
        n_added = marks.add(connection, job_id, [scan for scan in usable if scan.fingerprint not in in_use])
        n_cut_again = marks.renew(connection, job_id, usable)
        for keys in usable_keys:
            if keys.scan in in_use and not keys.slices <= in_use:
                remember_scan(connection, keys)
        was_split = shared_ids.split(connection, cases.last_number(connection))
    notes = [SHARED_ID_NOTE] if was_split or any(keys.is_shared for keys in usable_keys) else []
    n_present = len(usable) - n_added - n_cut_again
    return ImportedScans(n_added=n_added, n_cut_again=n_cut_again, n_present=n_present, left_out=left_out, notes=notes)


def _new_scan(
    project: Project, found: scans.MarkableScan, source: Path, roots: Sequence[Path], shared_ids: SharedIds
) -> tuple[marks.NewScan, ScanKeys]:
    if found.n_slices > MAX_SLICES:
        raise MedsslError(f"it has over {MAX_SLICES:,} slices")
    scan = found.scan
    cells = dict(found.cells)
    with scans.open_scan(scan, roots) as image:
        provenance = image.provenance()
    keys = ScanKeys.of(project, provenance, shared_ids.notice)
    if not keys.patient:
        # The file names no patient, but its nodules must still count as one patient's.
        cells["patient_id"] = f"scan {provenance.fingerprint}"
    # From the series' own folder, a cut need not read every other scan's headers.
    located = ScanLocation(scan=scan.to_json(), images=Path(scan.path) if scan.series_uid else source, cells=cells)
    new = marks.NewScan(
        fingerprint=keys.scan,
        patient=keys.patient or patient_pseudonym(project, cells["patient_id"]),
        study=keys.study,
        aliases=sorted(keys.slices),
        source=sealed(project, located),
        description=found.description,
        n_slices=found.n_slices,
    )
    return new, keys
