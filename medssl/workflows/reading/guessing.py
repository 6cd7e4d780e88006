"""Guesses at a reader's next case, so that its voxels can be fetched while they look at the present one.

A guess writes nothing, and holds no case. choosing.py still picks the next case once the answer is in, so a wrong
guess costs only time.
"""

from medssl.imaging.crop import Crop
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.reading import bookmarks, leases, practice, repeats, serving
from medssl.store.reading.bookmarks import Bookmark
from medssl.workflows.cases.crops import load_crop
from medssl.workflows.reading.reading import ReaderSession, Showing
from medssl.workflows.reading.recording import require_role

# Each other reader is likely to take one case first. Among more of them, too many crops would be fetched in vain.
MAX_RIVALS = 3


def likely_next(project: Project, session: ReaderSession, showing: Showing) -> list[int]:
    """Return the numbers of the cases that may follow this showing, the likeliest first."""
    require_role(project, session.route)
    if not session.is_queue:
        return []
    request = serving.CaseRequest(session.reader, project.settings, session.skips_after)
    with project.database.reading() as connection:
        if session.route == "adjudication":
            disputed = serving.next_to_adjudicate(connection, request)
            return [disputed] if disputed else []
        if case := practice.next_for(connection, session.reader, session.skips_after, besides=showing.case.id):
            return [case]
        bookmark = bookmarks.last_saved(connection, session.reader)
        return _in_the_study(connection, request, bookmark, showing) if bookmark else []


def crop_ahead(project: Project, number: int) -> Crop:
    """Return the crop of a case that was guessed, unless it has been withdrawn since."""
    return load_crop(project, number)


def _in_the_study(
    connection: Connection, request: serving.CaseRequest, bookmark: Bookmark, showing: Showing
) -> list[int]:
    is_shared = request.settings.readers_per_case == "all"
    n_rivals = 0 if is_shared else leases.count_of_others(connection, request.reader)
    if n_rivals > MAX_RIVALS:
        # Not even a repeat is guessed, which would stand out by coming sooner than the other cases.
        return []
    upcoming = serving.upcoming(connection, request, start=bookmark.place, count=1 + n_rivals)
    if not request.settings.repeat_read:
        return upcoming
    # While a repeat is open, the bookmark stands just before that repeat's first answer.
    after = bookmark.repeats_after + 1 if showing.route == "repeat" else bookmark.repeats_after
    repeat = repeats.oldest_pending(
        connection,
        request.reader,
        cutoff=bookmark.repeat_cutoff,
        skips_after=request.skips_after,
        after=after,
    )
    if not repeat:
        return upcoming
    is_due = showing.route != "repeat" and repeats.is_due_after_one_more(connection, request.reader, repeat)
    return [repeat.case, *upcoming] if is_due or not upcoming else upcoming
