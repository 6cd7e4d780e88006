"""The worker's half of showing the slices of a scan that is to be marked."""

import json

from medssl.errors import MedsslError, about
from medssl.jobs.client import Reply
from medssl.store import marks
from medssl.store.project import Project
from medssl.workflows.cases.crops import geometry_of
from medssl.workflows.reading import marking
from medssl.workflows.sources.locating import Scan
from medssl.workflows.sources.scans import open_scan


def scan_slices(project: Project, scan_id: int, first: int) -> Reply:
    """Return a batch of axial slices by their numbers. Each one's note is its geometry, or why it is missing."""
    if not (opened := marking.open_scan(project, scan_id, ["waiting", *marks.SAVED])):
        raise MedsslError(marking.GONE)
    reply = Reply()
    with about("The scan"), open_scan(Scan.from_json(opened.source.scan), opened.roots) as image:
        for number in range(first, min(first + marking.SLICES_AT_A_TIME, opened.scan.n_slices)):
            try:
                whole = image.axial(number)
            except MedsslError as error:
                reply.notes[str(number)] = f"This slice cannot be shown: {error}."
            else:
                reply.arrays[str(number)] = whole.voxels
                reply.notes[str(number)] = json.dumps(geometry_of(whole))
    return reply
