"""Turns a scan's marks into cases, by importing them as a table of points."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from medssl.errors import MedsslError
from medssl.store.database import now
from medssl.store.project import Project
from medssl.store.schema.intake import scans_to_mark
from medssl.workflows import importing
from medssl.workflows.errands import Reply
from medssl.workflows.intake import marking, records
from medssl.workflows.tables import write_table

RETRY_FOR = timedelta(hours=1)


def answer(project: Project, scan_id: int) -> Reply:
    """The cases' ids follow from the scan's number, so doing this again adds nothing."""
    if not (opened := marking.open_scan(project, scan_id, "marked")):
        return Reply()
    causes = _cut(project, scan_id, opened) if opened.points_mm else {}
    values: dict[str, str | None] = {"problem": " ".join(dict.fromkeys(causes.values())) or None}
    # If every mark failed, the cause may pass, as with a share that is briefly away. The marks are kept for a retry.
    # After that they wait for the scan to be imported again.
    if not causes or len(causes) < len(opened.points_mm) or now() > opened.saved_at + RETRY_FOR:
        values |= {"state": "done", "source": None}
    with project.database.writing() as connection:
        connection.execute(scans_to_mark.update().filter_by(id=scan_id, state="marked").values(values))
    records.tidy(project)
    return Reply()


def _cut(project: Project, scan_id: int, opened: marking.Opened) -> dict[int, str]:
    """Returns the cause for each mark that gave no case."""
    cells = opened.source.cells
    rows = [[f"marked-{scan_id}-{count}", *point, *cells.values()] for count, point in enumerate(opened.points_mm, 1)]
    with TemporaryDirectory() as folder, records.import_lock(project):
        write_table(table := Path(folder) / "marks.csv", ["case_id", "x_mm", "y_mm", "z_mm", *cells], rows)
        try:
            done = importing.import_cases(project, table, images=opened.source.images, roots=[*opened.roots, table])
        except MedsslError as error:
            return dict.fromkeys(range(len(rows)), str(error))
    return {each.line: f"Mark {each.line - 1}: {each.cause}." for each in done.left_out if each.line}
