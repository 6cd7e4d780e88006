"""The order of a reader's queue: practice, audits and second reads, then the study's cases with repeats mixed in."""

from dataclasses import dataclass, replace

from medssl.store.database.transactions import Connection
from medssl.store.log import Route
from medssl.store.reading import bookmarks, practice, repeats, serving
from medssl.store.reading.bookmarks import Bookmark


@dataclass(frozen=True)
class Choice:
    """A case's number, and the route by which it comes to its reader."""

    case: int
    route: Route


def choose(connection: Connection, request: serving.CaseRequest, bookmark: Bookmark) -> Choice | None:
    """Return the reader's next case, if there is one, and save how far they have come."""
    repeat = None
    if request.settings.repeat_read:
        repeat = repeats.oldest_pending(
            connection,
            request.reader,
            cutoff=bookmark.repeat_cutoff,
            skips_after=request.skips_after,
            after=bookmark.repeats_after,
        )
    place = serving.first_place_to_read(connection, request, start=bookmark.place)
    repeats_after = repeat.first_answer - 1 if repeat else bookmark.last_event
    bookmarks.save(connection, replace(bookmark, place=place, repeats_after=repeats_after))

    if case := practice.next_for(connection, request.reader, request.skips_after):
        return Choice(case, "practice")
    if requested := serving.next_requested(connection, request):
        return Choice(*requested)
    if repeat and repeats.is_due(connection, request.reader, repeat):
        return Choice(repeat.case, "repeat")
    if case := serving.next_in_order(connection, request, start=place):
        return Choice(case, "queue")
    return Choice(repeat.case, "repeat") if repeat else None
