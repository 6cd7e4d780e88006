"""Copies in the scan of a case that has only its path, when a reader first asks for it."""

from contextlib import ExitStack

import numpy as np

from medssl.errors import MedsslError, about
from medssl.imaging.crop import AXIAL_SLICE, Crop
from medssl.imaging.scan import WholeImage
from medssl.jobs.client import Reply
from medssl.store import cases
from medssl.store.folder import scan_files
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crop
from medssl.workflows.cases.scan_keeping import ScanKeeper
from medssl.workflows.sources.scans import open_scan, scan_of


def copy_scan(project: Project, number: int) -> Reply:
    """Give a case a copy of its scan, if it has none and its source is still there."""
    case = project.database.read(cases.get_in_use, number)
    scan = scan_of(project, case)
    if not scan or (case.scan_file and scan_files.path_of(project, case.scan_file).exists()):
        return Reply()
    crop = load_crop(project, number)
    with ScanKeeper(project) as keeper, ExitStack() as resources:
        with about("Its source"):
            image = resources.enter_context(open_scan(scan))
            _check_same(image, crop)
        file = keeper.keep(image)
        with project.database.writing() as connection:
            cases.get_in_use(connection, number)
            if not keeper.is_intact():
                raise MedsslError("A case was withdrawn or removed while the scan was being copied. Try again.")
            keeper.record(connection, {case.case_id: file})
    return Reply()


def _check_same(image: WholeImage, crop: Crop) -> None:
    """A file has no UID, so only its voxels can show that it is still the same scan."""
    if image.series_uid:
        return
    index = int(np.clip(round(crop.centre[2]), 0, len(crop.voxels) - 1))
    whole = image.crop((crop.affine @ [*crop.centre[:2], index, 1])[:3], AXIAL_SLICE)
    x, y = np.rint(whole.centre[:2] - crop.centre[:2]).astype(int)
    rows, columns = crop.voxels.shape[1:3]
    if not np.array_equal(whole.voxels[0, y : y + rows, x : x + columns], crop.voxels[index]):
        raise MedsslError("the file has changed since the import")
