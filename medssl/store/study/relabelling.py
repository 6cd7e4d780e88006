"""Changing the order of the classes, which changes the rule from answers to labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from medssl.store import log, queue
from medssl.store.accounts import audit_log
from medssl.store.accounts.actors import Actor
from medssl.store.cases import ROWS_AT_A_TIME
from medssl.store.consensus import Summary, consensus_label
from medssl.store.study import scales
from medssl.wording import counted


@dataclass(frozen=True)
class Relabelling:
    """What a change of scale would do to the queue, as of the event `last_event`.

    Attributes:
        old_scale: The id of the scale that was in force.
        changes: The rows that would change, by their cases' numbers.
    """

    classes: tuple[str, ...]
    old_scale: int
    last_event: int
    changes: dict[int, Summary]


def prepare(connection: sa.Connection, classes: tuple[str, ...]) -> Relabelling:
    """Work out every label under a scale, and write nothing. It is the slow part, and needs no write lock."""
    in_force = scales.in_force(connection)
    # The order of the classes makes no difference to a case with one answer.
    stored = {} if in_force.classes == classes else queue.with_several_answers(connection)
    new = _summaries(connection, stored, classes)
    changes = {case: summary for case, summary in new.items() if summary != stored[case]}
    return Relabelling(classes, in_force.id, log.last_number(connection), changes)


def set_scale(
    connection: sa.Connection, actor: Actor, classes: tuple[str, ...], prepared: Relabelling | None = None
) -> int:
    """Work out every label again under a scale, and return how many changed. No answer is touched.

    If the scale is already in force, nothing is written.

    Args:
        classes: From low to high, or none if they have no order. That is `ProjectSettings.scale`.
        prepared: From before this transaction. Only the cases that have been answered since are then worked out.
    """
    in_force = scales.in_force(connection)
    if in_force.classes == classes:
        return 0
    if not prepared or (prepared.classes, prepared.old_scale) != (classes, in_force.id):
        prepared = prepare(connection, classes)
    overtaken = log.cases_decided(connection, after=prepared.last_event)
    changes = prepared.changes | _summaries(connection, overtaken, classes)
    before = queue.labels(connection, list(changes))
    scales.add(connection, classes, after_event=log.last_number(connection))
    log.update_queue(connection, changes)
    n_changed = sum(label != changes[case].label for case, label in before.items())
    rule = f"the median of {' < '.join(classes)}" if classes else "the commonest answer"
    audit_log.record(connection, actor, "changed the rule for labels", f"{rule}: {counted(n_changed, 'label')} changed")
    return n_changed


def _summaries(connection: sa.Connection, numbers: Collection[int], classes: Sequence[str]) -> dict[int, Summary]:
    ordered = sorted(numbers)
    return {
        case: consensus_label(acts, classes).summary
        for start in range(0, len(ordered), ROWS_AT_A_TIME)
        for case, acts in log.acts_on(connection, ordered[start : start + ROWS_AT_A_TIME]).items()
    }
