"""From a table of cases to their crops. Import, prediction and the benchmark all read through here."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging import arrays
from medssl.imaging.crop import Crop, check_has_air
from medssl.workflows.tables import Row, Table

POINT = ("x_mm", "y_mm", "z_mm")


@dataclass(frozen=True)
class Scan:
    """A NIfTI file, or a DICOM series in a folder or zip."""

    path: str
    series_uid: str | None = None

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> "Scan":
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Found:
    """A row's image, the patient that its file names, and the whole scan that it was cut from, if any."""

    crop: Crop
    patient_id: str | None = None
    scan: Scan | None = None


@dataclass(frozen=True)
class LeftOut:
    """`line` is the table's, and None where there is no table. `path` may hold a name: it is for the importer alone."""

    line: int | None
    cause: str
    path: str | None = None


# Each way of locating images first checks the whole table, and then gives one of these for row i.
Loader = Callable[[int], Found]


@dataclass
class Source:
    """The usable cases of a table. One bad image fails only its own case, which goes into `left_out`.

    Attributes:
        kind: Of image that every case must be. If None, the first case decides.
    """

    table: Table
    table_folder: Path
    images: Path | None
    kind: str | None
    left_out: list[LeftOut] = field(default_factory=list)

    def __post_init__(self) -> None:
        lines: dict[str, int] = {}
        for row in self.table.rows:
            if (first := lines.setdefault(row.text("case_id"), row.line)) != row.line:
                raise row.error(f"its case_id is on line {first} too")
        if self.images and not self.images.exists():
            raise MedsslError(f"--images names '{self.images.name}', which does not exist.")

    def __iter__(self) -> Iterator[tuple[Row, Found]]:
        with self._loader() as load:
            for number, row in enumerate(self.table.rows):
                try:
                    found = load(number)
                    self.kind = self.kind or found.crop.kind
                    if found.crop.kind != self.kind:
                        raise MedsslError(f"it is a {found.crop.kind}, but each case here must be a {self.kind}")
                except MedsslError as error:
                    self.leave_out(row, str(error))
                else:
                    yield row, found

    def leave_out(self, row: Row, cause: str) -> None:
        self.left_out.append(LeftOut(row.line, cause, row.cells.get("path")))

    @contextmanager
    def _loader(self) -> Iterator[Loader]:
        if self.images and self.images.suffix.lower() in arrays.SUFFIXES:
            yield _from_stack(self.table, self.images)
        elif "path" in self.table.columns:
            yield _from_files(self.table, self.images or self.table_folder)
        elif "series_uid" in self.table.columns and self.images:
            with _from_scans(self.table, self.images) as load:
                yield load
        else:
            raise MedsslError(
                "The table does not say where its images are. Give it a path column; or pass an .npz with "
                "--images; or give it series_uid, x_mm, y_mm and z_mm and pass the DICOM scans with --images."
            )


def _from_stack(table: Table, path: Path) -> Loader:
    images = arrays.image_stack(arrays.load_arrays(path))
    if len(images) != len(table.rows):
        raise MedsslError(
            f"The table has {len(table.rows):,} rows but the file has {len(images):,} images. Row i must be image i."
        )
    if "pixel_spacing_mm" not in table.columns or images.dtype == np.uint8:
        scale = arrays.picture_scale(images)
        return lambda i: Found(arrays.picture_crop(images[i], scale))
    check_has_air(images)
    pixel_mm = [row.number("pixel_spacing_mm") for row in table.rows]
    between_mm, thickness_mm = (
        [row.number(column) if row.optional(column) else None for row in table.rows]
        for column in ("slice_spacing_mm", "slice_thickness_mm")
    )

    def load(i: int) -> Found:
        crop = arrays.ct_crop(images[i], pixel_mm[i], between_mm[i] or thickness_mm[i])
        return Found(replace(crop, thickness_mm=thickness_mm[i]))

    return load


def _from_files(table: Table, folder: Path) -> Loader:
    # The decoders are slow to import, and most imports need only one of them.
    from medssl.imaging.volumes import read_volume

    if not folder.is_dir():
        raise MedsslError("With a path column, --images must be the folder that the paths start from.")
    # A table written on Windows has backslashes; a forward slash works everywhere.
    paths = [folder / row.text("path").replace("\\", "/") for row in table.rows]
    points = [_point(table, row) if any(map(row.optional, POINT)) else None for row in table.rows]
    scans = [None if point is None else Scan(str(path.absolute())) for path, point in zip(paths, points, strict=True)]
    return lambda i: Found(read_volume(paths[i], points[i]), scan=scans[i])


@contextmanager
def _from_scans(table: Table, scans: Path) -> Iterator[Loader]:
    from medssl.imaging.dicom_crop import cut_crop
    from medssl.imaging.dicom_index import index_scans

    uids, points = [row.text("series_uid") for row in table.rows], [_point(table, row) for row in table.rows]
    with index_scans(scans, set(uids)) as index:

        def load(i: int) -> Found:
            slices = index.slices(uids[i])
            home = os.path.commonpath([each.home.absolute() for each in slices])
            return Found(cut_crop(slices, points[i]), slices[0].patient_id or uids[i], Scan(home, uids[i]))

        yield load


def _point(table: Table, row: Row) -> NDArray:
    table.require(*POINT)
    return np.array([row.number(axis) for axis in POINT])
