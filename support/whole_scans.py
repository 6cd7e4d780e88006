"""A case's whole scan as the viewer gets it, without a server or a worker."""

import numpy as np

from medssl.imaging.slice_codec import decompress_slice
from medssl.worker.tasks.scan_copy import copy_scan
from medssl.workflows.reading import whole_scans


def scrolled(project, number):
    """Return the scan's layout, and each slice's voxels or None. A scan that is known by its path is copied in."""
    copy_scan(project, number)
    layout = whole_scans.layout(project, number)
    slices = []
    for index, each in enumerate(layout.slices):
        (content,) = whole_scans.packed_slices(project, number, layout.copy, index, 1)
        slices.append(decompress_slice(content, each.size[0]) if content else None)
    return layout, slices


def whole_scan(project, number):
    """Return the voxels of a scan that lacks no slice, with shape (z, y, x)."""
    return np.array(scrolled(project, number)[1])


def scan_files(project):
    """Return everything in the project's folder of scans."""
    return sorted(project.folder.glob("scans/*"))
