"""Work that the app leaves to the worker, because it needs torch or a decoder that can abort its process.

An errand is a module of this package with a function `answer(project, *arguments) -> Reply`.
"""

import logging
import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from importlib import import_module
from traceback import format_tb

from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.jobs import queue
from medssl.store.folder.arrays import read_arrays, write_arrays
from medssl.store.project import Project

WAIT_S = 30
REPLIES = "replies"

logger = logging.getLogger(__name__)
# Errands of different kinds run side by side, so that a slow preview never holds up a reader's slice.
_one_at_a_time: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Reply:
    arrays: dict[str, NDArray] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)


def ask(project: Project, errand: str, *arguments: int | str, wait_s: float | None = None) -> Reply:
    """Wait for a short errand. The queue's records are kept, so `arguments` must be numbers or random names."""
    request, deadline = uuid.uuid4().hex, time.monotonic() + (wait_s or WAIT_S)
    queue.enqueue_errand(project, queue.ASK, f"{queue.ASK}-{request}", request, errand, *arguments)
    path = project.folder / (name := _reply_file(request))
    while not path.exists():
        if time.monotonic() > deadline:
            raise MedsslError("The worker did not answer in time. Try again.")
        time.sleep(0.02)
    reply = Reply(*read_arrays(project.folder, name))
    path.unlink()
    if "error" in reply.notes:
        raise MedsslError(reply.notes["error"])
    return reply


def start(project: Project, errand: str, key: object, *arguments: int | str) -> None:
    """Queue a long errand once for each `key`. It records its own outcome, and runs again if its worker dies."""
    queue.enqueue_errand(project, queue.START, f"{queue.START}-{errand}-{key}", errand, *arguments)


def run(project: Project, errand: str, *arguments: int | str) -> Reply:
    """Do an errand in this process."""
    reply: Reply = import_module(f"medssl.worker.tasks.{errand}").answer(project, *arguments)
    return reply


def reply_to(project: Project, request: str, errand: str, *arguments: int | str) -> None:
    """The worker's half of `ask`."""
    try:
        with _one_at_a_time[errand]:
            reply = run(project, errand, *arguments)
    except MedsslError as error:
        reply = Reply(notes={"error": str(error)})
    except OSError as error:
        reply = Reply(notes={"error": f"A file could not be read or written: {error.strerror}."})
    except Exception as error:
        # Its text could name a patient's file, so only its type and its place are logged.
        logger.error("%s in the errand %s:\n%s", type(error).__name__, errand, "".join(format_tb(error.__traceback__)))
        reply = Reply(notes={"error": f"The worker failed unexpectedly ({type(error).__name__})."})
    write_arrays(project.folder, _reply_file(request), reply.arrays, reply.notes)


def _reply_file(request: str) -> str:
    return f"{REPLIES}/{request}.safetensors"
