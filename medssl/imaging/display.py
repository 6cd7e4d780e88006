"""Small pictures of crops: the thumbnails of lists, and the planes of an import's preview."""

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids

LUNG_WINDOW_HU = (-1350, 150)
THUMBNAIL_PX = 96
PREVIEW_PX = 144
# The distances from the point at which each of its four marks starts and ends.
MARK_PX = (7, 17)
# The axes (x, y, z) that run across, down and through the axial, coronal and sagittal planes.
PLANES = ((0, 1, 2), (0, 2, 1), (1, 2, 0))


def thumbnail(crop: Crop, side: int = THUMBNAIL_PX) -> NDArray:
    """Return the axial slice through the finding, at one scale for every case, as uint8 of shape (y, x, 3)."""
    axial = Crop(_plane(crop, 2)[None], crop.affine, crop.centre)
    return _to_rgb(network_grids([axial], 1, side)[0].transpose(1, 2, 0))


def preview_planes(crop: Crop, *, marked: bool) -> list[str]:
    """Return the planes through the crop's point, to scale and with the head upwards, as PNG files in base64."""
    files = []
    for across, down, through in PLANES if crop.is_volume else PLANES[:1]:
        picture = Image.fromarray(_to_rgb(_plane(crop, through)))
        size = np.array(picture.size)
        spacing_mm = crop.spacing_mm[[across, down]]
        scale = spacing_mm * PREVIEW_PX / (size * spacing_mm).max()
        picture = picture.resize(np.ceil(size * scale).astype(int).tolist(), Image.Resampling.BILINEAR)
        if marked:
            point = (crop.centre[[across, down]] + 0.5) * scale - 0.5
            for step in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                ends = point + np.outer(MARK_PX, step)
                ImageDraw.Draw(picture).line(ends.round().ravel().tolist(), "#f0e442", 2)
        files.append(_png_base64(picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if down == 2 else picture))
    return files


def png_url(pixels: NDArray) -> str:
    """Return a URL that holds the picture itself. Streamlit would serve an array from one that any reader can fetch."""
    return f"data:image/png;base64,{_png_base64(Image.fromarray(pixels))}"


def _plane(crop: Crop, axis: int) -> NDArray:
    return crop.voxels.take(round(crop.centre[axis]), axis=2 - axis, mode="clip")


def _to_rgb(values: NDArray) -> NDArray:
    """Return values of shape (y, x, channels) in three channels of uint8, with CT in the lung window."""
    shown = np.interp(values, LUNG_WINDOW_HU, (0, 255)) if values.dtype == np.int16 else values
    return np.broadcast_to(shown, (*values.shape[:2], 3)).astype(np.uint8)


def _png_base64(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
