"""Where each reader has got to, so that finding their next case does not go through all that they have read.

A bookmark holds nothing that the log does not. Deleting one only makes its reader's next case slower to find.
"""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from medssl.store import log
from medssl.store.database.records import first_record
from medssl.store.reading import repeats
from medssl.store.reading.serving import CaseRequest
from medssl.store.schema import bookmarks, events, queue

_ME = sa.bindparam("reader", type_=sa.Text)
_GET = bookmarks.select().where(bookmarks.c.reader == _ME)
_UPDATE = bookmarks.update().where(bookmarks.c.reader == sa.bindparam("whose"))
_INSERT = bookmarks.insert()

_since = events.alias("since")
_undoing = events.alias("undoing")
# The upper bound keeps PostgreSQL from stepping through the events that an import has yet to commit.
_CHANGED = sa.select(_since.c.case).where(_since.c.id > sa.bindparam("after"), _since.c.id <= sa.bindparam("as_of"))
_UNDONE = _CHANGED.where(_since.c.action == "retracted")
# The `+ ""` keeps SQLite to these cases' few events. By the reader's index, it would go through all of theirs.
_BY_ME = events.c.reader + "" == _ME


def _count_reads(as_of: str, *conditions: sa.ColumnElement[bool]) -> sa.Select:
    """Count the reads as of the event that this parameter names. A revision is no further read, and a repeat is one."""
    reads = (
        sa.select(events.c.case, events.c.action == "repeated")
        .join_from(events, queue, queue.c.case == events.c.case)
        .where(
            log.IS_ANSWER | (events.c.action == "repeated"),
            events.c.id <= sa.bindparam(as_of),
            ~sa.exists().where(_undoing.c.undoes == events.c.id, _undoing.c.id <= sa.bindparam(as_of)),
            *conditions,
        )
    )
    return sa.select(sa.func.count()).select_from(reads.distinct().subquery())


_N_READS = _count_reads("as_of", events.c.reader == _ME)
_CHANGED_BY_ME = _BY_ME & events.c.case.in_(_CHANGED.where(_since.c.reader == _ME))
_NEWS = sa.select(
    _count_reads("after", _CHANGED_BY_ME).scalar_subquery(),
    _count_reads("as_of", _CHANGED_BY_ME).scalar_subquery(),
    sa.select(sa.func.min(queue.c.place + 0)).where(queue.c.case.in_(_UNDONE)).scalar_subquery(),
    sa.select(sa.func.min(events.c.id + 0)).where(events.c.case.in_(_UNDONE), _BY_ME).scalar_subquery(),
)


@dataclass(frozen=True)
class Bookmark:
    """One reader's position, as of the event `last_event`.

    Attributes:
        terms: All that it depends on besides the log. When any of that changes, it starts again from the beginning.
        place: No case before this place in the queue wants a read from them.
        repeat_cutoff: The lowest draw among the cases that are repeated.
        repeats_after: None of their answers up to this event waits for its repeat.
        n_reads: The cases that they have answered, and their repeats.
    """

    reader: str
    terms: str
    last_event: int
    place: float
    repeat_cutoff: float
    repeats_after: int
    n_reads: int


def current(connection: sa.Connection, request: CaseRequest, *, n_cases: int) -> Bookmark:
    """Return the reader's bookmark, brought up to date with the log. `n_cases` is the size of the queue."""
    reader = request.reader
    settings = request.settings
    # A case that leaves the queue changes `n_cases`, and one that joins it deletes every bookmark.
    terms = repr((settings.readers_per_case, settings.double_read, settings.repeat_read, n_cases, request.skips_after))
    last_event = log.last_number(connection)
    saved = last_saved(connection, reader)
    if saved and saved.terms == terms:
        return _caught_up(connection, saved, last_event)
    return Bookmark(
        reader,
        terms,
        last_event,
        place=0.0,
        repeat_cutoff=repeats.cutoff(connection, settings.repeat_read),
        repeats_after=0,
        n_reads=connection.scalar(_N_READS, {"reader": reader, "as_of": last_event}) or 0,
    )


def last_saved(connection: sa.Connection, reader: str) -> Bookmark | None:
    """Return the reader's bookmark as it was when their last case was chosen, if they have one."""
    return first_record(Bookmark, connection.execute(_GET, {"reader": reader}))


def save(connection: sa.Connection, bookmark: Bookmark) -> None:
    """Keep a bookmark in place of its reader's last."""
    if not connection.execute(_UPDATE, vars(bookmark) | {"whose": bookmark.reader}).rowcount:
        connection.execute(_INSERT, vars(bookmark))


def _caught_up(connection: sa.Connection, saved: Bookmark, last_event: int) -> Bookmark:
    """Count the new reads, and go back to any case that an undo, by whomever, may have opened up again."""
    values = {"reader": saved.reader, "after": saved.last_event, "as_of": last_event}
    n_before, n_now, place, event = connection.execute(_NEWS, values).one()
    return replace(
        saved,
        last_event=last_event,
        place=saved.place if place is None else min(saved.place, place),
        repeats_after=saved.repeats_after if event is None else min(saved.repeats_after, event - 1),
        n_reads=saved.n_reads + n_now - n_before,
    )
