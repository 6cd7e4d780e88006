"""The record of an import made in the app. What it holds of paths is sealed, and the queue gets only its number."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from medssl.store import import_jobs
from medssl.store.database.transactions import Connection, now
from medssl.store.import_jobs import StoredJob
from medssl.store.project import Project
from medssl.tables import Layout, Survey
from medssl.workflows.importing.places import erase_unclaimed, erase_upload

UNCONFIRMED_LIFE = timedelta(days=1)
OUTCOME_LIFE = timedelta(days=7)
# A scan that was saved this recently keeps its files, since it may be reopened.
REOPEN_LIFE = timedelta(days=1)
MAX_SLICES = 2000


class Request(BaseModel):
    """A request says what to import, and what its owner has chosen in the preview.

    Attributes:
        n_replies: How often the owner has answered a preview, by changing the layout or by confirming.
        series_choices: The descriptions that `layout.reconstruction` was chosen from.
        overrule: Apply labels or outcomes that have been changed since the project had them.
        trust_points: Import the points as they are, even if they seem to be mirrored.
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
    trust_points: bool = False
    mark_whole_scans: bool = False
    scans_chosen: tuple[str, ...] | None = None


class Tile(BaseModel):
    """A tile shows one case or scan in a preview. Its `pictures` are PNG files in base64."""

    name: str
    caption: str
    pictures: list[str]


class Reconstruction(BaseModel):
    """This is one of several series that show the same nodules."""

    key: str
    name: str
    is_preferred: bool


# A row's line in its table, its path, and what is said of it.
ListedRow = tuple[int | None, str | None, str]


class JobOutcome(BaseModel):
    """This is what the owner is shown: first of the preview, and later of the import.

    Attributes:
        is_preview: Whether the job waits for its owner. It does so after an error too, if another layout may help.
        summary: Sentences for the owner. For a finished import, the first is the headline.
        left_out: What cannot be used. After an error, these are the table's bad rows.
        remarks: Rows that were used, but deserve a look.
        n_found: The cases in the source, or its labels or outcomes. `n_scans` of them are whole scans to mark.
        series_choices: The series to choose from, where a table's path holds several.
        reconstructions: The scans to choose from for marking.
        point_warning: In a preview, what is wrong with the points. `is_mirrored` if an import would refuse them.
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
    series_choices: tuple[str, ...] = ()
    reconstructions: list[Reconstruction] = []
    n_outdated: int = 0
    point_warning: str | None = None
    is_mirrored: bool = False

    n_added: int = 0
    n_present: int = 0
    n_labels: int = 0
    made_ids: list[tuple[str, str]] = []


class ScanLocation(BaseModel):
    """This says where a scan to mark is: `scan` for its slices, and `images` with a table's `cells` for its cases."""

    scan: str
    images: Path
    cells: dict[str, str]


@dataclass(frozen=True)
class Job(StoredJob):
    """This is an import with its request and outcome unsealed. One that is closed has no request."""

    request: Request | None
    outcome: JobOutcome


def unsealed(project: Project, job: StoredJob) -> Job:
    """Return a stored job with its request and outcome."""
    return Job(
        **vars(job),
        request=Request.model_validate_json(project.unseal(job.sealed_request)) if job.sealed_request else None,
        outcome=JobOutcome.model_validate_json(project.unseal(job.sealed_outcome))
        if job.sealed_outcome
        else JobOutcome(),
    )


def sealed(project: Project, record: BaseModel) -> str:
    """Return a record as it is stored, since it holds paths."""
    return project.seal(record.model_dump_json())


def get(project: Project, job_id: int) -> Job:
    """Return the job with this number, whoever owns it."""
    with project.database.reading() as connection:
        return unsealed(project, import_jobs.get(connection, job_id))


def change(project: Project, job_id: int, statuses: Collection[str], **values: object) -> bool:
    """Change a job if it has one of `statuses`, and tell whether it had."""
    values = {name: sealed(project, each) if isinstance(each, BaseModel) else each for name, each in values.items()}
    with project.database.writing() as connection:
        return import_jobs.update(connection, job_id, statuses, **values)


def import_lock(project: Project) -> FileLock:
    """Return the lock by which several workers' imports take turns. One is refused if another ends while it runs."""
    return FileLock(project.folder / "import.lock")


def tidy(project: Project) -> None:
    """Close the jobs that have expired, and delete every upload that nothing needs any more."""
    limits = (now() - UNCONFIRMED_LIFE, now() - OUTCOME_LIFE)
    # Seldom is there one, so look before taking the write lock.
    expired = project.database.read(import_jobs.expired, *limits)
    if expired:
        with project.database.writing() as connection:
            import_jobs.close(connection, import_jobs.expired(connection, *limits))
    with project.database.reading() as connection:
        claimed = {str(job.upload) for job in import_jobs.with_uploads(connection)}
        spent = import_jobs.with_spent_uploads(connection, now() - REOPEN_LIFE)
    for job in spent:
        erase_upload(project, str(job.upload))
        with project.database.writing() as connection:
            _release_upload(project, connection, job)
    erase_unclaimed(project, claimed)


def forget_unsearchable(project: Project, connection: Connection) -> None:
    """Forget what imports show from the server's folders, which are not searched for a withdrawn patient."""
    # With no upload to search, nothing says whose names are in an import's paths, preview or lists.
    import_jobs.close_without_upload(connection)
    # The preview of an uploaded table may show the patient from a folder of the server.
    for job in (unsealed(project, each) for each in import_jobs.with_uploads(connection) if each.status == "previewed"):
        if job.request and job.request.images and not job.request.images.is_relative_to(project.folder):
            blank = job.outcome.model_copy(update={"tiles": []})
            import_jobs.update(connection, job.id, ["previewed"], outcome=sealed(project, blank))


def give_up(project: Project, connection: Connection, jobs: Collection[StoredJob]) -> None:
    """Close these jobs, whose uploads the caller is about to erase."""
    import_jobs.close(connection, [job.id for job in jobs])
    for job in jobs:
        _release_upload(project, connection, job)


def _release_upload(project: Project, connection: Connection, job: StoredJob) -> None:
    """Have its cases forget their scan's path, so that nothing tries to read a scan or a header that is gone."""
    scans = import_jobs.scans_since(connection, job)
    own = [number for number, scan in scans.items() if str(job.upload) in project.unseal(scan)]
    import_jobs.forget_upload(connection, job.id, own)
