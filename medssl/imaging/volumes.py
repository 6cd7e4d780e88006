"""Cases from NIfTI files. SimpleITK turns their RAS coordinates into DICOM's LPS."""

import gzip
import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import CUBE, Crop, box_around, check_has_air, check_is_crop, check_spacing, to_hounsfield

SUFFIXES = (".nii", ".nii.gz")
MAX_SCAN_VOXELS = 2**30

# ITK's warnings quote the file's path, which may hold a patient's name.
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def read_volume(path: Path, point_mm: NDArray | None, extent_mm: Sequence[float] = CUBE) -> Crop:
    """The crop around `point_mm`, or with no point the whole file, with the finding in its middle."""
    if not path.is_file():
        raise MedsslError("the file does not exist")
    if not path.name.lower().endswith(SUFFIXES):
        raise MedsslError(f"the file is not NIfTI ({' or '.join(SUFFIXES)})")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        size, spacing = np.array(reader.GetSize()), np.array(reader.GetSpacing())
        if len(size) != 3 or reader.GetNumberOfComponents() != 1:
            raise MedsslError("the file is not a single 3D volume")
        if size.prod(dtype=float) > MAX_SCAN_VOXELS:
            raise MedsslError(f"the volume has over {MAX_SCAN_VOXELS:,} voxels")
        check_spacing(spacing)
        _check_whole(path, reader)
        affine = np.eye(4)
        affine[:3] = np.column_stack([np.reshape(reader.GetDirection(), (3, 3)) * spacing, reader.GetOrigin()])
        if point_mm is None:
            check_is_crop(size, spacing)
            centre, (start, stop) = (size - 1) / 2, (0 * size, size)
        else:
            centre = np.linalg.solve(affine, [*point_mm, 1])[:3]
            start, stop = box_around(centre, size, affine, extent_mm)
        reader.SetExtractIndex(start.tolist())
        reader.SetExtractSize((stop - start).tolist())
        values = sitk.GetArrayFromImage(reader.Execute())
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise MedsslError("the file is damaged, or its axes are not at right angles") from error
    if point_mm is None or values.dtype.kind == "u":
        check_has_air(values)
    affine[:, 3] = affine @ [*start, 1]
    return Crop(to_hounsfield(values)[..., None], affine, centre - start).upright()


def _check_whole(path: Path, reader: sitk.ImageFileReader) -> None:
    """ITK reads a file that was cut short without a word, and makes up the rest."""
    needed = (
        float(reader.GetMetaData("vox_offset")) + math.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) / 8
    )
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < needed:
            raise EOFError
