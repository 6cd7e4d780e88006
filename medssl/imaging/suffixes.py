"""How the names of image files end. The web process may import this, since it needs no decoder."""

import re

NIFTI = (".nii.gz", ".nii")
VOLUMES = (*NIFTI, ".nrrd", ".nhdr", ".mha", ".mhd")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, (*VOLUMES, *PICTURES, '.dcm', '.zip')))})$", re.IGNORECASE)


def stem(name: str) -> str:
    """Return a name without an image's suffix. Any other dot is part of the name, as in a UID.

    >>> stem("a/b.NII.gz"), stem("1.2.840")
    ('a/b', '1.2.840')
    """
    return _SUFFIX.sub("", name)
