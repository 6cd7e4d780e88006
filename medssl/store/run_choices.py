"""Which run is published, and how often to retrain. Zero means the default: the newest, and never."""

from typing import Literal

import sqlalchemy as sa

from medssl.store.schema.rounds import run_choices

Name = Literal["published_run", "retrain_every"]


def get(connection: sa.Connection, name: Name) -> int:
    return connection.scalar(sa.select(run_choices.c.value).where(run_choices.c.name == name)) or 0


def put(connection: sa.Connection, name: Name, value: int) -> None:
    connection.execute(run_choices.delete().where(run_choices.c.name == name))
    connection.execute(run_choices.insert().values(name=name, value=value))
