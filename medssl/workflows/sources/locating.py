"""Finds each row's image, among files, in an array or on a PACS, and makes its crop."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging import arrays
from medssl.imaging.crop import CUBE, SQUARE, Crop, OutsideScanError, check_has_air, check_not_raw
from medssl.imaging.files import Entry, Files
from medssl.imaging.index import ImageIndex, is_picture, is_volume, read_volume
from medssl.imaging.pictures import read_pictures, scaled_picture, white_for
from medssl.imaging.scan import Provenance, WholeImage
from medssl.imaging.suffixes import stem
from medssl.tables import CALIBRATION, LPS_TO_RAS, PointColumns, Row, Table, read_each

if TYPE_CHECKING:
    from medssl.imaging.dicom.web import Pacs

RECONSTRUCTION = "reconstruction"

ScanHolder: TypeAlias = "ImageIndex | Pacs"


@dataclass(frozen=True)
class Scan:
    """A scan is a volume's file, or a DICOM series in a folder, in a zip or on a PACS. `members` are as in `Entry`."""

    path: str
    series_uid: str | None = None
    members: tuple[str, ...] = ()

    @classmethod
    def at(cls, entry: Entry, series_uid: str | None = None) -> "Scan":
        """Return the scan in a file or, with its UID, in a folder or zip."""
        return cls(entry.path, series_uid, entry.members)

    @property
    def entry(self) -> Entry:
        """Return the scan's file or folder."""
        return Entry(self.path, self.members)

    def to_json(self) -> str:
        """Return the scan as text. It holds a path, so seal it before it is stored."""
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> "Scan":
        """Read what `to_json` wrote, in any format of project.

        >>> Scan.from_json('{"path": "/scans", "series_uid": "1.2.3"}')
        Scan(path='/scans', series_uid='1.2.3', members=())
        """
        scan = cls(**json.loads(text))
        return replace(scan, members=tuple(scan.members))


@dataclass(frozen=True)
class CaseImage:
    """This is a row's crop with what its file says: whose it is, the scan that it was cut from and how it was made.

    `file` is a picture's name. `open_whole` gives the image of `scan`, which is too large for each crop to hold on to.
    """

    crop: Crop
    provenance: Provenance | None = None
    scan: Scan | None = None
    metadata: dict[str, str | float] = field(default_factory=dict)
    file: str | None = None
    open_whole: Callable[[], WholeImage] | None = None

    @property
    def patient_id(self) -> str | None:
        """Return the patient that the header names, if there is one."""
        return self.provenance.patient_id if self.provenance else None


@dataclass(frozen=True, slots=True)
class CtScale:
    """A row gives these for a bare array or picture, and that makes it CT."""

    pixel_mm: float
    between_mm: float | None
    thickness_mm: float | None
    intercept: float

    @classmethod
    def of(cls, row: Row) -> "CtScale":
        """Read the scale from a row that has `pixel_spacing_mm`."""
        between, thickness, intercept = (row.number(each) if row.optional(each) else None for each in CALIBRATION[1:])
        return cls(row.number("pixel_spacing_mm"), between, thickness, intercept or 0.0)

    def crop(self, values: NDArray) -> Crop:
        """Return the values as a crop in Hounsfield units."""
        values = values + self.intercept if self.intercept else values
        crop = arrays.ct_crop(values, self.pixel_mm, self.between_mm or self.thickness_mm)
        return replace(crop, thickness_mm=self.thickness_mm) if self.thickness_mm else crop


class StackLocator:
    """This locator takes image i of an array for row i."""

    white = None

    def __init__(self, table: Table, images: arrays.ImageStack) -> None:
        if len(images) != len(table.rows):
            raise MedsslError(
                f"The table has {len(table.rows):,} rows but the file has {len(images):,} images. "
                "Row i must be image i."
            )
        self._images = iter(images)
        self._calibrations: list[CtScale] = []
        if "pixel_spacing_mm" not in table.columns or images.dtype == np.uint8:
            self._scale = arrays.picture_scale(images)
        else:
            self._calibrations = read_each(table.rows, CtScale.of)
            intercepts = np.array([each.intercept for each in self._calibrations])
            overview = images.overview
            check_has_air(overview.low + intercepts)
            check_not_raw(overview.sample + intercepts[:: overview.step, None, None, None])
        self.columns = CALIBRATION if self._calibrations else ()

    def gives_volume(self, number: int) -> bool:
        """Return False: an array's images are all of one kind, so there is no volume to look ahead for."""
        return False

    def load(self, number: int, kind: str | None) -> CaseImage:
        """Return the image of a row, counted from 0. Call it for each row in turn, since the file is read in order."""
        if (image := next(self._images, None)) is None:
            raise MedsslError("the image file could not be read this far")
        if self._calibrations:
            return CaseImage(self._calibrations[number].crop(image))
        return CaseImage(arrays.picture_crop(image, self._scale))

    def close(self) -> None:
        """Close the file."""
        self._images.close()


class FileLocator:
    """This locator finds a row's image by its `path` from `base`, by its `series_uid` among `scans`, or by both.

    Attributes:
        white: The value that stands for white in 16-bit pictures. If None, it is set by the brightest in the table.
        columns: Those of the table that it reads.
        points: Each row's point, if it has one.
    """

    def __init__(
        self,
        table: Table,
        files: Files,
        base: Entry,
        scans: Callable[[set[str]], ScanHolder],
        white: int | None,
    ) -> None:
        self._table = table
        self._files = files
        self._base = base
        self.white = white
        points = PointColumns.of(table)
        self.points = read_each(table.rows, points.read)
        self._paths = [row.cells.get("path", "") for row in table.rows]
        self._uids = [row.optional("series_uid") for row in table.rows]
        self._is_picture = [is_picture(Entry(path)) for path in self._paths]
        self._pictures = self._read_pictures(self._is_picture)
        self._calibrations = [
            CtScale.of(row) if picture and row.optional("pixel_spacing_mm") else None
            for row, picture in zip(table.rows, self._is_picture, strict=True)
        ]
        of_scale = CALIBRATION if any(self._calibrations) else ()
        self.columns = ("path", "series_uid", RECONSTRUCTION, *points.axes, *points.said_in, *of_scale)
        wanted = {uid for path, uid in zip(self._paths, self._uids, strict=True) if uid and (table.listed or not path)}
        self._scans = scans(wanted) if wanted else None
        # The rows of one scan usually follow one another. A failure is remembered too.
        self._last: tuple[object, tuple[WholeImage, Scan] | MedsslError] | None = None

    def load(self, number: int, kind: str | None) -> CaseImage:
        """Return the image of a row, counted from 0. Call it for each row in turn, since pictures are read ahead."""
        path = self._paths[number]
        point = self.points[number]
        if self._is_picture[number]:
            if isinstance(values := next(self._pictures), MedsslError):
                raise values
            if point:
                raise MedsslError("a picture is imported whole, so it cannot have a point")
            return CaseImage(self._picture(values, self._calibrations[number], kind), file=path)
        image, scan = self.scan_of(number)
        if not point:
            return CaseImage(image.uncut(), image.provenance(), None, image.metadata_at(image.middle_mm))
        point_mm = self.point_mm(number)
        try:
            crop = image.crop(point_mm, SQUARE if kind == "CT slice" else CUBE)
        except OutsideScanError as error:
            if _holds(image, point_mm * LPS_TO_RAS.signs):
                raise OutsideScanError(f"{error}. With {LPS_TO_RAS.words}, it would lie inside") from error
            raise
        metadata = image.metadata_at(point_mm)
        return CaseImage(crop, image.provenance(point_mm), scan, metadata, open_whole=lambda: self.scan_of(number)[0])

    def scan_of(self, number: int) -> tuple[WholeImage, Scan]:
        """Open the scan of a row. It may be asked of any row, out of turn."""
        uid = self._uids[number]
        reconstruction = self._table.rows[number].optional(RECONSTRUCTION)
        return self._opened("" if uid and self._table.listed else self._paths[number], uid, reconstruction)

    def point_mm(self, number: int) -> NDArray:
        """Return the point of a row that has one, in LPS millimetres."""
        image, _ = self.scan_of(number)
        point = self.points[number]
        assert point
        if not (point.in_voxels or image.placed):
            raise MedsslError("the file does not say how it lies in the patient. Give its point in voxels")
        return image.point_at(point.values) if point.in_voxels else point.values

    def gives_volume(self, number: int) -> bool:
        """Tell whether a row gives a CT volume. It may be asked of any row, out of turn."""
        try:
            return not self._is_picture[number] and self.load(number, None).crop.is_volume
        except MedsslError:
            return False

    def _opened(self, path: str, uid: str | None, reconstruction: str | None) -> tuple[WholeImage, Scan]:
        wanted = (path, uid, reconstruction)
        if not self._last or self._last[0] != wanted:
            self._last = None
            try:
                self._last = wanted, self._at_path(path, uid, reconstruction) if path else self._with_uid(str(uid))
            except MedsslError as error:
                self._last = wanted, error
        if isinstance(self._last[1], MedsslError):
            # Or the traceback would grow with each row.
            raise self._last[1].with_traceback(None)
        return self._last[1]

    def _at_path(self, path: str, uid: str | None, reconstruction: str | None) -> tuple[WholeImage, Scan]:
        entry = self._base / path
        if is_volume(entry):
            return read_volume(self._files, entry), Scan.at(entry)
        with closing(ImageIndex(self._files, entry, {uid} if uid else None)) as found:
            uid = uid or found.only_series(reconstruction)
            return found.series(uid), Scan.at(found.locations[uid], uid)

    def _with_uid(self, uid: str) -> tuple[WholeImage, Scan]:
        assert self._scans
        if not isinstance(self._scans, ImageIndex):
            return self._scans.series(uid), Scan(self._scans.url, uid)
        if uid not in self._scans.locations and (named := self._volumes.get(uid)):
            if len(named) > 1:
                raise MedsslError(f"{len(named)} files among the images are named for this series_uid")
            return read_volume(self._files, named[0]), Scan.at(named[0])
        return self._scans.series(uid), Scan.at(self._scans.locations[uid], uid)

    @cached_property
    def _volumes(self) -> dict[str, list[Entry]]:
        """LUNA16 names each scan's file for its series. Its lung masks have the same names, in a folder apart."""
        assert isinstance(self._scans, ImageIndex)
        found: dict[str, list[Entry]] = {}
        for entry in self._scans.volumes:
            if "seg-lungs-luna16" not in entry.shown.lower():
                found.setdefault(stem(entry.name), []).append(entry)
        return found

    def _picture(self, values: NDArray, calibration: CtScale | None, kind: str | None) -> Crop:
        if calibration and values.dtype != np.uint8:
            check_has_air(values + calibration.intercept)
            check_not_raw(values + calibration.intercept)
            return calibration.crop(values)
        if values.dtype == np.uint8 or values.dtype.kind == "f":
            return scaled_picture(values, 1, kind)
        self.white = self.white or self._brightest()
        return scaled_picture(values, self.white, kind)

    def _brightest(self) -> int:
        """Return one white for all, since scaling each picture by itself would erase the differences between them."""
        plain = (picture and not ct for picture, ct in zip(self._is_picture, self._calibrations, strict=True))
        decoded = (each for each in self._read_pictures(plain) if not isinstance(each, MedsslError))
        return white_for(max((int(each.max()) for each in decoded if each.dtype.kind != "f"), default=0))

    def _read_pictures(self, chosen: Iterable[bool]) -> Iterator[NDArray | MedsslError]:
        return read_pictures(self._files, (self._base / path for path in compress(self._paths, chosen)))


def _holds(image: WholeImage, point_mm: NDArray) -> bool:
    with suppress(MedsslError):
        image.crop(point_mm, SQUARE)
        return True
    return False


def is_address(place: Path | str | None) -> bool:
    """Tell whether a place is the URL of a PACS."""
    return isinstance(place, str) and place.lower().startswith(("http://", "https://"))


def open_scans(
    place: Entry | str, files: Files, resources: ExitStack, wanted: set[str] | None, on_file: Callable[[], None]
) -> ScanHolder:
    """Index a folder or connect to a PACS, which stays open until `resources` closes."""
    if isinstance(place, Entry):
        return resources.enter_context(closing(ImageIndex(files, place, wanted, on_file)))
    if files.confined:
        raise MedsslError("a PACS is imported from only with the `medssl import` command")
    from medssl.imaging.dicom.web import Pacs

    return resources.enter_context(closing(Pacs(place)))
