"""Secrets that let their holder in. Only digests are kept, so a copy of the database signs nobody in."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal, get_args

import sqlalchemy as sa

from medssl.store.accounts.actors import Actor
from medssl.store.database.transactions import now
from medssl.store.schema import tokens, users

Kind = Literal["invitation", "printed link", "sign-in"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_VALID = (tokens.c.kind == sa.bindparam("kind")) & (tokens.c.expires > sa.bindparam("now"))
_HOLDERS = (
    sa.select(tokens.c.digest, users.c.name, users.c.role)
    .join(users)
    .where(_VALID, users.c.enabled, tokens.c.digest.in_(sa.bindparam("digests", expanding=True)))
)


def issue(connection: sa.Connection, kind: Kind, name: str, life: timedelta) -> str:
    """Return a new token for an account, and clear away the expired ones."""
    connection.execute(tokens.delete().where(tokens.c.expires <= now()))
    token = secrets.token_urlsafe()
    connection.execute(tokens.insert().values(digest=_digest(token), kind=kind, holder=name, expires=now() + life))
    return token


def holders(connection: sa.Connection, kind: Kind, given: Iterable[str]) -> dict[str, Actor]:
    """Return whose each token is, leaving out those that are unknown, expired or of a disabled account."""
    by_digest = {_digest(token): token for token in given}
    found = connection.execute(_HOLDERS, {"kind": kind, "now": now(), "digests": list(by_digest)})
    return {by_digest[row.digest]: Actor(row.name, row.role) for row in found}


def holder(connection: sa.Connection, kind: Kind, token: str) -> Actor | None:
    """Return whose a token is, if it is valid."""
    return holders(connection, kind, [token]).get(token)


def count(connection: sa.Connection, kind: Kind) -> Counter[str]:
    """Count each account's unexpired tokens of one kind."""
    return Counter(connection.scalars(sa.select(tokens.c.holder).where(_VALID), {"kind": kind, "now": now()}))


def revoke(connection: sa.Connection, token: str) -> None:
    """Revoke one token."""
    connection.execute(tokens.delete().where(tokens.c.digest == _digest(token)))


def revoke_held(connection: sa.Connection, name: str, kinds: Iterable[Kind] = KINDS) -> None:
    """Revoke an account's tokens of these kinds."""
    connection.execute(tokens.delete().where(tokens.c.holder == name, tokens.c.kind.in_(kinds)))


def revoke_kind(connection: sa.Connection, kind: Kind) -> None:
    """Revoke everyone's tokens of one kind."""
    connection.execute(tokens.delete().where(tokens.c.kind == kind))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
