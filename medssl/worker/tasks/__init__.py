"""The table of what a worker can be asked to do besides a run. Each task takes the project, then its arguments."""

from collections.abc import Callable
from functools import partial
from typing import Any

from medssl.jobs.client import Reply, TaskName
from medssl.store.project import Project
from medssl.worker.tasks import explain, import_job, scan_copy, slices
from medssl.workflows.admin import upload_search
from medssl.workflows.reading import cut_marks
from medssl.workflows.runs import predicting


def _search_upload(project: Project, upload: str, patient: str) -> Reply:
    return Reply(notes={"found": "yes"} if upload_search.holds_patient(project, upload, patient) else {})


TASKS: dict[TaskName, Callable[..., Any]] = {
    # For `client.call`. Each returns a Reply.
    "copy_scan": scan_copy.copy_scan,
    "explain": explain.explain_case,
    "scan_slices": slices.scan_slices,
    "search_upload": _search_upload,
    # For `client.submit`. Each records its own outcome.
    "cut_marks": cut_marks.cut_marks,
    "import_job": import_job.run_import,
    "score_later": predicting.score_new_cases,
}


def tasks_on(device: str) -> dict[TaskName, Callable[..., Any]]:
    """Return the tasks as a worker on this device does them."""
    return TASKS | {"score_later": partial(TASKS["score_later"], device=device)}
