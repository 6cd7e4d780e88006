"""A case's whole scan, for the viewer. Slices are passed on as they are stored, so no decoder is needed."""

from dataclasses import dataclass

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.crop import spacing_of
from medssl.jobs import client
from medssl.store import cases
from medssl.store.folder import scan_files
from medssl.store.folder.scan_files import IndexEntry
from medssl.store.project import Project
from medssl.workflows.cases.crops import point_of

MAX_SLICES_AT_A_TIME = 16
# For the worker to fetch a long series from a PACS.
COPY_S = 300
NO_SCAN = "This case has no whole scan in the project."


@dataclass(frozen=True)
class SliceLayout:
    """How to draw one slice.

    Attributes:
        size, spacing: Along (x, y, z), where the size along z is 1.
        centre: The index (x, y, z) of the case's point, whose z is 0 only if it lies in this very slice.
    """

    size: list[int]
    spacing: list[float]
    centre: list[float]
    thickness: float | None
    placed: bool


@dataclass(frozen=True)
class ScanLayout:
    """A case's scan without its voxels.

    Attributes:
        copy: The random name of the file. Slices are asked for by it, so none can come from another copy.
        slices: From the feet up. One that the source could not give has the cause in its place.
        nodule: The number of the slice nearest to the case's point.
    """

    copy: str
    slices: list[SliceLayout | str]
    nodule: int


def has_scan(case: cases.Case) -> bool:
    """Return whether the project has a case's scan, or knows where it was."""
    return bool(case.scan_file or case.scan)


def layout(project: Project, number: int) -> ScanLayout:
    """Describe a case's scan. If the project has only its path, a worker copies it in first."""
    case = _in_use(project, number)
    if case.scan and not (case.scan_file and scan_files.path_of(project, case.scan_file).exists()):
        client.call(project, "copy_scan", number, wait_s=COPY_S)
        case = _in_use(project, number)
    if not case.scan_file:
        raise MedsslError(NO_SCAN)
    point_mm = point_of(case.geometry)
    slices = [_layout_of(each, point_mm) for each in scan_files.read_index(scan_files.path_of(project, case.scan_file))]
    off_mm = [np.inf if isinstance(each, str) else abs(each.centre[2] * each.spacing[2]) for each in slices]
    return ScanLayout(case.scan_file, slices, int(np.argmin(off_mm)))


def packed_slices(project: Project, number: int, copy: str, first: int, count: int) -> list[bytes]:
    """Return `count` compressed slices from `first` on. One that the source could not give is empty."""
    if _in_use(project, number).scan_file != copy:
        raise MedsslError("The project's copy of this scan has expired or been replaced. Open it again.")
    path = scan_files.path_of(project, copy)
    index = scan_files.read_index(path)
    if not (0 <= first < first + count <= len(index) and count <= MAX_SLICES_AT_A_TIME):
        raise MedsslError(f"Ask for 1 to {MAX_SLICES_AT_A_TIME} of the scan's {len(index):,} slices.")
    return scan_files.read_slices(path, index[first : first + count])


def _in_use(project: Project, number: int) -> cases.Case:
    with project.database.reading() as connection:
        if not 1 <= number <= cases.last_number(connection):
            raise MedsslError("The project has no such case.")
        return cases.get_in_use(connection, number)


def _layout_of(entry: IndexEntry, point_mm: list[float]) -> SliceLayout | str:
    if not (geometry := entry.geometry):
        return f"This slice cannot be shown: {entry.problem}."
    affine = np.array(geometry["affine"])
    return SliceLayout(
        size=[*geometry["size"], 1],
        spacing=spacing_of(affine).tolist(),
        centre=np.linalg.solve(affine, [*point_mm, 1])[:3].tolist(),
        thickness=geometry["thickness_mm"],
        placed=geometry["placed"],
    )
