"""From a slice's bytes to Hounsfield units."""

import io
from collections.abc import Sequence
from typing import IO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid

from medssl.errors import MedsslError
from medssl.imaging.crop import AIR_HU
from medssl.imaging.decoder_process import DAMAGED, isolated
from medssl.imaging.dicom.header import PixelLayout, Slice

_PIXEL_DATA = b"\xe0\x7f\x10\x00"
_BEFORE_PIXELS: dict[str, int] = {uid.ImplicitVRLittleEndian: 8, uid.ExplicitVRLittleEndian: 12}


def find_plain_pixels(header: Dataset, file: IO[bytes]) -> int | None:
    """Return where the length of uncompressed pixel data is written, in a file that `read_header` has just read."""
    if not (count := _BEFORE_PIXELS.get(str(header.file_meta.get("TransferSyntaxUID")))):
        return None
    return file.tell() - 4 if file.read(count).startswith(_PIXEL_DATA) else None


def stored_values(file: IO[bytes], slices: Sequence[Slice]) -> list[NDArray]:
    """Return the values of some frames of one file, given in rising order.

    Plain pixels are read in place, and the rest are decoded in another process.
    """
    first = slices[0]
    columns, rows = first.layout.size
    bits = first.layout.bits_allocated
    if first.pixels_at is None:
        frames = isolated(_decode, file.read(), [each.frame for each in slices])
        if any(frame.shape != (rows, columns) for frame in frames):
            raise MedsslError(DAMAGED)
        return frames
    frame_bytes = rows * columns * bits // 8
    unused = bits - first.layout.bits_stored
    file.seek(first.pixels_at)
    _check_length(int.from_bytes(file.read(4), "little"), frame_bytes * first.layout.n_frames)
    frames = []
    for each in slices:
        file.seek(first.pixels_at + 4 + each.frame * frame_bytes)
        if len(content := file.read(frame_bytes)) < frame_bytes or unused < 0:
            raise MedsslError("the file is damaged: it was cut short")
        values = np.frombuffer(content, f"<{'i' if first.layout.signed else 'u'}{bits // 8}").reshape(rows, columns)
        # The bits above those stored can hold anything, such as an overlay.
        frames.append(values << unused >> unused if unused else values)
    # Reaching the end of a zip's member checks it against its checksum.
    file.read(4096)
    return frames


def hounsfield(stored: NDArray, layout: PixelLayout, window: tuple[slice, ...] = ()) -> NDArray:
    """Return a window of a slice in HU, by that slice's own slope and intercept, with padding as air.

    MONOCHROME1 tells a viewer how to show values and does not change them.
    """
    intercept = layout.intercept or 0.0
    values = np.maximum(stored[window] * layout.slope + intercept, AIR_HU).astype(np.float32)
    if layout.padding and max(each * layout.slope + intercept for each in layout.padding) > AIR_HU:
        from scipy import ndimage

        # Some scanners pad with a value that tissue has too. Padding is the part that reaches the image's edge.
        padded = (stored >= layout.padding[0]) & (stored <= layout.padding[1])
        outside = ndimage.binary_propagation(np.zeros_like(padded), mask=padded, border_value=1)
        values[outside[window]] = AIR_HU
    return values


def _decode(content: bytes, frames: Sequence[int]) -> list[NDArray]:
    image = pydicom.dcmread(io.BytesIO(content), force=True)
    if "TransferSyntaxUID" not in image.file_meta:
        implicit, little = image.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    if "PixelData" not in image:
        raise MedsslError("the file is damaged: it has no pixels")
    if not image.file_meta.TransferSyntaxUID.is_compressed:
        _check_length(len(image.PixelData), pydicom.pixels.utils.get_expected_length(image))
    return [pydicom.pixels.pixel_array(image, index=frame) for frame in frames]


def _check_length(found: int, expected: int) -> None:
    """With the wrong width in its header, an image would come out sheared."""
    if found != expected:
        raise MedsslError("the file is damaged: its pixels do not match its rows and columns")
