"""PNG, JPEG and TIFF."""

import io
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from medssl.errors import MedsslError, parsing
from medssl.imaging.crop import MAX_CROP_VOXELS, Crop
from medssl.imaging.decoder_process import isolated
from medssl.imaging.files import Entry, Files

MAX_PICTURE_BYTES = 256 * 2**20
BATCH_FILES = 256
BATCH_BYTES = 4 * 2**20
# Detectors fill 10 to 16 bits of a 16-bit file, which does not say how many.
WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
TOO_LARGE = f"the picture has over {MAX_CROP_VOXELS:,} values, or its file over {MAX_PICTURE_BYTES >> 20} MB"

# On its way: the file's bytes, its values, or why it has none.
Picture = bytes | NDArray | MedsslError


def read_pictures(files: Files, entries: Iterable[Entry]) -> Iterator[NDArray | MedsslError]:
    """Yield each file's values, turned as a viewer shows them and with shape (1, y, x, channels), or else its error.

    They are decoded apart and one batch ahead, which puts a second core to work.
    """
    with ThreadPoolExecutor(1) as thread:
        ahead: Future[Sequence[Picture]] = thread.submit(list)
        for batch in _batches(files, entries):
            current = ahead
            ahead = thread.submit(_decode_apart, batch)
            yield from map(_finished, current.result())
        yield from map(_finished, ahead.result())


def white_for(highest: int) -> int:
    """Return the value that stands for white among 16-bit pictures that reach `highest`.

    >>> white_for(3000), white_for(40_000)
    (4095, 65535)
    """
    return next((white for white in WHITES if highest <= white), WHITES[-1])


def scaled_picture(values: NDArray, white: float, kind: str | None) -> Crop:
    """Return a picture from 0 to 255, in grey or colour as `kind` is wherever that loses nothing."""
    if values.dtype != np.uint8:
        if not (values.min() >= 0 and values.max() <= white):
            raise MedsslError(
                f"its values run from {values.min():g} to {values.max():g}, but pictures here run from 0 to {white:g}. "
                "For CT, give pixel_spacing_mm in a table"
            )
        values = np.rint(values * (255 / white)).astype(np.uint8)
    if kind == "colour picture" and values.shape[3] == 1:
        values = values.repeat(3, axis=3)
    elif kind == "grey picture" and values.shape[3] == 3 and (values == values[..., :1]).all():
        values = values[..., :1]
    return Crop.plain(values)


def _batches(files: Files, entries: Iterable[Entry]) -> Iterator[list[Picture]]:
    batch: list[Picture] = []
    size = 0
    for entry in entries:
        try:
            with files.open(entry) as file:
                # Asking for the limit at once would set that much memory aside for every file.
                content = file.read(2**16)
                content += file.read(MAX_PICTURE_BYTES) if len(content) == 2**16 else b""
            batch.append(content if len(content) <= MAX_PICTURE_BYTES else MedsslError(TOO_LARGE))
            size += len(content)
        except MedsslError as error:
            batch.append(error)
        if len(batch) == BATCH_FILES or size > BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    yield batch


def _decode_apart(batch: list[Picture]) -> list[Picture]:
    try:
        return isolated(_decode_some, batch) if batch else batch
    except MedsslError:
        return batch


def _decode_some(batch: list[Picture]) -> list[Picture]:
    """Small files can hold large pictures, so it stops once the batch has grown large."""
    size = 0
    for number, content in enumerate(batch):
        if isinstance(content, bytes) and size < 8 * BATCH_BYTES:
            with suppress(MedsslError):
                batch[number] = values = decode_picture(content)
                size += values.nbytes
    return batch


def _finished(picture: Picture) -> NDArray | MedsslError:
    """What its batch did not decode is tried alone, so that a crash costs only the file that caused it."""
    try:
        return isolated(decode_picture, picture) if isinstance(picture, bytes) else picture
    except MedsslError as error:
        return error


def decode_picture(content: bytes) -> NDArray:
    """Return one file's values as `read_pictures` does, but in this process, which a decoder's crash would end."""
    with parsing("the file is damaged, or is not a PNG, JPEG or TIFF picture"):
        try:
            with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "TIFF")) as image:
                values = np.asarray(_flattened(image))
        except Image.DecompressionBombError as error:
            raise MedsslError(TOO_LARGE) from error
    return values.reshape(1, *values.shape[:2], -1)


def _flattened(image: Image.Image) -> Image.Image:
    deep = image.mode.startswith(("I", "F"))
    grey = image.mode in ("1", "L", "LA")
    if image.width * image.height * (1 if deep or grey else 3) > MAX_CROP_VOXELS:
        raise MedsslError(TOO_LARGE)
    # A phone's JPEG has a second frame, which is its preview.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise MedsslError("the file holds several pictures. Save a volume as NIfTI, which has its spacing")
    if deep and image.format == "TIFF" and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0:
        raise MedsslError("the 16-bit TIFF is stored as a negative. Save it with black as 0")
    image.load()
    # Looking for an orientation takes as long as decoding a small picture, and most PNGs have no metadata.
    if image.info or image.format != "PNG":
        ImageOps.exif_transpose(image, in_place=True)
    if deep or (image.mode in ("L", "RGB") and not image.has_transparency_data):
        return image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("L" if grey else "RGB")
