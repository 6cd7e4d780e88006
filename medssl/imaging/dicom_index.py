"""Finds the CT slices under a folder or in a zip, reading only their headers."""

import io
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pydicom
from numpy.typing import NDArray

from medssl.errors import MedsslError

MAX_FILES = 1_000_000
MAX_FILE_BYTES = 2**30
MAX_SLICE_PIXELS = 4096**2
_TAGS = [
    *("SeriesInstanceUID", "SOPInstanceUID", "PatientID", "Modality", "NumberOfFrames", "Rows", "Columns"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness"),
]

Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Slice:
    """One image's place in the patient.

    Attributes:
        axes: Unit vectors along a row and down a column, shape (2, 3).
        spacing_mm, size: Along a row, then down a column.
        home: The folder or zip that it is in.
    """

    uid: str
    patient_id: str
    position_mm: NDArray
    axes: NDArray
    spacing_mm: NDArray
    size: NDArray
    thickness_mm: float
    open: Opener
    home: Path

    def hounsfield(self) -> NDArray:
        """Decode the pixels, with this slice's own slope and intercept."""
        try:
            with _quiet(), self.open() as file:
                dataset = pydicom.dcmread(io.BytesIO(file.read()))
                return np.asarray(pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset), np.float32)
        # Decoders raise whatever they like at damaged data.
        except Exception as error:
            raise MedsslError("a slice is damaged, or compressed in a way that cannot be decoded") from error


@dataclass(frozen=True)
class Index:
    """Slices by series UID, and for a series with images that cannot be used, why not."""

    series: dict[str, list[Slice]]
    refused: dict[str, str]

    def slices(self, series_uid: str) -> list[Slice]:
        if series_uid not in self.series:
            raise MedsslError(self.refused.get(series_uid, "no DICOM file under --images has this series_uid"))
        return self.series[series_uid]


@contextmanager
def index_scans(source: Path, wanted: set[str] | None) -> Iterator[Index]:
    """Index the series in `wanted`. Their slices can be decoded until the block ends."""
    if source.is_dir():
        paths = [path for path in sorted(source.rglob("*")) if path.is_file()]
        yield _index([(path.stat().st_size, partial(_open_file, path), path.parent) for path in paths], wanted)
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            yield _index([(each.file_size, partial(archive.open, each), source) for each in archive.infolist()], wanted)
    else:
        raise MedsslError("With a series_uid column, --images must be a folder or a zip of DICOM files.")


def _index(files: list[tuple[int, Opener, Path]], wanted: set[str] | None) -> Index:
    if len(files) > MAX_FILES or any(size > MAX_FILE_BYTES for size, *_ in files):
        raise MedsslError(f"--images may hold {MAX_FILES:,} files of up to {MAX_FILE_BYTES >> 30} GB each.")
    series: dict[str, dict[str, Slice]] = defaultdict(dict)
    refused = {}
    with _quiet():
        for _, opener, home in files:
            try:
                with opener() as file:
                    header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=_TAGS)
                uid = str(header.SeriesInstanceUID)
            # Scans come with reports, viewers and other clutter. A lost slice shows later, as a gap.
            except Exception:
                continue
            if wanted is None or uid in wanted:
                try:
                    found = _slice(header, opener, home)
                    series[uid][found.uid] = found
                except MedsslError as error:
                    refused[uid] = str(error)
    return Index({uid: list(slices.values()) for uid, slices in series.items()}, refused)


def _slice(header: pydicom.Dataset, opener: Opener, home: Path) -> Slice:
    if header.get("Modality") != "CT":
        raise MedsslError("the series is not CT")
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise MedsslError("the series is multi-frame DICOM. Export it with one file for each slice")
    try:
        found = Slice(
            uid=str(header.SOPInstanceUID),
            patient_id=str(header.get("PatientID") or ""),
            position_mm=np.array(header.ImagePositionPatient, float).reshape(3),
            axes=np.array(header.ImageOrientationPatient, float).reshape(2, 3),
            # DICOM gives the distance between rows first.
            spacing_mm=np.array(header.PixelSpacing, float).reshape(2)[::-1],
            size=np.array([header.Columns, header.Rows], int),
            thickness_mm=float(header.get("SliceThickness") or 0),
            open=opener,
            home=home,
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise MedsslError("the series does not give its slices' position, orientation and spacing") from error
    if not np.allclose(found.axes @ found.axes.T, np.eye(2), atol=1e-2):
        raise MedsslError("the rows and columns of the series are not at right angles")
    if found.size.prod() > MAX_SLICE_PIXELS:
        raise MedsslError(f"a slice has over {MAX_SLICE_PIXELS:,} pixels")
    return found


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _quiet() -> warnings.catch_warnings:
    """pydicom's warnings quote the values of tags, which may identify a patient."""
    return warnings.catch_warnings(action="ignore")
