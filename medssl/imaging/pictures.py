"""PNG, JPEG and TIFF."""

import io
import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from medssl.errors import MedsslError
from medssl.imaging.crop import MAX_CROP_VOXELS, Crop
from medssl.imaging.files import Entry, Files
from medssl.imaging.isolation import isolated

MAX_PICTURE_BYTES = 256 * 2**20
# Detectors fill 10 to 16 bits of a 16-bit file, which does not say how many.
WHITES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
TOO_LARGE = f"the picture has over {MAX_CROP_VOXELS:,} values, or its file over {MAX_PICTURE_BYTES >> 20} MB"


def read_picture(files: Files, entry: Entry) -> NDArray:
    """The file's own values, turned as a viewer shows them, with shape (1, y, x, channels)."""
    with files.open(entry) as file:
        content = file.read(2**16)
        content += file.read(MAX_PICTURE_BYTES) if len(content) == 2**16 else b""
    if len(content) > MAX_PICTURE_BYTES:
        raise MedsslError(TOO_LARGE)
    # libtiff writes to the terminal, and is the least robust of the three.
    return isolated(_decode, content) if content.startswith((b"II", b"MM")) else _decode(content)


def white_for(highest: int) -> int:
    """The value that stands for white among 16-bit pictures that reach `highest`.

    >>> white_for(3000), white_for(40_000)
    (4095, 65535)
    """
    return next((white for white in WHITES if highest <= white), WHITES[-1])


def scaled_picture(values: NDArray, white: float, kind: str | None) -> Crop:
    """From 0 to 255, and grey or colour as `kind` is wherever that loses nothing."""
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


def _decode(content: bytes) -> NDArray:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "TIFF")) as image,
        ):
            values = np.asarray(_flattened(image))
    except MedsslError:
        raise
    except Image.DecompressionBombError as error:
        raise MedsslError(TOO_LARGE) from error
    # Decoders raise whatever they like at damaged data.
    except Exception as error:
        raise MedsslError("the file is damaged, or is not a PNG, JPEG or TIFF picture") from error
    return values.reshape(1, *values.shape[:2], -1)


def _flattened(image: Image.Image) -> Image.Image:
    deep, grey = image.mode.startswith(("I", "F")), image.mode in ("1", "L", "LA")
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
