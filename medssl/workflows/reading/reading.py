"""Reading: a case is shown and leased, and the reader's answer names that showing."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import cases, log
from medssl.store.database.transactions import Connection
from medssl.store.log import LoggedEvent
from medssl.store.project import Project
from medssl.store.reading import bookmarks, leases, practice, serving
from medssl.store.reading.bookmarks import Bookmark
from medssl.store.reading.practice import PracticeCase
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.reading.answers import Answer, Undo
from medssl.workflows.reading.choosing import choose
from medssl.workflows.reading.progress import Tally
from medssl.workflows.reading.recording import Receipt, log_answer, practice_answer, require_role, wants_answer
from medssl.workflows.runs import reporting

# The routes that serve case after case.
QUEUES = ("queue", "adjudication")
# An answer by one of these routes does not count towards a label, so it needs no lease and revises nothing.
_UNCOUNTED_ROUTES = ("practice", "repeat")
# A round or a second read checks the model, and the others check the reader, so the model must not prompt them.
_UNPROMPTED_ROUTES = ("round", "second-read", "practice", "repeat")


@dataclass(frozen=True)
class ReaderSession:
    """One reader in one browser tab.

    Attributes:
        route: `queue` and `adjudication` serve case after case. By the others the reader picks one.
        skips_after: Cases that the reader skipped up to this event are offered again.
    """

    reader: str
    tab: str
    route: log.Route = "queue"
    skips_after: int = 0

    @property
    def is_queue(self) -> bool:
        """Return whether it serves case after case."""
        return self.route in QUEUES


@dataclass(frozen=True)
class Showing:
    """A case as one reader is shown it.

    Attributes:
        own: The reader's own answer that stands, and that another would replace.
        undone: The answer, ruling or skip whose undoing brought the case back.
        others: Every reader's answer. Only an adjudicator gets these.
        prediction: In words, and only where the project shows predictions.
        route: How the case came to the reader. A queue also serves practice cases, rounds, second reads and repeats.
            A reader must not be able to tell a repeat from any other case.
        adjudicated: A ruling overrides the answer that is being revised.
        ruling: The ruling that stands, and that another would replace. Only an adjudicator gets it.
        practice: The case's reference answer, where it is shown for practice.
    """

    id: str
    route: log.Route
    case: cases.Case
    crop: Crop
    own: LoggedEvent | None
    others: list[LoggedEvent]
    prediction: str | None
    adjudicated: bool
    ruling: LoggedEvent | None
    undone: LoggedEvent | None = None
    practice: PracticeCase | None = None


@dataclass(frozen=True)
class NextCase:
    """What a reader's tab shows next.

    Attributes:
        showing: None when there is nothing to show.
        last: What an undo would take back.
        receipt: For the answer that led here, if one did.
        practised: The saved answer to the practice case that is still on show, beside its reference.
    """

    showing: Showing | None
    last: LoggedEvent | None
    tally: Tally
    receipt: Receipt | None = None
    practised: str | None = None


def begin(
    project: Project, session: ReaderSession, *, case: int | None = None, is_open: Callable[[str], bool] = bool
) -> NextCase:
    """Show the case that the reader picked, or else the next in the session's queue.

    Args:
        is_open: Whether a tab is still connected. The leases of the others are freed.
    """
    with project.database.writing() as connection:
        leases.release_closed_tabs(connection, session.reader, is_open)
        is_exclusive = project.settings.readers_per_case == 1 or session.route == "adjudication"
        if case and is_exclusive and leases.is_held_by_another(connection, case, session.reader):
            raise MedsslError("Another reader has this case open. Try again in a moment.")
        return _advance(connection, project, session, uuid.uuid4().hex, case)


def resume(project: Project, session: ReaderSession, showing_id: str) -> NextCase | None:
    """Take up again a showing that a tab still has open, without logging another.

    Returns None if the showing is not one for this session, or wants no answer any more. An answered practice case is
    taken up all the same, since its reader may not have seen the reference yet.
    """
    with project.database.writing() as connection:
        shown = log.by_operation(connection, showing_id)
        if not shown or (shown.action, shown.reader) != ("shown", session.reader):
            return None
        if (shown.route == "adjudication") != (session.route == "adjudication"):
            return None
        practised = practice_answer(connection, shown) if practice.get(connection, shown.case) else None
        if not (practised or wants_answer(connection, shown)):
            return None
        require_role(project, session.route)
        leases.release(connection, session.reader, session.tab)
        showing = _show(connection, project, session, shown.operation, shown.case, shown.route)
        tally, _ = _take_stock(connection, project, session)
        return NextCase(showing, _last_undoable(connection, session), tally, practised=practised)


def submit(project: Project, session: ReaderSession, answer: Answer) -> NextCase:
    """Log an answer and the next showing in one commit. Sending the answer again changes nothing."""
    with project.database.writing() as connection:
        receipt = log_answer(connection, project, session.reader, answer)
        return replace(_advance(connection, project, session, answer.operation), receipt=receipt)


def hand_in(project: Project, answer: Answer) -> Receipt:
    """Log an answer whose tab has left the page on which it was given."""
    with project.database.writing() as connection:
        return log_answer(connection, project, project.actor.name, answer)


def undo(project: Project, session: ReaderSession, request: Undo) -> NextCase:
    """Retract one of the reader's own answers or skips, and show its case again."""
    with project.database.writing() as connection:
        event = log.by_operation(connection, request.target)
        if not event or event.reader != session.reader or event.action in ("shown", "retracted"):
            raise MedsslError("There is no such answer of yours to undo. Reload the page.")
        cases.get_in_use(connection, event.case, "Nothing was undone: that case")
        retraction = log.Event(
            operation=f"undo-{event.id}",
            case=event.case,
            action="retracted",
            reader=event.reader,
            route=event.route,
            undoes=event.id,
        )
        log.append(connection, [retraction])
        return _advance(connection, project, session, request.operation, event.case, undone=event)


def await_tabs(project: Project) -> None:
    """Hold the leases while a server starts, so that the first reader back is not given the others' open cases."""
    project.require("admin")
    with project.database.writing() as connection:
        leases.await_tabs(connection)


def leave(project: Project, session: ReaderSession) -> None:
    """Free the session's case for other readers."""
    with project.database.writing() as connection:
        leases.release(connection, session.reader, session.tab)


def _advance(
    connection: Connection,
    project: Project,
    session: ReaderSession,
    cause: str,
    number: int | None = None,
    undone: LoggedEvent | None = None,
) -> NextCase:
    """Move the session's lease to case `number`, or else to the next in its queue, and log the showing."""
    reader = session.reader
    # An undone answer is given again by its own route, or one picked in Browse would pass for a random draw.
    route = undone.route if undone else session.route
    require_role(project, route)
    require_role(project, session.route)
    leases.release(connection, reader, session.tab)
    tally, bookmark = _take_stock(connection, project, session)
    if not number and bookmark:
        if choice := choose(connection, _request(project, session), bookmark):
            number = choice.case
            route = choice.route
    elif not number and session.route == "adjudication":
        number = serving.next_to_adjudicate(connection, _request(project, session))
    showing = None
    if number:
        # A resent message leads to the same id, so that one showing is not logged as two.
        operation = uuid.uuid5(uuid.NAMESPACE_OID, f"{cause} {number}").hex
        showing = replace(_show(connection, project, session, operation, number, route), undone=undone)
        seen = log.seen(connection, reader, number)
        shown = log.Event(
            operation=operation,
            case=number,
            action="shown",
            reader=reader,
            route=route,
            prediction_visible=seen.prediction,
            outline_visible=seen.outline,
        )
        log.append(connection, [shown])
    return NextCase(showing, _last_undoable(connection, session), tally)


def _request(project: Project, session: ReaderSession) -> serving.CaseRequest:
    return serving.CaseRequest(session.reader, project.settings, session.skips_after)


def _take_stock(connection: Connection, project: Project, session: ReaderSession) -> tuple[Tally, Bookmark | None]:
    """Count the cases. In the reading queue, also find the reader's bookmark and count their own reads."""
    tally = Tally.read(connection)
    if session.route != "queue":
        return tally, None
    settings = project.settings
    bookmark = bookmarks.current(connection, _request(project, session), n_cases=tally.n_cases)
    if settings.readers_per_case != 1 or settings.repeat_read:
        is_known = settings.readers_per_case == "all" and not settings.repeat_read
        tally = replace(tally, n_own=bookmark.n_reads, n_own_total=tally.n_cases if is_known else None)
    return tally, bookmark


def _show(
    connection: Connection, project: Project, session: ReaderSession, showing_id: str, number: int, route: log.Route
) -> Showing:
    """Lease a case to the session, and gather what its reader may see of it."""
    case = cases.get_in_use(connection, number)
    if route not in _UNCOUNTED_ROUTES:
        leases.take(connection, number, session.reader, session.tab)
    prompts = project.settings.show_predictions and route not in _UNPROMPTED_ROUTES
    prediction = reporting.prediction_of(project, number) if prompts else None
    log.note_predictions_seen(connection, session.reader, [number] if prediction else [])
    answers = log.answers_to(connection, number)
    is_adjudicating = session.route == "adjudication"
    is_revisable = not is_adjudicating and route not in _UNCOUNTED_ROUTES
    own = next((each for each in answers if each.reader == session.reader), None) if is_revisable else None
    ruling = log.ruling_on(connection, number) if own or is_adjudicating else None
    return Showing(
        id=showing_id,
        route=route,
        case=case,
        crop=next(load_crops(project, [case])),
        own=own,
        others=answers[::-1] if is_adjudicating else [],
        prediction=prediction,
        adjudicated=bool(own and ruling),
        ruling=ruling if is_adjudicating else None,
        practice=practice.get(connection, number) if route == "practice" else None,
    )


def _last_undoable(connection: Connection, session: ReaderSession) -> LoggedEvent | None:
    if not session.is_queue:
        return None
    return log.last_undoable(connection, session.reader, adjudicating=session.route == "adjudication")
