"""Leases: which cases are open in readers' tabs, so that the queue gives no case to more readers than it needs."""

from collections.abc import Callable
from datetime import timedelta

import sqlalchemy as sa

from medssl.store.database.transactions import now
from medssl.store.schema import leases

LEASE = timedelta(minutes=15)
# After a restart, a tab waits up to a minute between its attempts to reconnect.
TIME_TO_RECONNECT = timedelta(minutes=2)
# Stands for the tab of a lease that is older than the server.
_AWAITED_TAB = "awaited"

IN_FORCE = leases.c.until > sa.bindparam("now")
_MINE = leases.delete().where(leases.c.reader == sa.bindparam("reader"))
_RELEASE_TAB = _MINE.where(leases.c.tab == sa.bindparam("tab"))
_RELEASE_CASE = _MINE.where(leases.c.case == sa.bindparam("case"))
_INSERT = leases.insert()
_N_OF_OTHERS = sa.select(sa.func.count()).where(leases.c.reader != sa.bindparam("reader"), IN_FORCE)


def take(connection: sa.Connection, case: int, reader: str, tab: str) -> None:
    """Hold a case for the length of a `LEASE`. A lease that the reader has on it in another tab moves to this one."""
    connection.execute(_RELEASE_CASE, {"reader": reader, "case": case})
    connection.execute(_INSERT, {"case": case, "reader": reader, "tab": tab, "until": now() + LEASE})


def is_held_by_another(connection: sa.Connection, case: int, reader: str) -> bool:
    """Return whether a reader other than this one has a lease on the case."""
    held = sa.exists().where(leases.c.case == case, leases.c.reader != reader, IN_FORCE)
    return bool(connection.scalar(sa.select(held), {"now": now()}))


def count_of_others(connection: sa.Connection, reader: str) -> int:
    """Count the cases that other readers have open."""
    return connection.scalar(_N_OF_OTHERS, {"reader": reader, "now": now()}) or 0


def release(connection: sa.Connection, reader: str, tab: str) -> None:
    """Free the case that a reader's tab holds."""
    connection.execute(_RELEASE_TAB, {"reader": reader, "tab": tab})


def release_closed_tabs(connection: sa.Connection, reader: str, is_open: Callable[[str], bool]) -> None:
    """Free the cases of closed tabs for `reader`, or a reload would be a skip that the log never heard of."""
    for holder, tab in connection.execute(sa.select(leases.c.reader, leases.c.tab)).all():
        is_closed = holder == reader if tab == _AWAITED_TAB else not is_open(tab)
        if is_closed:
            release(connection, holder, tab)


def await_tabs(connection: sa.Connection) -> None:
    """Keep every leased case for its reader, for as long as their tab may take to find a server that has restarted."""
    connection.execute(leases.delete().where(~IN_FORCE), {"now": now()})
    connection.execute(leases.update().values(tab=_AWAITED_TAB, until=now() + TIME_TO_RECONNECT))
