"""Reads that are written straight to the log, so that a test decides who reads which case by which route."""

import uuid
from dataclasses import replace

from medssl.store import log

_ANSWER_ACTIONS = {"practice": "practised", "repeat": "repeated"}


def log_read(project, reader, case, route, label, *, undone=False):
    """Log a showing and its answer, which is a skip if `label` is None, and then perhaps the answer's retraction."""
    shown = log.Event(operation=uuid.uuid4().hex, case=case, action="shown", reader=reader, route=route)
    outcome = {"action": _ANSWER_ACTIONS.get(route, "labelled"), "label": label}
    if not label:
        outcome = {"action": "skipped", "reason": "Not sure"}
    with project.database.writing() as connection:
        log.append(connection, [shown, replace(shown, operation=f"{shown.operation}-answer", **outcome)])
        if undone:
            answer = log.last_number(connection)
            log.append(connection, [replace(shown, operation=f"undo-{answer}", action="retracted", undoes=answer)])
