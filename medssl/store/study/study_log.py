"""Every version of a study's settings, the admins' unsaved drafts, and what the answers so far rest on."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from medssl.store import log, outcomes
from medssl.store.database.records import as_records
from medssl.store.database.transactions import now
from medssl.store.schema import events, practice_cases, runs, study_drafts, study_versions


@dataclass(frozen=True)
class Version:
    """The study's settings, whole, from one change until the next.

    Attributes:
        actor: The name of whoever made the change.
        after_event: The reading log's last event before it.
    """

    id: int
    at: datetime
    actor: str
    after_event: int
    settings: dict[str, Any]


@dataclass(frozen=True)
class InUse:
    """What a change of the settings must leave as it is. Undone answers count too, since the log keeps them.

    Attributes:
        classes: Those that were given as an answer, or are a practice case's reference or a case's outcome.
        answers: The values given to each question of the form, by its name.
    """

    classes: set[str]
    answers: dict[str, set[str | float]]
    has_runs: bool


def add(connection: sa.Connection, actor: str, settings: dict[str, Any]) -> None:
    """Record the settings that are in force from now on."""
    values = {"at": now(), "actor": actor, "after_event": log.last_number(connection), "settings": settings}
    connection.execute(study_versions.insert().values(values))


def versions(connection: sa.Connection, limit: int | None = None) -> list[Version]:
    """Return the last versions, newest first."""
    query = study_versions.select().order_by(study_versions.c.id.desc()).limit(limit)
    return as_records(Version, connection.execute(query))


def in_use(connection: sa.Connection) -> InUse:
    """Return what has been answered so far. It reads the whole log."""
    labels = sa.union(sa.select(events.c.label), sa.select(practice_cases.c.reference))
    # PostgreSQL cannot compare JSON, but can compare its text.
    forms = sa.select(sa.cast(events.c.form, sa.Text)).where(events.c.form.is_not(None)).distinct()
    answers = defaultdict(set)
    for form in connection.scalars(forms):
        for name, value in (json.loads(form) or {}).items():
            answers[name].add(value)
    has_runs = connection.scalar(sa.select(runs.c.id).limit(1)) is not None
    classes = {*filter(None, connection.scalars(labels)), *outcomes.counts(connection)}
    return InUse(classes, dict(answers), has_runs)


def draft(connection: sa.Connection, admin: str) -> str | None:
    """Return the draft that an admin last kept."""
    return connection.scalar(sa.select(study_drafts.c.draft).filter_by(admin=admin))


def keep_draft(connection: sa.Connection, admin: str, text: str) -> None:
    """Replace an admin's draft."""
    connection.execute(study_drafts.delete().filter_by(admin=admin))
    connection.execute(study_drafts.insert().values(admin=admin, draft=text))
