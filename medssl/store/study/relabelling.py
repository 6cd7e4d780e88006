"""Changing the order of the classes, which changes the rule from answers to labels."""

import sqlalchemy as sa

from medssl.store import log, queue
from medssl.store.accounts import audit_log
from medssl.store.accounts.actors import Actor
from medssl.store.study import scales
from medssl.wording import counted


def set_scale(connection: sa.Connection, actor: Actor, classes: tuple[str, ...]) -> int:
    """Work out every label again under a scale, and return how many changed. No answer is touched.

    If the scale is already in force, nothing is written.

    Args:
        classes: From low to high, or none if they have no order. That is `ProjectSettings.scale`.
    """
    if scales.in_force(connection).classes == classes:
        return 0
    before = queue.labels(connection)
    scales.add(connection, classes, after_event=log.last_number(connection))
    log.update_queue(connection, log.consensus_of_cases(connection))
    n_changed = sum(label != before.get(case) for case, label in queue.labels(connection).items())
    rule = f"the median of {' < '.join(classes)}" if classes else "the commonest answer"
    audit_log.record(connection, actor, "changed the rule for labels", f"{rule}: {counted(n_changed, 'label')} changed")
    return n_changed
