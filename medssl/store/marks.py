"""The scans that came with no points, and the marks that readers give them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa

from medssl.store.database.records import as_records, first_record
from medssl.store.database.transactions import insert_if_new, now
from medssl.store.schema import import_jobs, scans_to_mark

# A scan is "marked" until its cases are cut, and then "done".
State = Literal["waiting", "marked", "done", "removed", "withdrawn"]
SAVED = ("marked", "done")
LEASE = timedelta(minutes=30)

_scan = scans_to_mark.c
_WAITING = _scan.state == "waiting"


@dataclass(frozen=True)
class NewScan:
    """A scan to add. `source` is sealed, and `fingerprint`, `patient`, `study` and `aliases` are keyed hashes."""

    fingerprint: str | None
    patient: str
    study: str | None
    aliases: list[str] | None
    source: str | None
    description: str
    n_slices: int


@dataclass(frozen=True)
class ScanToMark(NewScan):
    """A stored scan. `reader` has it open while it waits, and after that is who saved its marks."""

    id: int
    job: int
    state: State
    reader: str | None
    opened_at: datetime | None
    points_mm: list[list[float]]
    problem: str | None

    @property
    def saved_at(self) -> datetime:
        """Return when its marks were last saved."""
        assert self.opened_at
        return self.opened_at

    @property
    def keys(self) -> set[str]:
        """Return the keyed hashes that its cases have, whichever format they were cut from."""
        return set(filter(None, [self.fingerprint, *(self.aliases or ())]))

    @property
    def marks(self) -> dict[str, list[float]]:
        """Return its saved points by the id of the case that each gives. Marks are only ever added to the end."""
        return {f"marked-{self.id}-{number}": point_mm for number, point_mm in enumerate(self.points_mm, 1)}


def add(connection: sa.Connection, job_id: int, new: Sequence[NewScan]) -> int:
    """Add the scans that are not there yet, and return how many of this import's wait to be marked."""
    if new:
        rows = [{**vars(scan), "job": job_id, "state": "waiting", "points_mm": []} for scan in new]
        connection.execute(insert_if_new(scans_to_mark, "fingerprint"), rows)
    return connection.scalar(sa.select(sa.func.count()).where(_scan.job == job_id, _WAITING)) or 0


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


def get(connection: sa.Connection, scan_id: int) -> ScanToMark | None:
    """Return the scan with this number, if there is one."""
    return first_record(ScanToMark, connection.execute(scans_to_mark.select().filter_by(id=scan_id)))


def find(connection: sa.Connection, states: Collection[str] | None = None) -> list[ScanToMark]:
    """Return the scans that are in one of these states, or else every scan."""
    query = scans_to_mark.select().where(_scan.state.in_(states) if states else sa.true())
    return as_records(ScanToMark, connection.execute(query))


def waiting(connection: sa.Connection, importer: str | None = None) -> Sequence[int]:
    """Return the numbers of the scans that wait to be marked, of one person's imports or of anyone's."""
    query = sa.select(_scan.id).where(_WAITING)
    return connection.scalars(query.join(import_jobs).filter_by(owner=importer) if importer else query).all()


def saved(connection: sa.Connection, reader: str | None, limit: int) -> list[ScanToMark]:
    """Return the scans that were saved last, by one reader or by anyone."""
    query = scans_to_mark.select().where(_scan.state.in_(SAVED)).order_by(_scan.opened_at.desc(), _scan.id.desc())
    query = query.where(_scan.reader == reader) if reader else query
    return as_records(ScanToMark, connection.execute(query.limit(limit)))


def problems(connection: sa.Connection, person: str, since: datetime, limit: int) -> list[tuple[int, str]]:
    """Return the number and the problem of the latest scans with one, of those that a person marked or imported."""
    theirs = (_scan.reader == person) | (import_jobs.c.owner == person)
    query = sa.select(_scan.id, _scan.problem).join(import_jobs).order_by(_scan.id.desc()).limit(limit)
    rows = connection.execute(query.where(theirs, _scan.problem.is_not(None), _scan.opened_at > since))
    return [(row.id, row.problem) for row in rows]


def lease_next(connection: sa.Connection, reader: str, passing_over: Collection[int]) -> ScanToMark | None:
    """Lease to a reader the waiting scan that they have open, or else the first that nobody has. Free their others."""
    mine = _scan.reader == reader
    free = mine | _scan.reader.is_(None) | (_scan.opened_at < now() - LEASE)
    query = sa.select(_scan.id).where(_WAITING, free, _scan.id.not_in(passing_over))
    scan_id = connection.scalar(query.order_by(sa.case((mine, 0), else_=1), _scan.id).limit(1))
    connection.execute(scans_to_mark.update().where(mine, _WAITING).values(reader=None))
    return _touch(connection, scan_id, reader=reader) if scan_id else None


def set_points(connection: sa.Connection, scan_id: int, reader: str | None, points_mm: list[list[float]]) -> ScanToMark:
    """Save a scan's marks as this reader's, to be cut."""
    return _touch(connection, scan_id, state="marked", reader=reader, points_mm=points_mm)


def _touch(connection: sa.Connection, scan_id: int, **values: object) -> ScanToMark:
    change = scans_to_mark.update().filter_by(id=scan_id).values(opened_at=now(), **values)
    return as_records(ScanToMark, connection.execute(change.returning(scans_to_mark)))[0]


def remove(connection: sa.Connection, scan_ids: Collection[int], *, withdrawn: bool = False) -> None:
    """Empty these scans' rows. The rows stay, so that no later scan gets a number that an open tab still holds.

    A withdrawn scan keeps its fingerprint, which keeps it out. Any other may be imported again.
    """
    emptied: dict[str, object] = {"source": None, "points_mm": [], "problem": None}
    emptied |= {"state": "withdrawn"} if withdrawn else {"state": "removed", "fingerprint": None}
    if scan_ids:
        change = scans_to_mark.update().where(_scan.id == sa.bindparam("number")).values(emptied)
        connection.execute(change, [{"number": number} for number in scan_ids])


def record_cut(connection: sa.Connection, scan: ScanToMark, *, problem: str | None, is_done: bool) -> None:
    """Record how a cut ended, unless marks were added to the scan while it ran."""
    unchanged = scans_to_mark.update().filter_by(id=scan.id, state="marked", opened_at=scan.saved_at)
    connection.execute(unchanged.values(problem=problem, state="done" if is_done else "marked"))
