"""The worker's half of an import made in the app: its preview, and then the import itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from medssl.errors import MedsslError, safe_message
from medssl.store import import_jobs
from medssl.store.accounts import audit_log
from medssl.store.accounts.actors import Actor
from medssl.store.bulk.staging import persist
from medssl.store.project import Project
from medssl.tables import TableError
from medssl.workflows.importing import case_import, column_import, label_import, previews, records
from medssl.workflows.importing.outcomes.outcome_import import import_outcomes
from medssl.workflows.importing.places import roots_for
from medssl.workflows.importing.previews import listed
from medssl.workflows.importing.records import Job, JobOutcome, Request
from medssl.workflows.importing.scan_queue import queue_scans
from medssl.workflows.importing.summary import Imported
from medssl.workflows.reading import marking

# Fewer than the queue allows, which would give up silently and leave the job looking busy.
MAX_ATTEMPTS = 2

Progress = Callable[[int, int], None]


def run_import(project: Project, job_id: int, status: str) -> None:
    """Do the step that `status` names. A worker that follows a dead one starts again, which adds nothing twice."""
    with project.database.writing() as connection:
        if not import_jobs.count_attempt(connection, job_id, status):
            return
    job = records.get(project, job_id)
    owners = replace(project, actor=Actor(job.owner, "researcher"))

    def on_progress(done: int, total: int) -> None:
        if not records.change(project, job_id, [status], done=done, total=total):
            raise MedsslError("The import was stopped.")

    outcome = _outcome(job, partial(_preview if status == "previewing" else _import, owners, job, on_progress))
    next_status = "previewed" if outcome.is_preview else "failed" if outcome.error else "finished"
    # A stop that came too late must not hide what was added.
    statuses = (status, "stopped") if next_status == "finished" else (status,)
    records.change(project, job_id, statuses, status=next_status, outcome=outcome)
    if next_status == "finished":
        with project.database.writing() as connection:
            detail = f"{job.purpose}: {outcome.n_labels if job.purpose == 'labels' else outcome.n_added:,}"
            audit_log.record(connection, owners.actor, "imported", detail)
    records.tidy(project)


def _outcome(job: Job, step: Callable[[Request], JobOutcome]) -> JobOutcome:
    """Run a step, and turn whatever it raises into an error that the job's owner may see."""
    if job.attempts > MAX_ATTEMPTS or not job.request:
        return JobOutcome(error="The worker died twice during this import. Import the files in smaller parts.")
    try:
        return step(job.request)
    except TableError as error:
        return previews.refusal(error)
    except Exception as error:
        return JobOutcome(error=safe_message(error, "import"))


def _preview(project: Project, job: Job, _: Progress, request: Request) -> JobOutcome:
    roots = roots_for(project, job.upload)
    if job.purpose == "cases":
        return previews.preview_cases(project, request, roots)
    if job.purpose == "scans":
        return previews.preview_scans(request, roots)
    if job.purpose == "metadata":
        return previews.preview_metadata(project, request, roots)
    if job.purpose == "outcomes":
        return previews.preview_outcomes(project, request, roots)
    return previews.preview_labels(project, request, roots)


def _import(project: Project, job: Job, on_progress: Progress, request: Request) -> JobOutcome:
    roots = roots_for(project, job.upload)
    if job.purpose == "labels":
        return _import_labels(project, request, roots)
    if job.purpose == "metadata":
        # The preview has listed the unknown cases.
        store = partial(column_import.import_columns, keep=request.keep, skip_unknown=True)
        return _finished(store(project, request.source, request.layout))
    if job.purpose == "outcomes":
        return _finished(import_outcomes(project, request.source, request.layout, overrule=request.overrule))
    if job.purpose == "scans":
        return _import_scans(project, job, request, roots, on_progress)
    # An upload is deleted once its import has failed, so one that is overtaken is run again.
    done = persist(partial(_import_cases, project, request, roots, on_progress))
    if not request.mark_whole_scans:
        return _finished(done)
    of_cases = _finished(replace(done, left_out=[each for each in done.left_out if not previews.is_markable(each)]))
    of_scans = _outcome(job, lambda request: _import_scans(project, job, request, roots, on_progress))
    if not (done.n_added or done.n_present):
        return of_scans.model_copy(update={"left_out": of_cases.left_out + of_scans.left_out})
    # The cases are stored by now, so the owner must hear of them whatever became of the scans.
    of_cases.summary += [f"No scan was sent to be marked. {of_scans.error}"] if of_scans.error else of_scans.summary
    of_cases.left_out += of_scans.left_out
    return of_cases


def _import_cases(project: Project, request: Request, roots: Sequence[Path], on_progress: Progress) -> Imported:
    with records.import_lock(project):
        return case_import.import_cases(
            project,
            request.source,
            images=request.images,
            layout=request.layout,
            keep=request.keep,
            roots=roots,
            if_mirrored="warn" if request.trust_points else "refuse",
            on_progress=on_progress,
        )


def _import_labels(project: Project, request: Request, roots: Sequence[Path]) -> JobOutcome:
    run = partial(label_import.import_labels, project, request.source, request.layout, overrule=request.overrule)
    if request.n_replies:
        return _finished(run())
    preview = previews.preview_labels(project, request, roots)
    if preview.is_preview or preview.error:
        return preview
    try:
        return _finished(run(may_rule=False))
    except label_import.UnwantedRulingError:
        # A reader answered one of its cases meanwhile, so the table now raises a question after all.
        return previews.preview_labels(project, request, roots).model_copy(update={"is_preview": True})


def _import_scans(
    project: Project, job: Job, request: Request, roots: Sequence[Path], on_progress: Progress
) -> JobOutcome:
    whole_only = job.purpose == "cases"
    queue = partial(queue_scans, project, job.id, request.source, roots, on_progress)
    done = persist(partial(queue, whole_only=whole_only, chosen=request.scans_chosen))
    if done.n_cut_again:
        marking.queue_uncut(project)
    return _finished(done)


def _finished(done: Imported) -> JobOutcome:
    return JobOutcome(
        summary=done.summary(),
        left_out=listed(done.left_out),
        remarks=listed(done.remarks),
        n_added=done.n_added,
        n_present=done.n_present,
        n_labels=done.n_labels,
        made_ids=list(done.made_ids),
    )
