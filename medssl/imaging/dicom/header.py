"""What a DICOM header says about where its pixels lie and what they mean. Nothing else is read from it."""

import logging
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from medssl.errors import MedsslError, parsing
from medssl.imaging.crop import MAX_SCAN_VOXELS
from medssl.imaging.files import Entry

MAX_SLICE_PIXELS = 4096**2
MAX_INFLATED_BYTES = 256 * 2**20
DAMAGED = "the DICOM header is damaged"
BURNT_IN = "it is flagged as having burnt-in text, which may identify the patient, so it is held back"
# These say how a scan was made and nothing about whom.
METADATA = {"manufacturer": "Manufacturer", "scanner_model": "ManufacturerModelName", "kernel": "ConvolutionKernel"}
_POSITION = Tag("ImagePositionPatient")
_ACQUISITION = Tag("AcquisitionNumber")
_SHARED = Tag("SharedFunctionalGroupsSequence")
_PER_FRAME = Tag("PerFrameFunctionalGroupsSequence")
_LAYOUT_TAGS = [
    Tag(keyword)
    for keyword in (
        *("SeriesInstanceUID", "StudyInstanceUID", "PatientID"),
        *("Modality", "ImageType", "FrameType", "BurnedInAnnotation"),
        *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation"),
        *("ImageOrientationPatient", "PixelSpacing", "SliceThickness", "PixelPaddingValue", "PixelPaddingRangeLimit"),
        *("RescaleSlope", "RescaleIntercept", "RescaleType", *METADATA.values()),
    )
]
_TAGS = [*_LAYOUT_TAGS, _POSITION, _ACQUISITION, _SHARED, _PER_FRAME]
# Where an enhanced multi-frame file keeps, for all frames or for each, what other files have at the top.
_MACROS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"),
    *("PixelValueTransformationSequence", "CTImageFrameTypeSequence", "CTReconstructionSequence"),
)
_NEEDED_IN_JSON = {f"{tag:08X}" for tag in (*_TAGS, *map(Tag, _MACROS), Tag("SOPInstanceUID"))}

# pydicom's messages quote the values of tags, which may identify a patient.
logging.getLogger("pydicom").setLevel(logging.CRITICAL)


def quiet() -> warnings.catch_warnings:
    """Return a context without warnings, since pydicom's quote the values of tags."""
    return warnings.catch_warnings(action="ignore")


@dataclass(frozen=True, eq=False)
class PixelLayout:
    """A layout holds what most slices of a series have in common.

    Attributes:
        series_uid, study_uid, patient_id: Empty where the header gives none.
        axes: Unit vectors along a row and then down a column.
        spacing_mm, size: Along a row, then down a column.
        intercept: None where the header gives none.
        padding: The lowest and highest stored value that stand for "outside the field".
    """

    series_uid: str
    study_uid: str
    patient_id: str
    axes: tuple[float, ...]
    spacing_mm: tuple[float, ...]
    size: tuple[int, int]
    n_frames: int
    thickness_mm: float
    slope: float
    intercept: float | None
    padding: tuple[int, int] | None
    bits_allocated: int
    bits_stored: int
    signed: bool
    burnt_in: bool
    metadata: dict[str, str]


class Slice(NamedTuple):
    """A slice is one frame of a file. `pixels_at` is where its pixel data start, if they are plain little-endian."""

    layout: PixelLayout
    position_mm: tuple[float, ...]
    acquisition: str
    entry: Entry
    frame: int
    pixels_at: int | None


class Unusable(NamedTuple):
    """This says why a file cannot be cut from, and of which series it is if that is known."""

    series_uid: str
    cause: str


def read_header(file: IO[bytes], *, every_tag: bool = False) -> Dataset | None:
    """Return a file's header, or None if it is not DICOM. The file is left at its pixel data."""
    start = file.read(1024)
    # Old archives leave out the preamble, and begin with the first tag.
    if start[128:132] != b"DICM" and not (start[:2] in (b"\x02\x00", b"\x08\x00", b"\x00\x08") and len(start) > 8):
        return None
    with parsing(DAMAGED):
        if pydicom.uid.DeflatedExplicitVRLittleEndian.encode() in start:
            _check_inflated_size(file, start)
        file.seek(0)
        return pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=None if every_tag else _TAGS)


def header_from_json(elements: dict[str, Any]) -> Dataset:
    """Read a header as DICOMweb sends it. A malformed tag is dropped, unless the crop depends on it."""
    header = Dataset()
    for tag, element in elements.items():
        try:
            if element["vr"] == "SQ":
                header.add_new(tag, "SQ", [header_from_json(item) for item in element.get("Value", ())])
            else:
                header.update(Dataset.from_json({tag: element}))
        # The parser raises whatever it likes, and its text quotes the tag's value.
        except Exception:
            if tag.upper() in _NEEDED_IN_JSON:
                raise MedsslError(DAMAGED) from None
    return header


class HeaderParser:
    """The parser turns tags into values once for headers that are alike, since that takes longer than reading them."""

    def __init__(self) -> None:
        self._layouts: dict[tuple, PixelLayout | Unusable] = {}

    def slices(self, header: Dataset, entry: Entry, pixels_at: int | None = None) -> list[Slice] | Unusable:
        """Return a slice for each usable frame, or why there is none."""
        try:
            frames = _frames(header)
            found = [self._slice(each, entry, number, pixels_at) for number, each in enumerate(frames)]
        except Exception:
            return Unusable("", DAMAGED)
        usable = [each for each in found if isinstance(each, Slice)]
        if not usable:
            return next(each for each in found if isinstance(each, Unusable))
        if usable[0].layout.n_frames != len(frames):
            return Unusable(usable[0].layout.series_uid, "the file has several frames, but not a position for each")
        return usable

    def _slice(self, header: Dataset, entry: Entry, frame: int, pixels_at: int | None) -> Slice | Unusable:
        values = {int(each.tag): each.value for each in header.values()}
        key = tuple(_hashable(values.get(int(tag))) for tag in _LAYOUT_TAGS)
        if key not in self._layouts:
            if len(self._layouts) > 1000:
                self._layouts.clear()
            try:
                self._layouts[key] = _layout(header)
            except MedsslError as error:
                self._layouts[key] = Unusable(str(header.get("SeriesInstanceUID") or ""), str(error))
        if isinstance(layout := self._layouts[key], Unusable):
            return layout
        try:
            position = _numbers(values.get(int(_POSITION)), 3)
        except MedsslError as error:
            return Unusable(layout.series_uid, str(error))
        return Slice(layout, position, str(values.get(int(_ACQUISITION))), entry, frame, pixels_at)


def _frames(header: Dataset) -> list[Dataset]:
    """Return each frame's header as a file of that one frame would have it."""
    if _PER_FRAME not in header or not header[_PER_FRAME].value:
        return [header]
    frames = []
    shared = header.get("SharedFunctionalGroupsSequence") or []
    for own in header[_PER_FRAME].value:
        flat = Dataset(dict(header.items()))
        for group in (*shared, own):
            for item in (item for macro in _MACROS for item in group.get(macro) or []):
                flat.update(dict(item.items()))
        frames.append(flat)
    return frames


def _layout(header: Dataset) -> PixelLayout:
    burnt_in = _text(header.get("BurnedInAnnotation")).upper() == "YES"
    _check_is_ct(header, burnt_in)
    axes = np.reshape(_numbers(header.get("ImageOrientationPatient"), 6), (2, 3))
    if not np.allclose(axes @ axes.T, np.eye(2), atol=1e-2):
        raise MedsslError("the rows and columns of the series are not at right angles")
    size = (int(header.Columns), int(header.Rows))
    n_frames = int(header.get("NumberOfFrames") or 1)
    if size[0] * size[1] > MAX_SLICE_PIXELS or size[0] * size[1] * n_frames > MAX_SCAN_VOXELS:
        raise MedsslError(f"a slice has over {MAX_SLICE_PIXELS:,} pixels, or a file over {MAX_SCAN_VOXELS:,}")
    slope, intercept = (_optional(header, keyword) for keyword in ("RescaleSlope", "RescaleIntercept"))
    if slope == 0:
        raise MedsslError("the rescale slope is 0, so the values cannot be turned into Hounsfield units")
    signed = header.get("PixelRepresentation") == 1
    # Scanners write the padding with the wrong sign, such as 63536 for -2000.
    padding = [
        int(np.array(value).astype(np.int16 if signed else np.uint16))
        for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")
        if isinstance(value := header.get(keyword), int)
    ]
    return PixelLayout(
        series_uid=str(header.get("SeriesInstanceUID") or ""),
        study_uid=str(header.get("StudyInstanceUID") or ""),
        patient_id=_text(header.get("PatientID")),
        axes=tuple((axes / np.linalg.norm(axes, axis=1, keepdims=True)).flat),
        # DICOM gives the distance between rows first.
        spacing_mm=_numbers(header.get("PixelSpacing"), 2)[::-1],
        size=size,
        n_frames=n_frames,
        thickness_mm=_optional(header, "SliceThickness") or 0.0,
        slope=slope or 1.0,
        intercept=intercept,
        padding=(min(padding), max(padding)) if padding else None,
        bits_allocated=int(header.BitsAllocated),
        bits_stored=int(header.get("BitsStored") or header.BitsAllocated),
        signed=signed,
        burnt_in=burnt_in,
        metadata={name: text[:64] for name, tag in METADATA.items() if (text := _text(header.get(tag)))},
    )


def _check_is_ct(header: Dataset, burnt_in: bool) -> None:
    if not header.get("Rows") or not header.get("Columns"):
        raise MedsslError("the DICOM file holds no image")
    if (modality := _text(header.get("Modality"))) != "CT":
        named = f" but {modality}" if modality.isalpha() and len(modality) == 2 else ""
        raise MedsslError(BURNT_IN if burnt_in else f"the series is not CT{named}")
    if "LOCALIZER" in _text(header.get("FrameType") or header.get("ImageType")).upper():
        raise MedsslError("the series is a localiser")
    if header.get("SamplesPerPixel", 1) != 1 or header.get("BitsAllocated") not in (16, 32):
        raise MedsslError(BURNT_IN if burnt_in else "the series holds screen pictures, not Hounsfield units")
    # US is "unspecified". Dual-energy maps have others, such as MGML and Z_EFF.
    if not (_text(header.get("RescaleType")).upper() or "HU").startswith(("HU", "US", "HOUNSFIELD")):
        raise MedsslError("the series' rescale type is not Hounsfield units")


def _numbers(value: Any, count: int) -> tuple[float, ...]:
    """Return the numbers in a tag's value, or in its bytes where pydicom has not converted them."""
    try:
        parts = value.strip(b"\0 ").split(b"\\") if isinstance(value, bytes) else value
        numbers = tuple(map(float, parts))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != count or not all(abs(each) < 1e6 for each in numbers):
        raise MedsslError("the series does not give its slices' position, orientation and spacing")
    return numbers


def _optional(header: Dataset, keyword: str) -> float | None:
    if (value := header.get(keyword)) in (None, ""):
        return None
    if not isinstance(value, int | float) or not np.isfinite(value):
        raise MedsslError(f"the header's {keyword} is not a number")
    return float(value)


def _text(value: str | Sequence[str] | None) -> str:
    joined = " ".join(map(str, value)) if isinstance(value, MultiValue | list) else str(value or "")
    return "".join(filter(str.isprintable, joined)).strip()


def _hashable(value: object) -> object:
    return value if value is None or isinstance(value, bytes) else str(value)


def _check_inflated_size(file: IO[bytes], start: bytes) -> None:
    """pydicom inflates such a file whole, whatever that comes to."""
    file.seek(144 + int.from_bytes(start[140:144], "little"))
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    total = 0
    while chunk := file.read(2**14):
        if (total := total + len(inflater.decompress(chunk))) > MAX_INFLATED_BYTES:
            raise MedsslError(f"the file inflates to over {MAX_INFLATED_BYTES >> 20} MB")
