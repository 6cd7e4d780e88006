"""Whole scans: finding those that come with no points, showing their slices, and reading their headers again.

These need the image decoders, so the web process asks the worker for them.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from pydicom import Dataset

from medssl.errors import MedsslError
from medssl.imaging.catalogue import Catalogue, read_volume
from medssl.imaging.crop import MAX_UNMARKED_MM, Crop
from medssl.imaging.files import Entry, Files
from medssl.imaging.whole_image import WholeImage
from medssl.store.project import Project
from medssl.workflows.listing import printable, relative_name
from medssl.workflows.locating import entry_at, is_address, open_scans
from medssl.workflows.sources import LeftOut, Scan, about

if TYPE_CHECKING:
    from medssl.imaging.dicomweb import Pacs


@dataclass(frozen=True)
class Markable:
    """A scan in which someone can click the nodules.

    Attributes:
        scan: For `axial_slice`. `scan.to_json()` and `Scan.from_json` carry it; it holds a path, so seal it.
        name: Its path within the source. It may hold a patient's name: show it only to the importer.
        description: Safe to show to any reader, such as "140 slices, 2.5 mm, STANDARD".
        n_slices: Axial ones, numbered from 0 at the feet.
        cells: The columns that locate this scan in a table of points, imported with `images=` the same source.
            Add `case_id`, `x_mm`, `y_mm` and `z_mm`.
        needs_point: Whether it is too wide to be imported as it is, as the crop of one finding.
    """

    scan: Scan
    name: str
    description: str
    n_slices: int
    cells: dict[str, str]
    needs_point: bool = True


@dataclass(frozen=True)
class Listed:
    scans: list[Markable]
    left_out: list[LeftOut]


def list_scans(source: Path, *, roots: Sequence[Path] | None = None) -> Listed:
    """The CT scans in a folder, a zip or one file, and those that cannot be used with the cause."""
    top, scans = entry_at(source), []
    with Files(roots) as files, about("The source"), closing(Catalogue(files, top)) as found:
        base, refused = top if files.is_folder(top) else top.parent, [*found.refused, *found.unusable.values()]
        for entry, uid in (*((home, uid) for uid, home in found.homes.items()), *((e, None) for e in found.volumes)):
            try:
                image = found.series(uid) if uid else read_volume(files, entry)
                scans.append(_markable(image, Scan.at(entry, uid), relative_name(entry, base)))
            except MedsslError as error:
                refused.append((entry, str(error)))
    return Listed(scans, [LeftOut(None, cause, printable(relative_name(entry, base))) for entry, cause in refused])


def axial_slice(scan: Scan, number: int, *, roots: Sequence[Path] | None = None) -> Crop:
    """One whole slice, upright. A click on column x and row y lies at `crop.affine @ [x, y, 0, 1]`, in LPS mm."""
    with about("The scan"), open_scan(scan, roots) as image:
        return image.axial(number)


def scan_of(project: Project, case: sa.Row) -> Scan | None:
    """Where a stored case was cut from. None for a case that came as a crop."""
    return Scan.from_json(project.unseal(case.scan)) if case.scan else None


def source_headers(scan: Scan) -> list[Dataset]:
    """Every tag but the pixels of the images that crops are cut from, read again from where they were imported.

    They identify the patient: store and log none of it. Localisers and copies are left out, and a multi-frame file
    comes once. A scan that is not DICOM, or is no longer there, raises `MedsslError`.
    """
    if not scan.series_uid:
        raise MedsslError("the case was not cut from DICOM")
    with Files() as files, _holder(scan, files) as found:
        return found.headers(scan.series_uid)


@contextmanager
def open_scan(scan: Scan, roots: Sequence[Path] | None = None) -> Iterator[WholeImage]:
    with Files(roots) as files:
        if scan.series_uid:
            with _holder(scan, files) as found:
                yield found.series(scan.series_uid)
        else:
            _check_is_there(scan, files)
            status = Path(scan.path).stat()
            yield _volume(scan.entry, None if roots is None else tuple(roots), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1)
def _volume(entry: Entry, roots: tuple[Path, ...] | None, _version: tuple[int, int]) -> WholeImage:
    """A packed volume has to be read whole, and someone who scrolls it asks for one slice after another."""
    with Files(roots) as files:
        return read_volume(files, entry)


@contextmanager
def _holder(scan: Scan, files: Files) -> Iterator["Catalogue | Pacs"]:
    if not is_address(scan.path):
        _check_is_there(scan, files)
    with ExitStack() as resources:
        place = scan.path if is_address(scan.path) else scan.entry
        found = open_scans(place, files, resources, {str(scan.series_uid)}, lambda: None)
        if isinstance(found, Catalogue) and not (found.homes or found.unusable):
            raise MedsslError("it is no longer where it was imported from")
        yield found


def _check_is_there(scan: Scan, files: Files) -> None:
    files.check(scan.entry)
    if not Path(scan.path).exists():
        raise MedsslError("it is no longer where it was imported from")


def _markable(image: WholeImage, scan: Scan, path: str) -> Markable:
    if not image.placed:
        raise MedsslError("the file does not say how it lies in the patient. Give its points in voxels, in a table")
    facts = image.facts_at(image.middle_mm)
    thickness_mm = facts.get("slice_thickness_mm", image.spacing_mm[2])
    words = [f"{image.n_axial} slices", f"{thickness_mm:.3g} mm", *filter(None, [str(facts.get("kernel", ""))])]
    cells = {"series_uid": scan.series_uid} if scan.series_uid else {"path": path}
    wide = bool((image.size * image.spacing_mm).max() > MAX_UNMARKED_MM)
    return Markable(scan, printable(path or scan.entry.name), ", ".join(words), image.n_axial, cells, wide)
