"""NIfTI, through nibabel's header.

ITK is not used for it: without a word, it takes the spacing from pixdim where the sform has another, picks one of two
transforms that disagree, and makes up the rest of a file that was cut short.
"""

import gzip
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.imaging.crop import check_scan_size, spacing_of
from medssl.imaging.scan import Volume

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
# By the low three bits of xyzt_units. No unit means millimetres.
MM_PER_UNIT = {1: 1000.0, 3: 0.001}
MAX_HEADER_BYTES = 2**26
DAMAGED = "the file is damaged, or is not NIfTI"


def read_nifti(file: IO[bytes]) -> Volume:
    """Read a NIfTI-1 or NIfTI-2 volume, whether or not it is compressed."""
    with _opened(file) as (header, stream):
        shape = header.get_data_shape()
        if len(shape) < 3 or math.prod(shape[3:]) != 1 or header.get_data_dtype().kind not in "iuf":
            raise MedsslError("the file is not a single 3D volume")
        stored = _stored(header, stream).reshape(shape[2::-1])
        affine = _affine(header, shape[:3])
        slope, intercept = header.get_slope_inter()
    placed = bool(header["sform_code"] > 0 or header["qform_code"] > 0)
    return Volume(stored, affine, placed=placed, slope=slope or 1.0, intercept=intercept or 0.0)


def read_nifti_picture(file: IO[bytes]) -> NDArray:
    """Read an 8-bit picture or volume as medssl exports it, with any colour as a vector, to (z, y, x, channels)."""
    with _opened(file) as (header, stream):
        shape = header.get_data_shape()
        if math.prod(shape[3:]) not in (1, 3) or header.get_data_dtype().kind not in "iuf":
            raise MedsslError("the file is not a single grey or colour picture")
        slope, intercept = header.get_slope_inter()
        values = _stored(header, stream) * (slope or 1.0) + (intercept or 0.0)
        if not np.isin(values, range(256)).all():
            raise MedsslError("a picture must have whole values from 0 to 255")
        width, height, depth = (*shape, 1, 1)[:3]
        return np.moveaxis(values.astype(np.uint8).reshape(-1, depth, height, width), 0, -1)


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[tuple[nibabel.Nifti1Header, IO[bytes] | gzip.GzipFile]]:
    """Yield the header and the unpacked file. A fault that either shows within the block becomes a `MedsslError`."""
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if packed else file
    try:
        yield _header(stream.read(nibabel.Nifti2Header.sizeof_hdr)), stream
    except MedsslError:
        raise
    except (HeaderDataError, KeyError, ValueError, OverflowError, EOFError, gzip.BadGzipFile) as error:
        raise MedsslError(DAMAGED) from error


def _stored(header: nibabel.Nifti1Header, stream: IO[bytes] | gzip.GzipFile) -> NDArray:
    """Return the values as the file holds them, with its axes in reverse order."""
    shape = header.get_data_shape()
    dtype = header.get_data_dtype()
    check_scan_size(shape, dtype.itemsize)
    if (offset := header.get_data_offset()) > MAX_HEADER_BYTES:
        raise MedsslError(DAMAGED)
    stream.seek(max(offset, header.single_vox_offset))
    stored = np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape[::-1])
    # Reaching the end checks the checksum.
    stream.read(1)
    return stored


def _header(start: bytes) -> nibabel.Nifti1Header:
    for version in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if len(start) >= version.sizeof_hdr:
            # Unchecked, because nibabel's checks put 1 mm in place of a missing spacing.
            header = version(start[: version.sizeof_hdr], check=False)
            if header["magic"] == version.single_magic:
                return header
    raise MedsslError(DAMAGED)


def _affine(header: nibabel.Nifti1Header, size: tuple[int, ...]) -> NDArray:
    """Return the affine to LPS mm. Tools differ over which transform wins, so neither is trusted if they disagree."""
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    forms = [header.get_sform()] if header["sform_code"] > 0 else []
    forms += [header.get_qform()] if header["qform_code"] > 0 else []
    affine = RAS_TO_LPS @ forms[0] if forms else np.diag([*header["pixdim"][1:4], 1.0])
    corners = np.array(list(itertools.product(*((0, n - 1) for n in size), [1]))).T
    half_voxel = spacing_of(affine).min() / 2
    if len(forms) == 2 and not np.abs((forms[0] - forms[1]) @ corners).max() < half_voxel:
        raise MedsslError(
            "the file's qform and sform disagree on where it lies in the patient. Set the wrong one's code to 0"
        )
    affine[:3] *= MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    return np.asarray(affine)
