"""Scans that came with no points. A reader clicks their nodules, and the worker cuts a case around each click."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.jobs import client
from medssl.store import cases, marks
from medssl.store.database.transactions import now
from medssl.store.project import Project
from medssl.store.schema.intake import import_jobs, scans_to_mark
from medssl.workflows.cases.crops import crop_from, point_of
from medssl.workflows.cases.near_points import SAME_NODULE_MM
from medssl.workflows.importing import records
from medssl.workflows.importing.places import roots_for
from medssl.workflows.importing.records import ScanLocation

GONE = "Meanwhile this scan was marked elsewhere, or removed."
LEASE = timedelta(minutes=30)
MAX_MARKS = 100
SLICES_AT_A_TIME = 32
Millimetres = Annotated[float, Field(ge=-1e5, le=1e5)]
Points = Annotated[list[tuple[Millimetres, Millimetres, Millimetres]], Field(max_length=MAX_MARKS)]

_scan = scans_to_mark.c


@dataclass(frozen=True)
class Taken:
    """A place in a scan that has a case already, or a saved mark that is yet to give one."""

    name: str
    point_mm: list[float]


@dataclass(frozen=True)
class Waiting:
    """What a reader may know of a scan. `is_saved` if it is being shown again after its marks were saved."""

    id: int
    fingerprint: str
    description: str
    n_slices: int
    is_saved: bool
    taken: list[Taken]


@dataclass(frozen=True)
class Opened:
    """What the worker needs of a scan."""

    source: ScanLocation
    roots: list[Path]
    n_slices: int
    points_mm: list[list[float]]
    saved_at: datetime


def open_scan(project: Project, scan_id: int, states: Collection[str]) -> Opened | None:
    query = sa.select(scans_to_mark, import_jobs.c.upload).join(import_jobs).where(_scan.source.is_not(None))
    with project.database.reading() as connection:
        if not (row := connection.execute(query.where(_scan.id == scan_id, _scan.state.in_(states))).first()):
            return None
    source = ScanLocation.model_validate_json(project.unseal(row.source))
    return Opened(source, roots_for(project, row.upload), row.n_slices, row.points_mm, row.opened_at)


def take_next(project: Project, *, passing_over: Collection[int] = ()) -> Waiting | None:
    """The scan that this reader has open, or else the first that nobody else has."""
    mine = _scan.reader == project.actor.name
    free = mine | _scan.reader.is_(None) | (_scan.opened_at < now() - LEASE)
    query = scans_to_mark.select().where(_scan.state == "waiting", free)
    query = query.where(_scan.id.not_in(passing_over)).order_by(sa.case((mine, 0), else_=1), _scan.id).limit(1)
    with project.database.writing() as connection:
        row = connection.execute(query).first()
        connection.execute(scans_to_mark.update().where(mine, _scan.state == "waiting").values(reader=None))
        if not row:
            return None
        lease = scans_to_mark.update().values(reader=project.actor.name, opened_at=now())
        connection.execute(lease.where(_scan.id == row.id))
        return as_waiting(connection, row)


def resume(project: Project, scan_id: int) -> Waiting | None:
    """Return the scan that a tab has open, if it can still be marked. Of two readers, the first to save it wins."""
    with project.database.reading() as connection:
        scan = marks.get(connection, scan_id)
        return as_waiting(connection, scan) if scan and _may_see(project, scan) else None


def has_saved(project: Project, scan_id: int) -> bool:
    with project.database.reading() as connection:
        scan = marks.get(connection, scan_id)
    return bool(scan and scan.state in marks.SAVED and scan.reader == project.actor.name)


def as_waiting(connection: sa.Connection, scan: sa.Row) -> Waiting:
    taken = [
        Taken(f"Case {case.case_id}", point_of(case.geometry)) for case in cases.with_aliases(connection, keys_of(scan))
    ]
    points_mm = case_ids(scan.id, scan.points_mm)
    cut_already = cases.existing(connection, points_mm)
    for number, (case_id, point_mm) in enumerate(points_mm.items(), 1):
        # A mark beside a case that a table brought is that case, and gives none of its own.
        if case_id not in cut_already and all(math.dist(point_mm, each.point_mm) > SAME_NODULE_MM for each in taken):
            taken.append(Taken(f"Saved mark {number}", point_mm))
    return Waiting(scan.id, scan.fingerprint, scan.description, scan.n_slices, scan.state in marks.SAVED, taken)


def keys_of(scan: sa.Row) -> list[str]:
    """Return the keyed hashes that the cases of a scan have, whichever format they were cut from."""
    return [scan.fingerprint, *(scan.aliases or ())]


def case_ids(scan_id: int, points_mm: Sequence[list[float]]) -> dict[str, list[float]]:
    """Return a scan's saved marks by the id of the case that each gives. Marks are only ever added to the end."""
    return {f"marked-{scan_id}-{number}": point_mm for number, point_mm in enumerate(points_mm, 1)}


def may_reopen(project: Project, scan: sa.Row) -> bool:
    is_theirs = scan.reader == project.actor.name or project.actor.may_act_as("researcher")
    return scan.state in marks.SAVED and is_theirs


def _may_see(project: Project, scan: sa.Row) -> bool:
    return bool(scan.source) and (scan.state == "waiting" or may_reopen(project, scan))


def slices(project: Project, scan_id: int, first: int) -> dict[int, Crop | str]:
    """Some axial slices from `first` on, counted from the feet. One that cannot be shown gives its cause."""
    with project.database.reading() as connection:
        if not ((scan := marks.get(connection, scan_id)) and _may_see(project, scan)):
            raise MedsslError(GONE)
    reply = client.call(project, "scan_slices", scan_id, first)
    return {
        int(key): crop_from(reply.arrays[key], json.loads(note)) if key in reply.arrays else note
        for key, note in reply.notes.items()
    }


def save(project: Project, scan_id: int, points_mm: Sequence[Sequence[float]]) -> None:
    """No points means that the scan has no nodule. Saving the same marks again changes nothing."""
    values = {"reader": project.actor.name, "points_mm": [list(point) for point in points_mm]}
    with project.database.writing() as connection:
        scan = connection.execute(scans_to_mark.select().where(_scan.id == scan_id)).first()
        if scan and scan.state == "waiting":
            marked = scans_to_mark.update().values(state="marked", opened_at=now(), **values)
            connection.execute(marked.where(_scan.id == scan_id))
        elif not scan or [scan.reader, scan.points_mm] != list(values.values()):
            raise MedsslError("Your marks were not saved: meanwhile this scan was marked elsewhere, or removed.")
    queue_cut(project, scan_id)


def queue_cut(project: Project, scan_id: int) -> None:
    """Queue it at most once a minute for each saving of the scan."""
    with project.database.reading() as connection:
        scan = marks.get(connection, scan_id)
    assert scan
    client.submit(project, "cut_marks", f"{scan_id}-{scan.opened_at:%H%M%S%f}-{now():%Y%m%d%H%M}", scan_id)


def queue_uncut(project: Project) -> None:
    """For cuts that failed, or that a server died before queueing."""
    with project.database.reading() as connection:
        marked = connection.scalars(sa.select(_scan.id).where(_scan.state == "marked")).all()
    for scan_id in marked:
        queue_cut(project, scan_id)


def count_waiting(project: Project) -> int:
    with project.database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).where(_scan.state == "waiting")) or 0


def problems(project: Project) -> list[tuple[int, str]]:
    """The latest scans that this person marked or imported in which a mark gave no case, each with the cause."""
    own = (_scan.reader == project.actor.name) | (import_jobs.c.owner == project.actor.name)
    query = sa.select(_scan.id, _scan.problem).join(import_jobs).where(own, _scan.problem.is_not(None))
    query = query.where(_scan.opened_at > now() - records.OUTCOME_LIFE)
    with project.database.reading() as connection:
        return [(row.id, row.problem) for row in connection.execute(query.order_by(_scan.id.desc()).limit(5))]


def own_waiting(project: Project) -> int:
    """How many of the waiting scans this person imported."""
    project.require("researcher")
    with project.database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).where(_own_waiting(project))) or 0


def remove_own_waiting(project: Project) -> None:
    project.require("researcher")
    with project.database.writing() as connection:
        remove(connection, _own_waiting(project))
    records.tidy(project)


def remove(connection: sa.Connection, which: sa.ColumnElement[bool], *, withdrawn: bool = False) -> None:
    """Their rows stay, so that no later scan gets the number that an open tab still holds.

    A withdrawn scan keeps its fingerprint, which bars it. Any other may be brought again.
    """
    emptied: dict[str, object] = {"source": None, "points_mm": [], "problem": None}
    emptied |= {"state": "withdrawn"} if withdrawn else {"state": "removed", "fingerprint": None}
    connection.execute(scans_to_mark.update().where(which).values(emptied))


def _own_waiting(project: Project) -> sa.ColumnElement[bool]:
    own = sa.select(import_jobs.c.id).where(import_jobs.c.owner == project.actor.name)
    return (_scan.state == "waiting") & _scan.job.in_(own)
