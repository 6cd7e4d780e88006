"""The worker's half of showing whole slices: of a case's scan, or of a scan that is to be marked."""

import json

import numpy as np

from medssl.errors import MedsslError, about
from medssl.imaging.crop import AXIAL_SLICE, Crop
from medssl.jobs.client import Reply
from medssl.store import cases, marks
from medssl.store.project import Project
from medssl.workflows.cases.crops import geometry_of, load_crops
from medssl.workflows.reading import marking
from medssl.workflows.sources.locating import Scan
from medssl.workflows.sources.scans import open_scan, scan_of


def whole_slice(project: Project, case: int, index: int) -> Reply:
    """Return the voxels and the geometry of `cut_slice`."""
    try:
        whole = cut_slice(project, case, index)
    except MedsslError as error:
        raise MedsslError(f"The whole scan cannot be shown: {error}.") from error
    return Reply({"voxels": whole.voxels}, {"geometry": json.dumps(geometry_of(whole))})


def cut_slice(project: Project, number: int, index: int) -> Crop:
    """Return the scan's whole axial slice at the height of slice `index` of a case's crop."""
    case = project.database.read(cases.get, number)
    crop = next(load_crops(project, [case]))
    if not (scan := scan_of(project, case)) or index >= len(crop.voxels):
        raise MedsslError("this case was imported as a crop")
    with open_scan(scan) as image:
        whole = image.crop((crop.affine @ [*crop.centre[:2], index, 1])[:3], AXIAL_SLICE)
    if scan.series_uid:
        return whole
    # A file has no UID, so only its voxels can show that it is still the same scan.
    x, y = np.rint(whole.centre[:2] - crop.centre[:2]).astype(int)
    if not np.array_equal(
        whole.voxels[0, y : y + crop.voxels.shape[1], x : x + crop.voxels.shape[2]], crop.voxels[index]
    ):
        raise MedsslError("its file has changed since the import")
    return whole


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
