"""The order of the classes that labels are worked out under, now and in the past.

`medssl.toml` says what the order should be. The log reads it here, so that every process applies the same rule, even
one that opened the project before it changed.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from medssl.store.schema import scales

_NEWEST = scales.select().order_by(scales.c.id.desc()).limit(1)


@dataclass(frozen=True)
class Scale:
    """The classes from low to high, or none where they have no order.

    Attributes:
        id: It rises with each change.
        after_event: The log's last event when this scale came into force.
    """

    id: int
    classes: tuple[str, ...]
    after_event: int


# Every project begins so, and those of earlier formats knew nothing else.
FIRST = Scale(0, (), 0)


def in_force(connection: sa.Connection) -> Scale:
    """Return the scale that today's labels are worked out under."""
    return _as_scale(connection.execute(_NEWEST).first())


def get(connection: sa.Connection, number: int) -> Scale:
    """Return a scale by its id."""
    return _as_scale(connection.execute(scales.select().filter_by(id=number)).first())


def history(connection: sa.Connection) -> list[Scale]:
    """Return every scale that has been in force, oldest first."""
    return [FIRST, *map(_as_scale, connection.execute(scales.select().order_by(scales.c.id)))]


def add(connection: sa.Connection, classes: tuple[str, ...], *, after_event: int) -> None:
    """Put a scale in force. A project that has answers needs `relabelling.set_scale`, which updates its labels."""
    connection.execute(scales.insert().values(classes=list(classes), after_event=after_event))


def _as_scale(row: sa.Row | None) -> Scale:
    return Scale(row.id, tuple(row.classes), row.after_event) if row else FIRST
