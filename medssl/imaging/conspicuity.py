"""A quick look at whether something lies at a point in the lung, for when the segmenter is not worth loading."""

import numpy as np

from medssl.imaging.crop import Crop

N_RAYS = 16
# A nodule is at most 30 mm across, and a point in it need not be in its middle.
RAY_MM = np.arange(1.0, 23.0)
LUNG_HU = -500
MIN_CONTRAST_HU = 200
# A point in a flat chest wall has lung on just under half of its sides.
MIN_SHARE_OF_RAYS = 0.5


def stands_out(crop: Crop) -> bool:
    """Tell whether the crop's centre is denser than lung that lies on most sides of it, in its own slice.

    Nearly every nodule passes, and so does a vessel. Clear lung, the air and the body wall do not.
    """
    angles = np.linspace(0, 2 * np.pi, N_RAYS, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles), np.zeros(N_RAYS)], axis=-1)
    indices = crop.centre + directions[:, None] * np.r_[0, RAY_MM][:, None] / crop.spacing_mm
    x, y, z = np.moveaxis(np.rint(indices).astype(int).clip(0, np.array(crop.voxels.shape[2::-1]) - 1), -1, 0)
    rays_hu = crop.voxels[z, y, x, 0].astype(float)
    centre_hu = rays_hu[:, :2].mean()
    # Two steps in a row, so that noise is not taken for darker lung.
    darkest_hu = np.maximum(rays_hu[:, 1:], rays_hu[:, :-1]).min(axis=1)
    return bool((darkest_hu < min(LUNG_HU, centre_hu - MIN_CONTRAST_HU)).mean() > MIN_SHARE_OF_RAYS)
