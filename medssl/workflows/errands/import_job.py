"""The worker's half of an import made in the app: its preview, and then the import itself."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store import activity, cases
from medssl.store.actors import Actor
from medssl.store.database import insert_if_new
from medssl.store.project import Project
from medssl.store.schema.intake import import_jobs, scans_to_mark
from medssl.workflows import importing, scans
from medssl.workflows.errands import Reply
from medssl.workflows.intake import marking, records
from medssl.workflows.intake.places import as_uploaded, roots_for
from medssl.workflows.intake.records import Job, Outcome, Request, Tile
from medssl.workflows.intake.tiles import pictures
from medssl.workflows.pseudonyms import patient_pseudonym, scan_alias
from medssl.workflows.sources import LeftOut

# Fewer than the queue allows, which would give up silently and leave the job looking busy.
MAX_ATTEMPTS = 2
N_TILES, PROGRESS_S = 12, 0.5

Progress = Callable[[int, int], None]
logger = logging.getLogger(__name__)


def answer(project: Project, job_id: int, status: str) -> Reply:
    """A worker that takes over from a dead one starts again, which adds nothing twice."""
    if not records.change(project, job_id, (status,), attempts=import_jobs.c.attempts + 1):
        return Reply()
    job, due = records.get(project, job_id), 0.0

    def on_progress(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due or done == total:
            if not records.change(project, job_id, (status,), done=done, total=total):
                raise MedsslError("The import was stopped.")
            due = time.monotonic() + PROGRESS_S

    try:
        if job.attempts > MAX_ATTEMPTS or not job.request:
            raise MedsslError("The worker died twice during this import. Import the files in smaller parts.")
        owners = replace(project, actor=Actor(job.owner, "researcher"))
        outcome = _STEPS[job.purpose, status](owners, job, job.request, on_progress)
    except MedsslError as error:
        outcome = Outcome(error=str(error))
    except OSError as error:
        outcome = Outcome(error=f"A file could not be read or written: {error.strerror}.")
    except Exception as error:
        # Its text may hold a path.
        logger.error("Import %d failed with a %s", job_id, type(error).__name__)
        outcome = Outcome(error=f"The import failed unexpectedly ({type(error).__name__}).")
    next_status = "failed" if outcome.error else {"previewing": "previewed", "importing": "finished"}[status]
    # A stop that came too late must not hide what was added.
    statuses = (status, "stopped") if next_status == "finished" else (status,)
    records.change(project, job_id, statuses, status=next_status, outcome=outcome)
    if next_status == "finished":
        with project.database.writing() as connection:
            detail = f"{job.purpose}: {outcome.n_labels if job.purpose == 'labels' else outcome.n_added:,}"
            activity.record(connection, owners.actor, "imported", detail)
    records.tidy(project)
    return Reply()


def _preview_cases(project: Project, job: Job, request: Request, _: Progress) -> Outcome:
    roots = roots_for(project, job.upload)
    found = importing.preview(project, request.source, images=request.images, roots=roots, limit=N_TILES)
    tiles = [
        Tile(name=as_uploaded(case.name), caption=case.label or "", pictures=pictures(case.crop, marked=True))
        for case in found.cases
    ]
    return Outcome(
        n_found=found.n_cases,
        tiles=tiles,
        left_out=_listed(found.left_out),
        columns=found.columns,
        unused=found.unused,
        new_kind=found.new_kind,
    )


def _import_cases(project: Project, job: Job, request: Request, on_progress: Progress) -> Outcome:
    roots = roots_for(project, job.upload)
    with records.import_lock(project):
        done = importing.import_cases(
            project, request.source, images=request.images, keep=request.keep, roots=roots, on_progress=on_progress
        )
    return _counted(done)


def _import_labels(project: Project, job: Job, request: Request, _: Progress) -> Outcome:
    return _counted(importing.import_labels(project, request.source))


def _preview_scans(project: Project, job: Job, request: Request, _: Progress) -> Outcome:
    roots, tiles = roots_for(project, job.upload), []
    listed = scans.list_scans(request.source, roots=roots)
    for each in listed.scans[:N_TILES]:
        tiles.append(Tile(name=as_uploaded(each.name), caption=each.description, pictures=[]))
        with suppress(MedsslError):
            tiles[-1].pictures = pictures(scans.axial_slice(each.scan, each.n_slices // 2, roots=roots), marked=False)
    return Outcome(n_found=len(listed.scans), tiles=tiles, left_out=_listed(listed.left_out))


def _import_scans(project: Project, job: Job, request: Request, on_progress: Progress) -> Outcome:
    roots, rows, sources, n_usable = roots_for(project, job.upload), [], {}, 0
    listed = scans.list_scans(request.source, roots=roots)
    with project.database.reading() as connection:
        barred = cases.barred(connection)
        in_use = {key for keys in cases.by_case_id(connection, "aliases").values() for key in keys or ()}
    for done, each in enumerate(listed.scans):
        on_progress(done, len(listed.scans))
        try:
            row = _scan_row(project, each, request.source, roots)
            if barred & {row["patient"], row["fingerprint"]}:
                raise MedsslError("its patient has been withdrawn")
        except MedsslError as error:
            listed.left_out.append(LeftOut(None, str(error), each.name))
            continue
        n_usable += 1
        sources[str(row["fingerprint"])] = str(row["source"])
        # Marking a scan that came with points would make a second case of each nodule.
        if row["fingerprint"] not in in_use:
            rows.append(row | {"job": job.id})
    with project.database.writing() as connection:
        if connection.scalar(sa.select(import_jobs.c.status).filter_by(id=job.id)) != "importing":
            raise MedsslError("The import was stopped.")
        if rows:
            connection.execute(insert_if_new(scans_to_mark, "fingerprint"), rows)
        n_added = connection.scalar(sa.select(sa.func.count()).where(scans_to_mark.c.job == job.id)) or 0
        n_again = marking.cut_again(connection, job.id, sources)
    if n_again:
        marking.queue_uncut(project)
    return Outcome(
        n_added=n_added, n_cut_again=n_again, n_present=n_usable - n_added - n_again, left_out=_listed(listed.left_out)
    )


def _scan_row(project: Project, found: scans.Markable, source: Path, roots: Sequence[Path]) -> dict[str, object]:
    if found.n_slices > marking.MAX_SLICES:
        raise MedsslError(f"it has over {marking.MAX_SLICES:,} slices")
    scan, cells = found.scan, dict(found.cells)
    with scans.open_scan(scan, roots) as image:
        fingerprint, patient_id = image.fingerprint, image.patient_id or scan.series_uid
    if not patient_id:
        # The file names no patient, but its nodules must still count as one patient's.
        patient_id = cells["patient_id"] = f"scan {fingerprint}"
    # From the series' own folder, a cut need not read every other scan's headers.
    located = marking.Source(scan=scan.to_json(), images=Path(scan.path) if scan.series_uid else source, cells=cells)
    return {
        "fingerprint": scan_alias(project, fingerprint),
        "patient": patient_pseudonym(project, patient_id),
        "source": project.seal(located.model_dump_json()),
        "description": found.description,
        "n_slices": found.n_slices,
        "state": "waiting",
        "points_mm": [],
    }


def _counted(done: importing.Imported) -> Outcome:
    counts = {name: count for name, count in vars(done).items() if name.startswith("n_")}
    return Outcome(**counts, new_kind=done.new_kind, made_ids=list(done.made_ids), left_out=_listed(done.left_out))


def _listed(left_out: Sequence[LeftOut]) -> list[tuple[int | None, str | None, str]]:
    return [(each.line, each.path and as_uploaded(each.path), each.cause) for each in left_out]


_STEPS: dict[tuple[str, str], Callable[[Project, Job, Request, Progress], Outcome]] = {
    ("cases", "previewing"): _preview_cases,
    ("cases", "importing"): _import_cases,
    ("scans", "previewing"): _preview_scans,
    ("scans", "importing"): _import_scans,
    ("labels", "importing"): _import_labels,
}
