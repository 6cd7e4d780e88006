"""Whole scans: finding those that come with no points, showing their slices, and reading their headers again.

These need the image decoders, so the web process asks the worker for them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import Dataset

from medssl.errors import MedsslError, about
from medssl.imaging.crop import MAX_UNMARKED_MM, Crop
from medssl.imaging.files import Entry, Files, entry_at
from medssl.imaging.index import ImageIndex, read_volume
from medssl.imaging.scan import Provenance, WholeImage
from medssl.store.cases import Case
from medssl.store.project import Project
from medssl.workflows.sources.listing import printable, relative_name
from medssl.workflows.sources.locating import Scan, ScanHolder, is_address, open_scans
from medssl.workflows.sources.source import RowNote

# Two series of a study are reconstructions of one scan if they share this much of the length that they cover.
SAME_COVERAGE = 0.8
MOVED = "it is no longer where it was imported from"


@dataclass(frozen=True)
class MarkableScan:
    """Someone can click the nodules in this scan.

    Attributes:
        scan: For `axial_slice`. `scan.to_json()` and `Scan.from_json` carry it; it holds a path, so seal it.
        name: Its path within the source. It may hold a patient's name: show it only to the importer.
        description: Safe to show to any reader, such as "140 slices, 2.5 mm, STANDARD".
        n_slices: Axial ones, numbered from 0 at the feet.
        cells: The columns that locate this scan in a table of points, imported with `images=` the same source.
            Add `case_id`, `x_mm`, `y_mm` and `z_mm`.
        needs_point: Whether it is too wide to be imported as it is, as the crop of one finding.
        study: Its patient id and study UID, or None if it names no study.
        span_mm: The lowest and highest place that it covers, along the patient's length.
        preferred: False if its study has a thinner reconstruction of the same part of the body.
    """

    scan: Scan
    name: str
    description: str
    n_slices: int
    cells: dict[str, str]
    needs_point: bool
    study: tuple[str, str] | None
    span_mm: tuple[float, float]
    thickness_mm: float
    preferred: bool = True

    @property
    def key(self) -> str:
        """Return what tells it from the other scans of its source. That is a UID or a path, so seal it."""
        return self.scan.series_uid or self.name


@dataclass(frozen=True)
class ScanListing:
    """This lists a source's scans. Its `reconstructions` show the same nodules as another, so one should be chosen."""

    scans: list[MarkableScan]
    left_out: list[RowNote]
    reconstructions: list[MarkableScan]


def list_scans(source: Path, *, roots: Sequence[Path] | None = None) -> ScanListing:
    """List the CT scans in a folder, a zip or one file, and those that cannot be used with the cause."""
    top = entry_at(source)
    scans = []
    with Files(roots) as files, about("The source"), closing(ImageIndex(files, top)) as found:
        base = top if files.is_folder(top) else top.parent
        refused = [*found.refused, *found.unusable.values()]
        for scan in _scans_in(found):
            try:
                scans.append(_markable(_read(found, scan), scan, relative_name(scan.entry, base)))
            except MedsslError as error:
                refused.append((scan.entry, str(error)))
    left_out = [RowNote(None, cause, printable(relative_name(entry, base))) for entry, cause in refused]
    reconstructions = {
        each.key: replace(each, preferred=each is group[0])
        for group in _group_reconstructions(scans)
        for each in group
        if len(group) > 1
    }
    return ScanListing(
        [reconstructions.get(each.key, each) for each in scans], left_out, list(reconstructions.values())
    )


def provenances(source: Path) -> Iterator[Provenance]:
    """Yield what each CT scan in a folder, a zip or one file is known by. Those that cannot be used are passed over."""
    with Files() as files, closing(ImageIndex(files, entry_at(source))) as found:
        for scan in _scans_in(found):
            with suppress(MedsslError):
                yield _read(found, scan).provenance()


def axial_slice(scan: Scan, number: int, *, roots: Sequence[Path] | None = None) -> Crop:
    """Return one whole slice, upright. Column x and row y lie at `crop.affine @ [x, y, 0, 1]`, in LPS mm."""
    with about("The scan"), open_scan(scan, roots) as image:
        return image.axial(number)


def scan_of(project: Project, case: Case) -> Scan | None:
    """Return the scan that a stored case was cut from, or None for a case that came as a crop."""
    return Scan.from_json(project.unseal(case.scan)) if case.scan else None


def source_headers(scan: Scan) -> list[Dataset]:
    """Read every tag but the pixels of the images that crops are cut from, where they were imported from.

    They identify the patient: store and log none of it. Localisers and copies are left out, and a multi-frame file
    comes once. A scan that is not DICOM, or is no longer there, raises `MedsslError`.
    """
    if not scan.series_uid:
        raise MedsslError("the case was not cut from DICOM")
    with Files() as files, _holder(scan, files) as found:
        return found.headers(scan.series_uid)


@contextmanager
def open_scan(scan: Scan, roots: Sequence[Path] | None = None) -> Iterator[WholeImage]:
    """Open a scan where it was imported from, if that lies within `roots`."""
    with Files(roots) as files:
        if scan.series_uid:
            with _holder(scan, files) as found:
                yield found.series(scan.series_uid)
        else:
            files.check_exists(scan.entry, MOVED)
            status = Path(scan.path).stat()
            yield _volume(scan.entry, None if roots is None else tuple(roots), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1)
def _volume(entry: Entry, roots: tuple[Path, ...] | None, _version: tuple[int, int]) -> WholeImage:
    """A packed volume has to be read whole, and someone who scrolls it asks for one slice after another."""
    with Files(roots) as files:
        return read_volume(files, entry)


@contextmanager
def _holder(scan: Scan, files: Files) -> Iterator[ScanHolder]:
    if not is_address(scan.path):
        files.check_exists(scan.entry, MOVED)
    with ExitStack() as resources:
        place = scan.path if is_address(scan.path) else scan.entry
        found = open_scans(place, files, resources, {str(scan.series_uid)}, lambda: None)
        if isinstance(found, ImageIndex) and not (found.locations or found.unusable):
            raise MedsslError(MOVED)
        yield found


def _scans_in(found: ImageIndex) -> list[Scan]:
    return [*(Scan.at(home, uid) for uid, home in found.locations.items()), *map(Scan.at, found.volumes)]


def _read(found: ImageIndex, scan: Scan) -> WholeImage:
    return found.series(scan.series_uid) if scan.series_uid else read_volume(found.files, scan.entry)


def _markable(image: WholeImage, scan: Scan, path: str) -> MarkableScan:
    if not image.placed:
        raise MedsslError("the file does not say how it lies in the patient. Give its points in voxels, in a table")
    ends_mm = [float(image.point_at(corner)[2]) for corner in (np.zeros(3), image.size - 1)]
    return MarkableScan(
        scan=scan,
        name=printable(path or scan.entry.name),
        description=image.description,
        n_slices=image.n_axial,
        cells={"series_uid": scan.series_uid} if scan.series_uid else {"path": path},
        needs_point=bool((image.size * image.spacing_mm).max() > MAX_UNMARKED_MM),
        study=(image.patient_id, image.study_uid) if image.study_uid else None,
        span_mm=(min(ends_mm), max(ends_mm)),
        thickness_mm=image.thickness_mm,
    )


def _group_reconstructions(scans: Sequence[MarkableScan]) -> list[list[MarkableScan]]:
    """Group the scans of one study that cover the same part of the body, the thinnest first."""
    by_study: dict[tuple[str, str], list[list[MarkableScan]]] = defaultdict(list)
    for scan in sorted(scans, key=lambda each: (each.thickness_mm, each.description, each.key)):
        if not scan.study:
            continue
        groups = by_study[scan.study]
        if same := next((group for group in groups if _cover_the_same(group[0], scan)), None):
            same.append(scan)
        else:
            groups.append([scan])
    return [group for groups in by_study.values() for group in groups]


def _cover_the_same(one: MarkableScan, other: MarkableScan) -> bool:
    bottoms, tops = zip(one.span_mm, other.span_mm, strict=True)
    return bool(min(tops) - max(bottoms) > SAME_COVERAGE * (max(tops) - min(bottoms)))
