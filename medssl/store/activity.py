"""The record of sign-ins, exports and changes of settings."""

import sqlalchemy as sa

from medssl.store.actors import Actor
from medssl.store.database import now
from medssl.store.schema.accounts import activity


def record(connection: sa.Connection, actor: Actor, action: str, detail: str = "") -> None:
    """`detail` must hold no case id, patient or path."""
    connection.execute(activity.insert().values(at=now(), actor=actor.name, action=action, detail=detail))


def newest(connection: sa.Connection, limit: int) -> list[sa.Row]:
    return list(connection.execute(activity.select().order_by(activity.c.id.desc()).limit(limit)))
