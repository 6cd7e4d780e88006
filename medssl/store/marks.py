"""The scans to mark: adding them, and coming back to those whose marks were saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from medssl.store.database.transactions import insert_if_new, now
from medssl.store.schema.intake import scans_to_mark

SAVED = ("marked", "done")
_scan = scans_to_mark.c


@dataclass(frozen=True)
class NewScan:
    """`source` is sealed, and `fingerprint`, `patient`, `study` and `aliases` are keyed hashes."""

    fingerprint: str
    patient: str
    study: str | None
    aliases: list[str]
    source: str
    description: str
    n_slices: int


def add(connection: sa.Connection, job_id: int, new: Sequence[NewScan]) -> int:
    """Add the scans that are not there yet, and return how many of this import's wait to be marked."""
    if new:
        rows = [{**vars(scan), "job": job_id, "state": "waiting", "points_mm": []} for scan in new]
        connection.execute(insert_if_new(scans_to_mark, "fingerprint"), rows)
    return connection.scalar(sa.select(sa.func.count()).where(_scan.job == job_id, _scan.state == "waiting")) or 0


def renew(connection: sa.Connection, job_id: int, copies: Sequence[NewScan]) -> int:
    """Point saved scans at new copies of their files. Returns how many have marks that are now to be cut again."""
    saved = sa.select(*_scan["fingerprint", "problem"]).where(_scan.state.in_(SAVED))
    problems = {scan.fingerprint: scan.problem for scan in connection.execute(saved)}
    renewed = {copy.fingerprint: copy for copy in copies if copy.fingerprint in problems}
    for fingerprint, copy in renewed.items():
        values = {**vars(copy), "job": job_id, "opened_at": now()}
        if problems[fingerprint]:
            values["state"] = "marked"
        connection.execute(scans_to_mark.update().filter_by(fingerprint=fingerprint).values(values))
    return sum(bool(problems[fingerprint]) for fingerprint in renewed)


def get(connection: sa.Connection, scan_id: int) -> sa.Row | None:
    return connection.execute(scans_to_mark.select().filter_by(id=scan_id)).first()


def saved(connection: sa.Connection, reader: str | None, limit: int) -> Sequence[sa.Row]:
    """Return the scans that were saved last, by one reader or by anyone."""
    query = scans_to_mark.select().where(_scan.state.in_(SAVED))
    query = query.where(_scan.reader == reader) if reader else query
    return connection.execute(query.order_by(_scan.opened_at.desc(), _scan.id.desc()).limit(limit)).all()


def set_points(connection: sa.Connection, scan_id: int, points_mm: list[list[float]]) -> None:
    values = {"state": "marked", "points_mm": points_mm, "opened_at": now()}
    connection.execute(scans_to_mark.update().filter_by(id=scan_id).values(values))


def record_cut(
    connection: sa.Connection, scan_id: int, saved_at: datetime, *, problem: str | None, is_done: bool
) -> None:
    """Record how a cut ended, unless marks were added to the scan while it ran."""
    unchanged = scans_to_mark.update().filter_by(id=scan_id, state="marked", opened_at=saved_at)
    connection.execute(unchanged.values(problem=problem, state="done" if is_done else "marked"))
