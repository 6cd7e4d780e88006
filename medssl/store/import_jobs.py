"""The imports made in the app, and the uploads that they hold."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from medssl.store.database.records import as_records
from medssl.store.database.transactions import now
from medssl.store.schema import cases, import_jobs, scans_to_mark

Purpose = Literal["cases", "scans", "labels", "outcomes", "metadata"]
# These take only a table, about cases that the project has.
TABLE_PURPOSES = ("labels", "outcomes", "metadata")
# A job is "closed" once its owner has put it away, or it has expired.
Status = Literal["previewing", "previewed", "importing", "finished", "failed", "stopped", "closed"]
BUSY = ("previewing", "importing")
ENDED = ("finished", "failed", "stopped", "closed")
# Scans in these states still need their files.
UNCUT = ("waiting", "marked")
NOT_BEGUN = {"done": 0, "total": 0, "attempts": 0}

_job = import_jobs.c
_scan = scans_to_mark.c


@dataclass(frozen=True)
class StoredJob:
    """This is an import as the database has it.

    Attributes:
        upload: The name of its folder of uploaded files, while it has one.
        after_case: The project's last case when the job was made.
        done: How many of `total` cases or scans the worker has read.
        attempts: How often a worker has begun the present step.
    """

    id: int
    owner: str
    purpose: Purpose
    status: Status
    upload: str | None
    after_case: int
    done: int
    total: int
    attempts: int
    sealed_request: str | None
    sealed_outcome: str | None


def add(connection: sa.Connection, **values: object) -> int:
    """Add a job that no worker has begun, and return its number."""
    insert = import_jobs.insert().values(changed_at=now(), **NOT_BEGUN, **values)
    return connection.execute(insert.returning(_job.id)).scalar_one()


def get(connection: sa.Connection, job_id: int) -> StoredJob:
    """Return the job with this number."""
    return _find(connection, _job.id == job_id)[0]


def owned_by(connection: sa.Connection, owner: str) -> list[StoredJob]:
    """Return the jobs that this person has not put away, newest first."""
    return _find(connection, _job.owner == owner, _job.status != "closed")


def busy(connection: sa.Connection) -> list[StoredJob]:
    """Return the jobs that a worker has, or should have."""
    return _find(connection, _job.status.in_(BUSY))


def with_uploads(connection: sa.Connection) -> list[StoredJob]:
    """Return the jobs that hold an upload."""
    return _find(connection, _job.upload.is_not(None))


def with_spent_uploads(connection: sa.Connection, saved_before: datetime) -> list[StoredJob]:
    """Return the ended jobs whose upload holds no scan that is uncut, or that was saved since `saved_before`."""
    just_saved = (_scan.state == "done") & (_scan.opened_at > saved_before)
    needed = sa.exists().where(_scan.job == _job.id, _scan.state.in_(UNCUT) | just_saved)
    return _find(connection, _job.upload.is_not(None), _job.status.in_(ENDED), ~needed)


def expired(connection: sa.Connection, previewed_before: datetime, ended_before: datetime) -> list[int]:
    """Return the numbers of the open jobs that have waited for their owner since before these times."""
    unconfirmed = (_job.status == "previewed") & (_job.changed_at < previewed_before)
    unseen = _job.status.in_(ENDED) & (_job.status != "closed") & (_job.changed_at < ended_before)
    return list(connection.scalars(sa.select(_job.id).where(unconfirmed | unseen)))


def count_unended_without_upload(connection: sa.Connection) -> int:
    """Return how many imports from the server's folders have not ended."""
    return len(_find(connection, _job.status.not_in(ENDED), _job.upload.is_(None)))


def update(connection: sa.Connection, job_id: int, statuses: Collection[str], **values: object) -> bool:
    """Change a job only if it has one of `statuses`, so that a late worker cannot undo a stop. Tell whether it had."""
    query = import_jobs.update().where(_job.id == job_id, _job.status.in_(statuses))
    return bool(connection.execute(query.values(changed_at=now(), **values)).rowcount)


def count_attempt(connection: sa.Connection, job_id: int, status: str) -> bool:
    """Record that a worker begins a step, and tell whether the job is still at that step."""
    return update(connection, job_id, [status], attempts=_job.attempts + 1)


def close(connection: sa.Connection, job_ids: Collection[int]) -> None:
    """Close these jobs, which forgets their paths, previews and lists."""
    _close(connection, _job.id.in_(job_ids))


def close_without_upload(connection: sa.Connection) -> None:
    """Close every job that holds no upload."""
    _close(connection, _job.upload.is_(None))


def scans_since(connection: sa.Connection, job: StoredJob) -> dict[int, str]:
    """Return the sealed scan of each case that was added since the job was made, by the case's number."""
    query = sa.select(cases.c.id, cases.c.scan).where(cases.c.id > job.after_case, cases.c.scan.is_not(None))
    return {case.id: case.scan for case in connection.execute(query)}


def forget_upload(connection: sa.Connection, job_id: int, case_numbers: Collection[int]) -> None:
    """Record that a job's upload is gone. Its finished scans, and these cases, forget their path into it."""
    if case_numbers:
        forget = cases.update().where(cases.c.id == sa.bindparam("number")).values(scan=None)
        connection.execute(forget, [{"number": number} for number in case_numbers])
    connection.execute(scans_to_mark.update().filter_by(job=job_id, state="done").values(source=None))
    connection.execute(import_jobs.update().filter_by(id=job_id).values(upload=None))


def _close(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    connection.execute(import_jobs.update().where(which).values(status="closed", request=None, outcome=None))


def _find(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[StoredJob]:
    plain = _job["id", "owner", "purpose", "status", "upload", "after_case", "done", "total", "attempts"]
    query = sa.select(*plain, _job.request.label("sealed_request"), _job.outcome.label("sealed_outcome"))
    return as_records(StoredJob, connection.execute(query.where(*conditions).order_by(_job.id.desc())))
