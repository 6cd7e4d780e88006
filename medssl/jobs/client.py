"""Hands a task to a worker, because it needs torch or a decoder that can abort its process.

`medssl.worker.tasks` has the table of tasks. DBOS keeps its record of each, so arguments are numbers or random names.
"""

import time
import uuid
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.jobs import queue
from medssl.store.folder.arrays import read_arrays
from medssl.store.project import Project

# Queues and backups store these names.
TaskName = Literal["copy_scan", "explain", "scan_slices", "search_upload", "cut_marks", "import_job", "score_later"]

WAIT_S = 30
REPLIES = "replies"


@dataclass(frozen=True)
class Reply:
    """What a called task returns.

    It comes back as a file and not as the DBOS result, since it may hold a patient's images: those must stay out of
    the queue's database, where a withdrawal could not erase them.
    """

    arrays: dict[str, NDArray] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)


def call(project: Project, task: TaskName, *arguments: int | str, wait_s: float = WAIT_S) -> Reply:
    """Run a short task on a worker, and return its reply or raise its error."""
    request = uuid.uuid4().hex
    deadline = time.monotonic() + wait_s
    queue.enqueue_task(project, queue.CALL, f"{queue.CALL}-{request}", request, task, *arguments)
    path = project.folder / reply_file(request)
    while not path.exists():
        if time.monotonic() > deadline:
            raise MedsslError("The worker did not answer in time. Try again.")
        time.sleep(0.02)
    reply = Reply(*read_arrays(project.folder, reply_file(request)))
    path.unlink()
    if "error" in reply.notes:
        raise MedsslError(reply.notes["error"])
    return reply


def submit(project: Project, task: TaskName, key: object, *arguments: int | str) -> None:
    """Queue a long task once for each `key`. It records its own outcome, and runs again if its worker dies."""
    queue.enqueue_task(project, queue.SUBMIT, f"{queue.SUBMIT}-{task}-{key}", task, *arguments)


def reply_file(request: str) -> str:
    """Return where in the project's folder the reply to a call is written."""
    return f"{REPLIES}/{request}.safetensors"
