"""The app's half of fetching a whole slice. The worker decodes it, since a decoder can abort its process."""

import json
import time
import uuid
from pathlib import Path

from safetensors import safe_open

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store.project import Project
from medssl.workflows import jobs
from medssl.workflows.crops import crop_from

WAIT_S = 20


def slice_file(project: Project, request: str) -> Path:
    """Where the worker leaves its reply. Images do not go through the queue, whose records are kept."""
    return project.folder / "slices" / f"{request}.safetensors"


def whole_slice(project: Project, case: int, index: int) -> Crop:
    """The axial slice of the source scan that passes through slice `index` of the case's crop."""
    request, deadline = uuid.uuid4().hex, time.monotonic() + WAIT_S
    jobs.enqueue(project, jobs.CUT_SLICE, request, request, case, index)
    path = slice_file(project, request)
    while not path.exists():
        if time.monotonic() > deadline:
            raise MedsslError("The worker did not return the slice in time. Try again.")
        time.sleep(0.02)
    with safe_open(path, "numpy") as file:
        notes = file.metadata()
        crop = None if "error" in notes else crop_from(file.get_tensor("voxels"), json.loads(notes["geometry"]))
    path.unlink()
    if not crop:
        raise MedsslError(f"The whole scan cannot be shown: {notes['error']}.")
    return crop
