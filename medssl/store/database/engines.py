"""Where a project's database is, and how connections to it are set up."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from medssl.errors import MedsslError

BUSY_TIMEOUT_S = 30
CONNECT_TIMEOUT_S = 10
EXAMPLE = "postgresql://USER@HOST:5432/NAME"

_ON_CONNECTING = {
    "sqlite": ("PRAGMA journal_mode=WAL", "PRAGMA synchronous=FULL", "PRAGMA foreign_keys=ON"),
    "postgresql": (
        f"SET lock_timeout = '{BUSY_TIMEOUT_S}s'",
        # Compiling a query takes longer than any of ours runs, and is done again at every call.
        "SET jit = off",
        # A machine that vanishes while it holds the write lock loses it in 15 s.
        "SET tcp_keepalives_idle = 6; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3",
        # A confirmed label is on disk, whatever the server's default. Stricter settings stay.
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
    ),
}


def sqlite_url(path: Path) -> sa.URL:
    """Return the address of an SQLite file."""
    return sa.URL.create("sqlite", database=str(path))


def postgres_url(address: str) -> sa.URL:
    """Parse a PostgreSQL address. No error quotes it, since it may hold a password."""
    # With a second @, part of the password would be taken for the host, which errors do name.
    if address.count("@") > 1:
        raise MedsslError("The database's address has more than one @. In a name or a password, write it as %40.")
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if not url or url.drivername not in ("postgresql", "postgres", "postgresql+psycopg") or not url.database:
        raise MedsslError(f"The database's address must have the form {EXAMPLE}.")
    return url.set(drivername="postgresql+psycopg")


def holds_password(address: str) -> bool:
    """Return whether a database's address has a password in it."""
    url = postgres_url(address)
    return bool(url.password) or any(key.endswith("password") for key in url.query)


def with_password(address: str, password: str) -> str:
    """Return a database's address with this password in it."""
    return postgres_url(address).set(drivername="postgresql", password=password).render_as_string(hide_password=False)


def create_engine(url: sa.URL) -> sa.Engine:
    """Return an engine whose connections commit durably, and wait a while for a lock."""
    # Transactions are begun by hand, since sqlite3's own leave out reads and schema changes.
    options: dict[str, Any] = {"connect_args": {"timeout": BUSY_TIMEOUT_S, "isolation_level": None}}
    if url.get_backend_name() == "postgresql":
        patience = {"connect_timeout": CONNECT_TIMEOUT_S, "tcp_user_timeout": 1000 * BUSY_TIMEOUT_S}
        options = {"connect_args": {**patience, "client_encoding": "utf8"}, "pool_pre_ping": True}
    # Parameters would put case ids into the text of an error.
    engine = sa.create_engine(url, hide_parameters=True, poolclass=sa.QueuePool, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        for statement in _ON_CONNECTING[engine.name]:
            connection.execute(statement)
        connection.commit()

    return engine
