"""Coming back to a scan whose marks were saved, to mark a nodule that was missed or remove a case that is one too many.

A reader comes back to their own scans, and a researcher or an admin to anyone's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from medssl.errors import MedsslError
from medssl.store import cases, erasure, marks, outcomes
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.workflows.cases import removal
from medssl.workflows.cases.crops import point_of
from medssl.workflows.cases.near_points import NEAR_MM, Neighbour, Place, nearest
from medssl.workflows.reading import marking

N_LISTED = 500
# It does not say which kind of table, since a reader is not told that a case has an outcome.
ONLY_AN_ADMIN = "Only an admin can remove a case that has been answered, or that an imported table has listed."
FILES_GONE = "Its files are no longer here. It can be reopened once a researcher imports it again as a scan to mark."


@dataclass(frozen=True)
class ScanCase:
    """One case of a scan, however it came. `near` is another within `NEAR_MM`, which may be the same nodule."""

    number: int
    case_id: str
    n_answers: int
    near: Neighbour | None
    is_removable: bool


def latest(project: Project) -> list[marks.ScanToMark]:
    """Return the scans that were saved last, of those that this person may come back to."""
    reader = None if project.actor.may_act_as("researcher") else project.actor.name
    return project.database.read(marks.saved, reader, N_LISTED)


def reopen(project: Project, scan_id: int) -> marking.Waiting:
    """Return a saved scan to show again. Nothing changes until marks are added to it."""
    with project.database.reading() as connection:
        scan = _own(project, connection, scan_id)
        if not scan.source:
            raise MedsslError(FILES_GONE)
        return marking.as_waiting(connection, scan)


def add_marks(project: Project, scan_id: int, points_mm: Sequence[Sequence[float]]) -> None:
    """Add marks to those that were saved. Adding the same ones again changes nothing."""
    with project.database.writing() as connection:
        scan = _own(project, connection, scan_id)
        new = [list(point) for point in points_mm if list(point) not in scan.points_mm]
        if not new:
            return
        if not scan.source:
            raise MedsslError(f"Your marks were not saved. {FILES_GONE}")
        if len(scan.points_mm) + len(new) > marking.MAX_MARKS:
            raise MedsslError(f"Your marks were not saved: a scan may have {marking.MAX_MARKS} in all.")
        scan = marks.set_points(connection, scan_id, scan.reader, [*scan.points_mm, *new])
    marking.queue_cut(project, scan)


def cases_of(project: Project, scan_id: int) -> list[ScanCase]:
    """Return the cases in use that come from a saved scan."""
    with project.database.reading() as connection:
        return _cases_of(project, connection, scan_id)


def remove_case(project: Project, scan_id: int, number: int) -> None:
    """Take one of a scan's cases out of use, and leave its erasing to a worker. Doing it again changes nothing."""
    with project.database.writing() as connection:
        for case in _cases_of(project, connection, scan_id):
            if case.number != number:
                continue
            if not case.is_removable:
                raise MedsslError(ONLY_AN_ADMIN)
            removal.take_out(project, connection, number)


def _cases_of(project: Project, connection: Connection, scan_id: int) -> list[ScanCase]:
    scan = _own(project, connection, scan_id)
    theirs = cases.with_aliases(connection, scan.keys)
    places = [Place(case.case_id, point_of(case.geometry)) for case in theirs]
    found = []
    for case, place in zip(theirs, places, strict=True):
        n_answers = erasure.count_answers(connection, case.id)
        near = nearest((other for other in places if other is not place), place.point_mm, NEAR_MM)
        is_only_marked = case.case_id in scan.marks and not n_answers and not outcomes.has_one(connection, case.id)
        is_removable = project.actor.may_act_as("admin") or is_only_marked
        found.append(ScanCase(case.id, case.case_id, n_answers, near, is_removable))
    return found


def _own(project: Project, connection: Connection, scan_id: int) -> marks.ScanToMark:
    scan = marks.get(connection, scan_id)
    if not (scan and marking.may_reopen(project, scan)):
        raise MedsslError("This scan has been removed, or is not one whose marks you saved.")
    return scan
