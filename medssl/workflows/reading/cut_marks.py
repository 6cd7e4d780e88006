"""Turns a scan's marks into cases, by importing them as a table of points."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from medssl.errors import MedsslError
from medssl.store import cases, marks
from medssl.store.database.transactions import now
from medssl.store.project import Project
from medssl.tables import write_table
from medssl.workflows.importing import case_import, records
from medssl.workflows.reading import marking

RETRY_FOR = timedelta(hours=1)
FIRST_LINE = 2


def cut_marks(project: Project, scan_id: int) -> None:
    """Cut a case around each of a scan's marks. Their ids follow from its number, so a second call adds nothing."""
    if not (opened := marking.open_scan(project, scan_id, ["marked"])):
        return
    scan = opened.scan
    # A mark whose case has been removed is cut no more.
    cut_already = project.database.read(cases.existing, scan.marks)
    uncut = {case_id: point for case_id, point in scan.marks.items() if case_id not in cut_already}
    causes = _cut(project, opened, uncut) if uncut else []
    # If every mark failed, the cause may pass, as with a share that is briefly away. The marks are kept for a retry.
    # After that they wait for the scan to be imported again.
    is_done = not causes or len(causes) < len(uncut) or now() > scan.saved_at + RETRY_FOR
    problem = " ".join(dict.fromkeys(causes)) or None
    with project.database.writing() as connection:
        marks.record_cut(connection, scan, problem=problem, is_done=is_done)
    records.tidy(project)


def _cut(project: Project, opened: marking.Opened, points_mm: dict[str, list[float]]) -> list[str]:
    """Import these marks, and return the cause for each mark that gave no case."""
    cells = opened.source.cells
    rows = [[case_id, *point, *cells.values()] for case_id, point in points_mm.items()]
    with TemporaryDirectory() as folder, records.import_lock(project):
        write_table(table := Path(folder) / "marks.csv", ["case_id", "x_mm", "y_mm", "z_mm", *cells], rows)
        try:
            # A reader clicked these points on the scan itself, so they cannot be mirrored.
            done = case_import.import_cases(
                project, table, images=opened.source.images, roots=[*opened.roots, table], if_mirrored="unchecked"
            )
        except MedsslError as error:
            return [str(error)] * len(rows)
    mark_on_line = {line: case_id.rpartition("-")[2] for line, case_id in enumerate(points_mm, FIRST_LINE)}
    return [f"Mark {mark_on_line[each.line]}: {each.cause}." for each in done.left_out if each.line]
