"""NRRD and MetaImage, through SimpleITK, which turns their coordinates into DICOM's LPS."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import check_scan_size
from medssl.imaging.decoder_process import isolated
from medssl.imaging.files import Entry, Files
from medssl.imaging.scan import Volume

MAX_HEADER_BYTES = 2**20
DAMAGED = "the file is damaged, or is not the format that its name says"
NO_SPACING = "the file does not give its spacing in millimetres"
_ANATOMICAL = r"left-posterior-superior|right-anterior-superior|left-anterior-superior|LPS|RAS|LAS"


def read_itk_volume(files: Files, entry: Entry) -> Volume:
    """Read a volume, after checking its header for what ITK would assume and for any file that it would open."""
    with files.open(entry) as file:
        start = file.read(MAX_HEADER_BYTES).decode("utf-8", "replace")
    nrrd = entry.name.lower().endswith((".nrrd", ".nhdr"))
    placed, data_files = (_nrrd_header if nrrd else _metaimage_header)(start)
    folder = files.new_folder("volume") if entry.members else Path()
    for name in data_files:
        if re.search(r"[/\\:%]|^LIST|^\.*$", name):
            raise MedsslError("the header's data file must be one file in the header's own folder")
        try:
            files.unpacked(entry.parent / name, folder, name)
        except MedsslError as error:
            raise MedsslError(f"the header's data file cannot be used: {error}") from error
    path = files.unpacked(entry, folder, f"header{Path(entry.name).suffix.lower()}")
    stored, affine = isolated(_read, str(path.absolute()), "NrrdImageIO" if nrrd else "MetaImageIO")
    return Volume(stored, affine, placed=placed)


def _nrrd_header(start: str) -> tuple[bool, list[str]]:
    """Return whether the volume lies in a patient's coordinates, and its data files."""
    header, *rest = re.split(r"\n\r?\n", start, maxsplit=1)
    if not header.startswith("NRRD") or (not rest and len(start) > MAX_HEADER_BYTES / 4):
        raise MedsslError(DAMAGED)

    def field(name: str) -> list[str]:
        return [each.strip() for each in re.findall(rf"(?:^|[\r\n]){name}: ([^\r\n]*)", header, re.IGNORECASE)]

    units = re.findall(r'"(.*?)"', " ".join(field("(?:space ?)?units")))
    steps = " ".join(field("space ?directions") + field("spacings"))
    if not steps or "nan" in steps.lower() or set(units) - {"mm", "millimeter", "millimeters", ""}:
        raise MedsslError(NO_SPACING)
    anatomical = any(re.fullmatch(_ANATOMICAL, space, re.IGNORECASE) for space in field("space"))
    return anatomical and bool(field("space ?directions")), field("data ?file")


def _metaimage_header(start: str) -> tuple[bool, list[str]]:
    # The data file is a header's last field.
    if not (last := re.search(r"^\s*ElementDataFile\s*=[ \t]*([^\r\n]*)", start, re.MULTILINE)):
        raise MedsslError(DAMAGED)
    if "ElementDataFile" in (header := start[: last.start()]):
        raise MedsslError(DAMAGED)
    fields = {name: value.strip() for name, value in re.findall(r"^\s*(\w+)\s*=(.*)", header, re.MULTILINE)}
    if not fields.keys() & {"ElementSpacing", "ElementSize"} or fields.get("DistanceUnits", "mm") not in ("mm", "?"):
        raise MedsslError(NO_SPACING)
    # ITK goes by the matrix alone. With none it assumes RAI, MetaImage's name for LPS.
    has_matrix = fields.keys() & {"TransformMatrix", "Orientation", "Rotation"}
    if not has_matrix and fields.get("AnatomicalOrientation", "RAI") not in ("RAI", "???"):
        raise MedsslError("the file gives its orientation only as letters. Save it with a TransformMatrix")
    placed = bool(has_matrix or fields.keys() & {"Offset", "Origin", "Position"})
    return placed, [] if (name := last[1].strip()) in ("LOCAL", "Local", "local") else [name]


def _read(path: str, reader_name: str) -> tuple[NDArray, NDArray]:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO(reader_name)
    reader.SetFileName(path)
    reader.ReadImageInformation()
    if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
        raise MedsslError("the file is not a single 3D volume")
    check_scan_size(reader.GetSize(), sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent())
    affine = np.eye(4)
    affine[:3] = np.column_stack([np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing(), reader.GetOrigin()])
    return sitk.GetArrayFromImage(reader.Execute()), affine
