"""The app's half of fetching a whole slice."""

import json

from medssl.imaging.crop import Crop
from medssl.jobs import client
from medssl.store.project import Project
from medssl.workflows.cases.crops import crop_from


def whole_slice(project: Project, case: int, index: int) -> Crop:
    """Return the axial slice of the source scan that passes through slice `index` of the case's crop."""
    reply = client.call(project, "whole_slice", case, index)
    return crop_from(reply.arrays["voxels"], json.loads(reply.notes["geometry"]))
