"""The record of an import made in the app. What it holds of paths is sealed, and the queue gets only its number."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from filelock import FileLock
from pydantic import BaseModel

from medssl.store import marks
from medssl.store.database.transactions import now
from medssl.store.project import Project
from medssl.store.schema.cases import cases
from medssl.store.schema.intake import import_jobs, scans_to_mark
from medssl.tables import Layout, Survey
from medssl.workflows.importing.places import erase_unclaimed, erase_upload

Purpose = Literal["cases", "scans", "labels"]
# A job is "closed" once its owner has put it away, or it has expired.
Status = Literal["previewing", "previewed", "importing", "finished", "failed", "stopped", "closed"]
BUSY, ENDED = ("previewing", "importing"), ("finished", "failed", "stopped", "closed")
UNCONFIRMED_LIFE, OUTCOME_LIFE = timedelta(days=1), timedelta(days=7)
# Scans in these states still need their files.
UNCUT = ("waiting", "marked")
# So does a scan that was saved this recently, since it may be reopened.
REOPEN_LIFE = timedelta(days=1)


class Request(BaseModel):
    """What to import, and what its owner has chosen in the preview.

    Attributes:
        n_replies: How often the owner has answered a preview, by changing the layout or by confirming.
        series_choices: The descriptions that `layout.reconstruction` was chosen from.
        overrule: Apply labels that people have changed since the project had them.
        mark_whole_scans: In an import of cases, send the scans that have no points to the Mark page.
        scans_chosen: The keys of the reconstructions to mark. None stands for the thinnest of each scan.
    """

    source: Path
    images: Path | None = None
    layout: Layout = Layout()
    n_replies: int = 0
    series_choices: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    overrule: bool = False
    mark_whole_scans: bool = False
    scans_chosen: tuple[str, ...] | None = None


class Tile(BaseModel):
    """One case or scan of a preview. `pictures` are PNG files in base64."""

    name: str
    caption: str
    pictures: list[str]


class Reconstruction(BaseModel):
    """One of several series that show the same nodules."""

    key: str
    name: str
    is_preferred: bool


# A row's line in its table, its path, and what is said of it.
ListedRow = tuple[int | None, str | None, str]


class Outcome(BaseModel):
    """Of the preview, and later of the import.

    Attributes:
        is_preview: Whether the job waits for its owner. It does so after an error too, if another layout may help.
        summary: Sentences for the owner. For a finished import, the first is the headline.
        left_out: What cannot be used. After an error, these are the table's bad rows.
        remarks: Rows that were used, but deserve a look.
        n_found: The cases in the source, or its labels. `n_scans` of them are whole scans to mark.
        series_choices: The series to choose from, where a table's path holds several.
        reconstructions: The scans to choose from for marking.
        made_ids: Each path or name in the source, and its case's id.
    """

    error: str | None = None
    is_preview: bool = False
    summary: list[str] = []
    left_out: list[ListedRow] = []
    remarks: list[ListedRow] = []

    n_found: int = 0
    tiles: list[Tile] = []
    n_scans: int = 0
    scan_tiles: list[Tile] = []
    survey: Survey | None = None
    columns: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    series_choices: tuple[str, ...] = ()
    reconstructions: list[Reconstruction] = []
    n_outdated: int = 0

    n_added: int = 0
    n_present: int = 0
    n_cut_again: int = 0
    n_labels: int = 0
    made_ids: list[tuple[str, str]] = []


@dataclass(frozen=True)
class Job:
    id: int
    owner: str
    purpose: Purpose
    status: Status
    request: Request | None
    outcome: Outcome
    upload: str | None
    done: int
    total: int
    attempts: int


def find(project: Project, *conditions: sa.ColumnElement[bool]) -> list[Job]:
    """Newest first."""
    with project.database.reading() as connection:
        rows = connection.execute(import_jobs.select().where(*conditions).order_by(import_jobs.c.id.desc())).all()
    return [
        Job(
            **{name: getattr(row, name) for name in Job.__annotations__.keys() - {"request", "outcome"}},
            request=Request.model_validate_json(project.unseal(row.request)) if row.request else None,
            outcome=Outcome.model_validate_json(project.unseal(row.outcome)) if row.outcome else Outcome(),
        )
        for row in rows
    ]


def get(project: Project, job_id: int) -> Job:
    return find(project, import_jobs.c.id == job_id)[0]


def sealed(project: Project, values: dict[str, Any]) -> dict[str, Any]:
    return {"changed_at": now()} | {
        name: project.seal(value.model_dump_json()) if isinstance(value, BaseModel) else value
        for name, value in values.items()
    }


def change(project: Project, job_id: int, statuses: tuple[str, ...], **values: Any) -> bool:
    """Only if the job has one of `statuses`, so that a late worker cannot undo a stop. Returns whether it had."""
    query = import_jobs.update().where(import_jobs.c.id == job_id, import_jobs.c.status.in_(statuses))
    with project.database.writing() as connection:
        return bool(connection.execute(query.values(sealed(project, values))).rowcount)


def import_lock(project: Project) -> FileLock:
    """An import is refused if another ends while it runs, so those of several workers take turns."""
    return FileLock(project.folder / "import.lock")


def tidy(project: Project) -> None:
    """Close the jobs that have expired, and delete every upload that nothing needs any more."""
    job = import_jobs.c
    expired = ((job.status == "previewed") & (job.changed_at < now() - UNCONFIRMED_LIFE)) | (
        job.status.in_(("finished", "failed", "stopped")) & (job.changed_at < now() - OUTCOME_LIFE)
    )
    with project.database.reading() as connection:
        any_expired = connection.scalar(sa.select(job.id).where(expired).limit(1))
    if any_expired:
        with project.database.writing() as connection:
            close(connection, expired)
    scan = scans_to_mark.c
    just_saved = (scan.state == "done") & (scan.opened_at > now() - REOPEN_LIFE)
    needed = sa.exists().where(scan.job == job.id, scan.state.in_(UNCUT) | just_saved)
    with project.database.reading() as connection:
        holding = import_jobs.select().where(job.upload.is_not(None))
        claimed = {row.upload for row in connection.execute(holding)}
        spent = connection.execute(holding.where(job.status.in_(ENDED), ~needed)).all()
    for row in spent:
        erase_upload(project, row.upload)
        with project.database.writing() as connection:
            release_upload(project, connection, row)
    erase_unclaimed(project, claimed)


def close(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    connection.execute(import_jobs.update().where(which).values(status="closed", request=None, outcome=None))


def release_upload(project: Project, connection: sa.Connection, job: sa.Row) -> None:
    """Its cases forget their scan's path, so that nothing offers a whole slice or a report that cannot be had."""
    since = sa.select(cases.c.id, cases.c.scan).where(cases.c.id > job.after_case, cases.c.scan.is_not(None))
    if own := [{"number": case.id} for case in connection.execute(since) if job.upload in project.unseal(case.scan)]:
        connection.execute(cases.update().where(cases.c.id == sa.bindparam("number")).values(scan=None), own)
    marks.forget_sources(connection, job.id)
    connection.execute(import_jobs.update().where(import_jobs.c.id == job.id).values(upload=None))
