"""Reading: a case is shown and leased, and the reader's answer names that showing."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import cases, log, queue
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.reading.answers import SKIP_REASONS, Answer, Undo
from medssl.workflows.runs import reporting

# The routes that serve case after case.
QUEUES = ("queue", "adjudication")


class WithdrawnError(MedsslError):
    """The case has left the project, so asking again will not help."""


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
        return self.route in QUEUES


@dataclass(frozen=True)
class Showing:
    """A case on a desk.

    Attributes:
        own: The reader's own answer that stands, and that another would replace.
        undone: The answer, ruling or skip whose undoing brought the case back.
        others: Every reader's answer. Only an adjudicator gets these.
        prediction: In words, and only where the project shows predictions.
        route: How the case came to the desk. A queue also serves rounds and second reads.
        adjudicated: A ruling overrides the answer that is being revised.
        ruling: The ruling that stands, and that another would replace. Only an adjudicator gets it.
    """

    id: str
    route: log.Route
    case: sa.Row
    crop: Crop
    own: sa.Row | None
    undone: sa.Row | None
    others: list[sa.Row]
    prediction: str | None
    adjudicated: bool
    ruling: sa.Row | None


@dataclass(frozen=True)
class Tally:
    """A case counts as skipped only while it has no label. Disputed cases are among the labelled."""

    n_cases: int
    n_labelled: int
    n_skipped: int
    n_disputed: int

    @property
    def n_unanswered(self) -> int:
        return self.n_cases - self.n_labelled - self.n_skipped


@dataclass(frozen=True)
class Receipt:
    """What became of an answer. Sending it again would change nothing, whether or not it was saved."""

    operation: str
    saved: bool
    sentence: str


@dataclass(frozen=True)
class NextCase:
    """What a desk shows next.

    Attributes:
        showing: None when there is nothing to show.
        last: What an undo would take back.
        receipt: For the answer that led to this turn, if one did.
    """

    showing: Showing | None
    last: sa.Row | None
    tally: Tally
    receipt: Receipt | None = None


def tally(project: Project) -> Tally:
    with project.database.reading() as connection:
        return _tally(connection)


def begin(
    project: Project, desk: ReaderSession, *, case: int | None = None, is_open: Callable[[str], bool] = bool
) -> NextCase:
    """Show the case that the reader picked, or else the next in the desk's queue.

    Args:
        is_open: Whether a tab is still connected. The leases of the others are freed.
    """
    with project.database.writing() as connection:
        queue.release_closed_tabs(connection, desk.reader, is_open)
        if case and queue.is_held_by_another(connection, case, desk.reader):
            raise MedsslError("Another reader has this case open. Try again in a moment.")
        return _turn(connection, project, desk, uuid.uuid4().hex, case)


def resume(project: Project, desk: ReaderSession, showing_id: str) -> NextCase | None:
    """Put a showing that a tab still has open back on its desk, without logging another.

    Returns None if the showing is not one for this desk, or wants no answer any more.
    """
    with project.database.writing() as connection:
        shown = log.by_operation(connection, showing_id)
        if not shown or (shown.action, shown.reader) != ("shown", desk.reader):
            return None
        if (shown.route == "adjudication") != (desk.route == "adjudication"):
            return None
        if _answer_to(connection, shown) or _overtaken_by(connection, shown):
            return None
        _require_role(project, desk.route)
        queue.release(connection, desk.reader, desk.tab)
        showing = _show(connection, project, desk, shown.operation, shown.case, shown.route)
        return NextCase(showing, _last_undoable(connection, desk), _tally(connection))


def submit(project: Project, desk: ReaderSession, answer: Answer) -> NextCase:
    """Log an answer and the next showing in one commit. Sending the answer again changes nothing."""
    with project.database.writing() as connection:
        receipt = _log_answer(connection, project, desk.reader, answer)
        return replace(_turn(connection, project, desk, answer.operation), receipt=receipt)


def hand_in(project: Project, answer: Answer) -> Receipt:
    """Log an answer whose tab has left the desk at which it was given."""
    with project.database.writing() as connection:
        return _log_answer(connection, project, project.actor.name, answer)


def undo(project: Project, desk: ReaderSession, request: Undo) -> NextCase:
    """Retract one of the reader's own answers or skips, and show its case again."""
    with project.database.writing() as connection:
        event = log.by_operation(connection, request.target)
        if not event or event.reader != desk.reader or event.action in ("shown", "retracted"):
            raise MedsslError("There is no such answer of yours to undo. Reload the page.")
        if cases.get(connection, event.case).withdrawn_at:
            raise WithdrawnError("Nothing was undone: that case has been withdrawn or removed from the project.")
        whose = {"case": event.case, "reader": event.reader, "route": event.route}
        log.append(connection, [log.Event(operation=f"undo-{event.id}", action="retracted", undoes=event.id, **whose)])
        return _turn(connection, project, desk, request.operation, event.case, undone=event)


def await_tabs(project: Project) -> None:
    """For a server that is starting: the first reader to come back must not be given the others' open cases."""
    project.require("admin")
    with project.database.writing() as connection:
        queue.await_tabs(connection)


def leave(project: Project, desk: ReaderSession) -> None:
    with project.database.writing() as connection:
        queue.release(connection, desk.reader, desk.tab)


@dataclass(frozen=True)
class Awaiting:
    """The cases that still want an answer.

    Attributes:
        free: Those that the reader could be given. Once their queue is empty, these are their skips.
        open_elsewhere: Those that the reader could be given, but that another tab has open.
        in_doubt: Those that wait for a requested second read, whoever may give it.
    """

    free: set[int]
    open_elsewhere: set[int]
    in_doubt: set[int]

    @property
    def to_be_read_blind(self) -> set[int]:
        """The cases whose labels the reader should not be told."""
        return self.free | self.open_elsewhere | self.in_doubt


def awaiting(project: Project, reader: str, among: Sequence[int] | None = None) -> Awaiting:
    with project.database.reading() as connection:
        wanted = queue.wanting_read(connection, reader, double_read=project.settings.double_read, among=among)
        leased = queue.leased(connection)
        in_doubt = queue.in_doubt(connection)
    return Awaiting(wanted - leased, wanted & leased, in_doubt)


def log_position(project: Project) -> int:
    """The `skips_after` that brings back every case skipped so far."""
    with project.database.reading() as connection:
        return log.last_number(connection)


def _turn(
    connection: sa.Connection,
    project: Project,
    desk: ReaderSession,
    cause: str,
    number: int | None = None,
    undone: sa.Row | None = None,
) -> NextCase:
    """Move the desk's lease to case `number`, or else to the next in its queue, and log the showing."""
    reader = desk.reader
    # An undone answer is given again by its own route, or one picked in Browse would pass for a random draw.
    route = undone.route if undone else desk.route
    _require_role(project, route)
    _require_role(project, desk.route)
    queue.release(connection, reader, desk.tab)
    if not number and desk.route == "queue":
        share = project.settings.double_read
        number, route = queue.next_to_read(connection, reader, skips_after=desk.skips_after, double_read=share)
    elif not number and desk.route == "adjudication":
        number = queue.next_to_adjudicate(connection, reader, skips_after=desk.skips_after)
    showing = None
    if number:
        # A resent message leads to the same id, so that one showing is not logged as two.
        operation = uuid.uuid5(uuid.NAMESPACE_OID, f"{cause} {number}").hex
        showing = replace(_show(connection, project, desk, operation, number, route), undone=undone)
        seen = log.has_seen_prediction(connection, reader, number)
        shown = log.Event(
            operation=operation, case=number, action="shown", reader=reader, route=route, prediction_visible=seen
        )
        log.append(connection, [shown])
    return NextCase(showing, _last_undoable(connection, desk), _tally(connection))


def _show(
    connection: sa.Connection, project: Project, desk: ReaderSession, showing_id: str, number: int, route: log.Route
) -> Showing:
    """Lease a case to the desk, and gather what its reader may see of it."""
    case = cases.get(connection, number)
    if case.withdrawn_at:
        raise WithdrawnError("This case has been withdrawn or removed from the project.")
    # An undo or a reconnection can bring back a case that another reader has open by now, who keeps the lease.
    if not queue.is_held_by_another(connection, number, desk.reader):
        queue.lease(connection, number, desk.reader, desk.tab)
    # A round or a second read checks the model, so the model must not prompt it.
    prompts = project.settings.show_predictions and route not in ("round", "second-read")
    prediction = reporting.prediction_of(project, number) if prompts else None
    log.note_predictions_seen(connection, desk.reader, [number] if prediction else [])
    answers = log.standing_answers(connection, case=number)
    is_adjudicating = desk.route == "adjudication"
    own = None if is_adjudicating else next((each for each in answers if each.reader == desk.reader), None)
    ruling = log.ruling_on(connection, number) if own or is_adjudicating else None
    return Showing(
        id=showing_id,
        route=route,
        case=case,
        crop=next(load_crops(project, [case])),
        own=own,
        undone=None,
        others=answers[::-1] if is_adjudicating else [],
        prediction=prediction,
        adjudicated=bool(own and ruling),
        ruling=ruling if is_adjudicating else None,
    )


def _last_undoable(connection: sa.Connection, desk: ReaderSession) -> sa.Row | None:
    if not desk.is_queue:
        return None
    return log.last_undoable(connection, desk.reader, adjudicating=desk.route == "adjudication")


def _require_role(project: Project, route: log.Route) -> None:
    project.require("researcher" if route == "adjudication" else "reader")


def _log_answer(connection: sa.Connection, project: Project, reader: str, answer: Answer) -> Receipt:
    """Log an answer, unless its case was withdrawn or answered in some other way while it was on the screen."""
    if not (answer.label in project.answers if answer.label else answer.reason in SKIP_REASONS):
        raise MedsslError("This answer is neither one of the project's classes nor a skip. Reload the page.")
    shown = log.by_operation(connection, answer.operation)
    if not shown or (shown.action, shown.case, shown.reader) != ("shown", answer.case, reader):
        raise MedsslError("This answer is for a case that you were not shown. Reload the page.")
    _require_role(project, shown.route)

    def refuse(cause: str) -> Receipt:
        return Receipt(answer.operation, saved=False, sentence=f"Not saved: {cause}.")

    case = cases.get(connection, shown.case)
    if case.withdrawn_at:
        return refuse("that case was withdrawn or removed from the project while you had it open")
    event = _answered(connection, project, shown, answer)
    if logged := _answer_to(connection, shown):
        # A duplicated tab has the same showing open, so a second answer to it need not be a resend.
        if any(getattr(logged, name) != getattr(event, name) for name in ("label", "confidence", "note", "callipers")):
            return refuse(f"another tab has already sent “{logged.label or 'skip'}” for {case.case_id}")
    elif newer := _overtaken_by(connection, shown):
        who = f"{newer.reader} has ruled" if newer.action == "adjudicated" else "you have answered"
        return refuse(f"{who} “{newer.label}” for {case.case_id} since it was opened here, and that stands")
    log.append(connection, [event])
    done = f"Saved “{answer.label}” for {case.case_id}." if answer.label else f"Skipped {case.case_id}."
    return Receipt(answer.operation, saved=True, sentence=done)


def _answer_to(connection: sa.Connection, shown: sa.Row) -> sa.Row | None:
    return log.by_operation(connection, _answer_operation(shown))


def _answer_operation(shown: sa.Row) -> str:
    return f"{shown.operation}-answer"


def _overtaken_by(connection: sa.Connection, shown: sa.Row) -> sa.Row | None:
    """Return the newer event, if any, that an answer to this showing would replace without its having been seen."""
    if shown.route == "adjudication":
        return log.ruling_on(connection, shown.case, after=shown.id)
    return log.answer_since(connection, shown)


def _answered(connection: sa.Connection, project: Project, shown: sa.Row, answer: Answer) -> log.Event:
    action: log.Action = "skipped"
    if answer.label:
        action = "adjudicated" if shown.route == "adjudication" else log.action_for(answer.label)
    callipers = None
    if answer.callipers:
        crop = next(load_crops(project, [cases.get(connection, shown.case)]))
        measured = [line.model_dump() | {"mm": line.length_mm(crop)} for line in answer.callipers]
        callipers = sorted(measured, key=lambda line: -line["mm"])
    return log.Event(
        operation=_answer_operation(shown),
        case=shown.case,
        action=action,
        reader=shown.reader,
        route=shown.route,
        label=answer.label,
        reason=None if answer.label else answer.reason,
        seconds=round(answer.seconds, 2),
        # Asked again, since the prediction may have been opened in another tab meanwhile.
        prediction_visible=log.has_seen_prediction(connection, shown.reader, shown.case),
        confidence=answer.confidence if answer.label else None,
        note=answer.note.strip() or None,
        callipers=callipers,
    )


def _tally(connection: sa.Connection) -> Tally:
    states = queue.count_states(connection)
    return Tally(states.total(), states["labelled"] + states["disputed"], states["skipped"], states["disputed"])
