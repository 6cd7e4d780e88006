"""What someone does with an import: begin, revise, confirm, stop it and put it away. Only they can see it."""

from collections.abc import Sequence

from medssl.errors import MedsslError
from medssl.jobs import client
from medssl.store import cases, import_jobs
from medssl.store.import_jobs import BUSY, ENDED, NOT_BEGUN, Purpose, Status
from medssl.store.project import Project
from medssl.tables import Layout, csv_bytes
from medssl.workflows.importing import records
from medssl.workflows.importing.places import Place, stage
from medssl.workflows.importing.records import Job, JobOutcome, Request

MAX_OPEN_JOBS = 10


def own_jobs(project: Project) -> list[Job]:
    """Return the imports that this person has not put away, newest first."""
    project.require("researcher")
    with project.database.reading() as connection:
        return [records.unsealed(project, job) for job in import_jobs.owned_by(connection, project.actor.name)]


def begin(project: Project, purpose: Purpose, *, table: Place | None = None, images: Place | None = None) -> int:
    """Queue a preview, and return the job's number. Labels are imported at once, unless they raise a question."""
    if sum(job.status not in ENDED for job in own_jobs(project)) >= MAX_OPEN_JOBS:
        raise MedsslError(f"You have {MAX_OPEN_JOBS} imports under way. Finish or discard one first.")
    if not (places := {part: place for part, place in (("table", table), ("images", images)) if place}):
        raise MedsslError("Choose something to import first.")
    upload, paths = stage(project, places)
    request = Request(source=paths.get("table") or paths["images"], images=paths.get("images") if table else None)
    status: Status = "importing" if purpose == "labels" else "previewing"
    with project.database.writing() as connection:
        job_id = import_jobs.add(
            connection,
            owner=project.actor.name,
            purpose=purpose,
            status=status,
            request=records.sealed(project, request),
            upload=upload,
            after_case=cases.last_number(connection),
        )
    _queue(project, job_id, status, request)
    return job_id


def revise(project: Project, job_id: int, layout: Layout) -> None:
    """Preview the same files again, with the table read as `layout` says."""
    job = _own(project, job_id)
    _reply(project, job, "previewing", layout=layout, series_choices=job.outcome.series_choices)


def confirm(
    project: Project,
    job_id: int,
    keep: Sequence[str] = (),
    *,
    overrule: bool = False,
    trust_points: bool = False,
    scans_chosen: Sequence[str] | None = None,
) -> None:
    """Import what the preview showed. The options are those of `Request`."""
    job = _own(project, job_id)
    _reply(
        project,
        job,
        "importing",
        keep=tuple(keep),
        overrule=overrule,
        trust_points=trust_points,
        mark_whole_scans=job.outcome.n_scans > 0,
        scans_chosen=None if scans_chosen is None else tuple(scans_chosen),
    )


def stop(project: Project, job_id: int) -> None:
    """Stop a preview or an import that is under way."""
    records.change(project, _own(project, job_id).id, BUSY, status="stopped", outcome=JobOutcome())
    records.tidy(project)


def put_away(project: Project, job_id: int) -> None:
    """Forget an import's paths and its list of what was left out. Scans that it brought for marking stay."""
    job = _own(project, job_id)
    with project.database.writing() as connection:
        import_jobs.close(connection, [job.id])
    records.tidy(project)


def left_out_csv(project: Project, job_id: int) -> bytes:
    """Return the rows and files that could not be used, with the causes."""
    return csv_bytes(["line", "path", "cause"], _own(project, job_id).outcome.left_out)


def remarks_csv(project: Project, job_id: int) -> bytes:
    """Return the rows that were used, but deserve a look."""
    return csv_bytes(["line", "path", "remark"], _own(project, job_id).outcome.remarks)


def made_ids_csv(project: Project, job_id: int) -> bytes:
    """Return each name in the source with its case's id."""
    return csv_bytes(["source", "case_id"], _own(project, job_id).outcome.made_ids)


def queue_unfinished(project: Project) -> None:
    """Queue each busy job, since a server may die between recording a step and queueing it. None is queued twice."""
    with project.database.reading() as connection:
        jobs = [records.unsealed(project, job) for job in import_jobs.busy(connection)]
    for job in jobs:
        if job.request:
            _queue(project, job.id, job.status, job.request)


def _own(project: Project, job_id: int) -> Job:
    for job in own_jobs(project):
        if job.id == job_id:
            return job
    raise MedsslError("That import is someone else's, or has been put away. Reload the page.")


def _reply(project: Project, job: Job, status: Status, **choices: object) -> None:
    """Move a job on from its preview. A second click changes nothing."""
    assert job.request
    request = job.request.model_copy(update=choices | {"n_replies": job.request.n_replies + 1})
    if records.change(project, job.id, ["previewed"], status=status, request=request, outcome=None, **NOT_BEGUN):
        _queue(project, job.id, status, request)


def _queue(project: Project, job_id: int, status: Status, request: Request) -> None:
    client.submit(project, "import_job", f"{job_id}-{status}-{request.n_replies}", job_id, status)
