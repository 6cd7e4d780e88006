"""Scans that came with no points. A reader clicks their nodules, and the worker cuts a case around each click."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.jobs import client
from medssl.store import cases, import_jobs, marks
from medssl.store.database.transactions import Connection, now
from medssl.store.marks import ScanToMark
from medssl.store.project import Project
from medssl.workflows.cases.crops import crop_from, point_of
from medssl.workflows.cases.near_points import SAME_NODULE_MM, Place, nearest
from medssl.workflows.importing import records
from medssl.workflows.importing.places import roots_for
from medssl.workflows.importing.records import ScanLocation

GONE = "Meanwhile this scan was marked elsewhere, or removed."
MAX_MARKS = 100
SLICES_AT_A_TIME = 32
Millimetres = Annotated[float, Field(ge=-1e5, le=1e5)]
Points = Annotated[list[tuple[Millimetres, Millimetres, Millimetres]], Field(max_length=MAX_MARKS)]


@dataclass(frozen=True)
class Waiting:
    """What a reader may know of a scan.

    Attributes:
        is_saved: Whether it is being shown again after its marks were saved.
        taken: The places that have a case already, or a saved mark that is yet to give one.
    """

    id: int
    fingerprint: str
    description: str
    n_slices: int
    is_saved: bool
    taken: list[Place]


@dataclass(frozen=True)
class Opened:
    """A scan with what the worker needs to read its files."""

    scan: ScanToMark
    source: ScanLocation
    roots: list[Path]


def open_scan(project: Project, scan_id: int, states: Collection[str]) -> Opened | None:
    """Return a scan for the worker to read, if it is in one of these states and still has its files."""
    with project.database.reading() as connection:
        scan = marks.get(connection, scan_id)
        if not (scan and scan.source and scan.state in states):
            return None
        upload = import_jobs.get(connection, scan.job).upload
    return Opened(scan, ScanLocation.model_validate_json(project.unseal(scan.source)), roots_for(project, upload))


def take_next(project: Project, *, passing_over: Collection[int] = ()) -> Waiting | None:
    """Lease the scan that this reader has open, or else the first that nobody else has."""
    with project.database.writing() as connection:
        scan = marks.lease_next(connection, project.actor.name, passing_over)
        return as_waiting(connection, scan) if scan else None


def resume(project: Project, scan_id: int) -> Waiting | None:
    """Return the scan that a tab has open, if it can still be marked. Of two readers, the first to save it wins."""
    with project.database.reading() as connection:
        scan = marks.get(connection, scan_id)
        return as_waiting(connection, scan) if scan and _may_see(project, scan) else None


def has_saved(project: Project, scan_id: int) -> bool:
    """Return whether this reader is the one who saved a scan's marks."""
    scan = project.database.read(marks.get, scan_id)
    return bool(scan and scan.state in marks.SAVED and scan.reader == project.actor.name)


def as_waiting(connection: Connection, scan: ScanToMark) -> Waiting:
    """Return what a reader may know of a scan, with the places in it that are taken."""
    taken = [
        Place(f"Case {case.case_id}", point_of(case.geometry)) for case in cases.with_aliases(connection, scan.keys)
    ]
    cut_already = cases.existing(connection, scan.marks)
    for number, (case_id, point_mm) in enumerate(scan.marks.items(), 1):
        # A mark beside a case that a table brought is that case, and gives none of its own.
        if case_id not in cut_already and not nearest(taken, point_mm, SAME_NODULE_MM):
            taken.append(Place(f"Saved mark {number}", point_mm))
    return Waiting(scan.id, scan.fingerprint or "", scan.description, scan.n_slices, scan.state in marks.SAVED, taken)


def may_reopen(project: Project, scan: ScanToMark) -> bool:
    """Return whether a scan is saved, and by this reader unless they are a researcher."""
    is_theirs = scan.reader == project.actor.name or project.actor.may_act_as("researcher")
    return scan.state in marks.SAVED and is_theirs


def _may_see(project: Project, scan: ScanToMark) -> bool:
    return bool(scan.source) and (scan.state == "waiting" or may_reopen(project, scan))


def slices(project: Project, scan_id: int, first: int) -> dict[int, Crop | str]:
    """Return some axial slices from `first` on, counted from the feet. One that cannot be shown gives its cause."""
    with project.database.reading() as connection:
        if not ((scan := marks.get(connection, scan_id)) and _may_see(project, scan)):
            raise MedsslError(GONE)
    reply = client.call(project, "scan_slices", scan_id, first)
    return {
        int(key): crop_from(reply.arrays[key], json.loads(note)) if key in reply.arrays else note
        for key, note in reply.notes.items()
    }


def save(project: Project, scan_id: int, points_mm: Sequence[Sequence[float]]) -> None:
    """Save a scan's marks, of which none means that it has no nodule. Saving the same ones again changes nothing."""
    points = [list(point) for point in points_mm]
    with project.database.writing() as connection:
        scan = marks.get(connection, scan_id)
        if scan and scan.state == "waiting":
            scan = marks.set_points(connection, scan_id, project.actor.name, points)
        elif not scan or (scan.reader, scan.points_mm) != (project.actor.name, points):
            raise MedsslError("Your marks were not saved: meanwhile this scan was marked elsewhere, or removed.")
    queue_cut(project, scan)


def queue_cut(project: Project, scan: ScanToMark) -> None:
    """Have a worker cut a scan's cases. It is queued at most once a minute for each saving of the scan."""
    client.submit(project, "cut_marks", f"{scan.id}-{scan.saved_at:%H%M%S%f}-{now():%Y%m%d%H%M}", scan.id)


def queue_uncut(project: Project) -> None:
    """Queue the cuts that failed, or that a server died before queueing."""
    uncut = project.database.read(marks.find, ["marked"])
    for scan in uncut:
        queue_cut(project, scan)


def count_waiting(project: Project) -> int:
    """Count the scans that wait to be marked."""
    return len(project.database.read(marks.waiting))


def problems(project: Project) -> list[tuple[int, str]]:
    """Return the latest scans that this person marked or imported in which a mark gave no case, with the causes."""
    return project.database.read(marks.problems, project.actor.name, now() - records.OUTCOME_LIFE, limit=5)


def own_waiting(project: Project) -> int:
    """Count the waiting scans that this person imported."""
    project.require("researcher")
    return len(project.database.read(marks.waiting, project.actor.name))


def remove_own_waiting(project: Project) -> None:
    """Remove the waiting scans that this person imported, and the uploads that only those needed."""
    project.require("researcher")
    with project.database.writing() as connection:
        marks.remove(connection, marks.waiting(connection, project.actor.name))
    records.tidy(project)
