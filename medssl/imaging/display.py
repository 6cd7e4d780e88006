"""The pictures of an import's preview."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

from medssl.imaging.crop import Crop

SIDE_PX, MARKER_GAP_PX, MARKER_PX = 144, 7, 10
LUNG_WINDOW_HU = (-1350, 150)
# The axes (x, y, z) that run across, down and through the axial, coronal and sagittal planes.
PLANES = ((0, 1, 2), (0, 2, 1), (1, 2, 0))


def pictures(crop: Crop, *, marked: bool) -> list[str]:
    """The planes through the crop's point, to scale and with the head upwards, as PNG files in base64."""
    files = []
    for across, down, through in PLANES if crop.is_volume else PLANES[:1]:
        values = crop.voxels.take(round(crop.centre[through]), axis=2 - through, mode="clip")
        if crop.hounsfield:
            values = np.interp(values, LUNG_WINDOW_HU, (0, 255)).astype(np.uint8)
        size, spacing = np.array(values.shape[1::-1]), crop.spacing_mm[[across, down]]
        scale = spacing * SIDE_PX / (size * spacing).max()
        picture = Image.fromarray(np.broadcast_to(values, (*values.shape[:2], 3)).copy())
        picture = picture.resize(np.ceil(size * scale).astype(int).tolist(), Image.Resampling.BILINEAR)
        if marked:
            point = (crop.centre[[across, down]] + 0.5) * scale - 0.5
            for step in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                ends = point + np.outer([MARKER_GAP_PX, MARKER_GAP_PX + MARKER_PX], step)
                ImageDraw.Draw(picture).line(ends.round().ravel().tolist(), "#f0e442", 2)
        file = io.BytesIO()
        (picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if down == 2 else picture).save(file, "PNG")
        files.append(base64.b64encode(file.getvalue()).decode())
    return files
