"""Finishes what a process that died left undone, and deletes what has expired."""

import time
from pathlib import Path

from medssl.store.project import Project
from medssl.workflows.admin import withdrawal
from medssl.workflows.importing import records, steps
from medssl.workflows.reading import marking

EVERY_S = 60
_due: dict[Path, float] = {}


def keep_house(project: Project) -> None:
    """Call it as often as you like: it acts once a minute."""
    if time.monotonic() < _due.get(project.folder, 0):
        return
    _due[project.folder] = time.monotonic() + EVERY_S
    records.tidy(project)
    steps.queue_unfinished(project)
    marking.queue_uncut(project)
    if withdrawal.is_interrupted(project):
        withdrawal.finish(project)
