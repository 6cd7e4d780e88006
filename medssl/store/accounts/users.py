"""The accounts."""

import unicodedata
from collections.abc import Iterable

import sqlalchemy as sa

from medssl.store.accounts.actors import Role
from medssl.store.schema.accounts import users
from medssl.store.schema.reading import events


def everyone(connection: sa.Connection) -> dict[str, sa.Row]:
    return {user.name: user for user in connection.execute(users.select())}


def find(connection: sa.Connection, name: str) -> sa.Row | None:
    """The account of this name, however it is capitalised."""
    known = everyone(connection)
    return known.get(closest(name, known) or "")


def by_sso_identity(connection: sa.Connection, identity: str) -> sa.Row | None:
    return connection.execute(users.select().where(users.c.sso_identity == identity)).first()


def add(connection: sa.Connection, name: str, role: Role) -> None:
    connection.execute(users.insert().values(name=name, role=role, enabled=True))


def change(connection: sa.Connection, name: str, **values: object) -> None:
    connection.execute(users.update().where(users.c.name == name).values(**values))


def names_in_log(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(events.c.reader).distinct()))


def closest(name: str, names: Iterable[str]) -> str | None:
    """`name` itself if it is among `names`, or else one that people would take for it.

    >>> closest("ANN  Lee ", ["bob", "Ann Lee"]), closest("ann", ["Ann", "ann"]), closest("eve", ["bob"])
    ('Ann Lee', 'ann', None)
    """
    alike = sorted(other for other in names if folded(other) == folded(name))
    return name if name in alike else next(iter(alike), None)


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
