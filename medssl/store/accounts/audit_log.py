"""The record of sign-ins, exports and changes of settings."""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import sqlalchemy as sa

from medssl.store.accounts.actors import Actor
from medssl.store.database.records import as_records
from medssl.store.database.transactions import DiskError, now
from medssl.store.schema import activity

if TYPE_CHECKING:
    # Opening a project can itself add an entry.
    from medssl.store.project import Project


@dataclass(frozen=True)
class Activity:
    """One entry of the audit log. `actor` is a name."""

    id: int
    at: datetime
    actor: str
    action: str
    detail: str


def record(connection: sa.Connection, actor: Actor, action: str, detail: str = "") -> None:
    """Add an entry, whose `detail` must hold no case id, patient or path."""
    connection.execute(activity.insert().values(at=now(), actor=actor.name, action=action, detail=detail))


def record_if_possible(project: "Project", action: str, detail: str = "") -> None:
    """Record a backup or an export. A full disk is just when one is wanted, so then the process's log takes it."""
    try:
        with project.database.writing() as connection:
            record(connection, project.actor, action, detail)
    except DiskError:
        message = "The project's disk takes no writes, so its activity log lacks this: %s %s %s"
        logging.getLogger(__name__).warning(message, project.actor.name, action, detail)


def record_export(project: "Project", what: str) -> None:
    """Record that data left the project."""
    record_if_possible(project, "exported", what)


def newest(connection: sa.Connection, limit: int) -> list[Activity]:
    """Return the last entries, newest first."""
    return as_records(Activity, connection.execute(activity.select().order_by(activity.c.id.desc()).limit(limit)))
