"""The accounts."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from medssl.store.accounts.actors import Actor, Role
from medssl.store.database.records import as_records, first_record
from medssl.store.schema import events, users


@dataclass(frozen=True)
class User:
    """An account. `sso_identity` is the single sign-on provider's issuer and subject."""

    name: str
    role: Role
    enabled: bool
    password_hash: str | None = field(repr=False)
    sso_identity: str | None
    last_sign_in: datetime | None

    @property
    def actor(self) -> Actor:
        """Return whom a project is open for once this account has signed in."""
        return Actor(self.name, self.role)


def everyone(connection: sa.Connection) -> dict[str, User]:
    """Return every account, by its name."""
    return {user.name: user for user in as_records(User, connection.execute(users.select()))}


def find(connection: sa.Connection, name: str) -> User | None:
    """Return the account of this name, however it is capitalised."""
    known = everyone(connection)
    return known.get(closest(name, known) or "")


def by_sso_identity(connection: sa.Connection, identity: str) -> User | None:
    """Return the account that a single sign-on belongs to."""
    return first_record(User, connection.execute(users.select().filter_by(sso_identity=identity)))


def add(connection: sa.Connection, name: str, role: Role) -> None:
    """Make an account that has no way to sign in yet."""
    connection.execute(users.insert().values(name=name, role=role, enabled=True))


def change(connection: sa.Connection, name: str, **values: object) -> None:
    """Set some of the fields of a `User`."""
    connection.execute(users.update().where(users.c.name == name).values(**values))


def names_in_log(connection: sa.Connection) -> set[str]:
    """Return the name of every reader in the reading log, with an account or not."""
    return set(connection.scalars(sa.select(events.c.reader).distinct()))


def closest(name: str, names: Iterable[str]) -> str | None:
    """Return `name` itself if it is among `names`, or else one that people would take for it.

    >>> closest("ANN  Lee ", ["bob", "Ann Lee"]), closest("ann", ["Ann", "ann"]), closest("eve", ["bob"])
    ('Ann Lee', 'ann', None)
    """
    alike = sorted(other for other in names if folded(other) == folded(name))
    return name if name in alike else next(iter(alike), None)


def folded(name: str) -> str:
    """Return a name without the differences of case, spacing and Unicode form that people overlook."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
