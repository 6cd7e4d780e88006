"""Reading: a case is shown and leased, and the reader's answer names that showing."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import cases, log, queue
from medssl.store.project import Project
from medssl.workflows import reporting
from medssl.workflows.answers import SKIP_REASONS, Answer, Undo
from medssl.workflows.crops import load_crops


@dataclass(frozen=True)
class Desk:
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
        return self.route in ("queue", "adjudication")


@dataclass(frozen=True)
class Showing:
    """A case on a desk.

    Attributes:
        own: The reader's own earlier answer, where this showing is to revise it.
        others: Every reader's answer. Only an adjudicator gets these.
        prediction: Only where the project shows predictions.
        route: How the case came to the desk. A queue also serves rounds and second reads.
        adjudicated: A ruling overrides the answer that is being revised.
    """

    id: str
    route: log.Route
    case: sa.Row
    crop: Crop
    own: sa.Row | None
    others: list[sa.Row]
    prediction: dict[str, float] | None
    adjudicated: bool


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
class Turn:
    """What a desk shows next: `showing` is None when there is nothing. `last` is what an undo would take back."""

    showing: Showing | None
    last: sa.Row | None
    tally: Tally


def tally(project: Project) -> Tally:
    with project.database.reading() as connection:
        return _tally(connection)


def begin(project: Project, desk: Desk, *, case: int | None = None, is_open: Callable[[str], bool] = bool) -> Turn:
    """Show the case that the reader picked, or else the next in the desk's queue.

    Args:
        is_open: Whether a tab is still connected. The leases of the others are freed.
    """
    with project.database.writing() as connection:
        queue.release_closed_tabs(connection, is_open)
        if case and queue.is_held_by_another(connection, case, desk.reader):
            raise MedsslError("Another reader has this case open. Try again in a moment.")
        return _turn(connection, project, desk, uuid.uuid4().hex, case)


def submit(project: Project, desk: Desk, answer: Answer) -> Turn:
    """Log an answer and the next showing in one commit. Sending the answer again changes nothing."""
    if not (answer.label in project.answers if answer.label else answer.reason in SKIP_REASONS):
        raise MedsslError("This answer is neither one of the project's classes nor a skip. Reload the page.")
    with project.database.writing() as connection:
        shown = log.by_operation(connection, answer.operation)
        if not shown or (shown.action, shown.case, shown.reader) != ("shown", answer.case, desk.reader):
            raise MedsslError("This answer is for a case that you were not shown. Reload the page.")
        # A case that was withdrawn while it was open takes no answer, and the reader moves on.
        if not cases.get(connection, shown.case).withdrawn_at:
            log.append(connection, [_answered(connection, project, shown, answer)])
        return _turn(connection, project, desk, answer.operation)


def undo(project: Project, desk: Desk, request: Undo) -> Turn:
    """Retract one of the reader's own answers or skips, and show its case again."""
    with project.database.writing() as connection:
        event = log.by_operation(connection, request.target)
        if not event or event.reader != desk.reader or event.action in ("shown", "retracted"):
            raise MedsslError("There is no such answer of yours to undo. Reload the page.")
        whose = {"case": event.case, "reader": event.reader, "route": event.route}
        log.append(connection, [log.Event(operation=f"undo-{event.id}", action="retracted", undoes=event.id, **whose)])
        return _turn(connection, project, desk, request.operation, event.case, own=event)


def leave(project: Project, desk: Desk) -> None:
    with project.database.writing() as connection:
        queue.release(connection, desk.reader, desk.tab)


@dataclass(frozen=True)
class Awaiting:
    """The cases that still want a reader's answer. Once their queue is empty, the free ones are their skips."""

    free: set[int]
    open_elsewhere: set[int]


def awaiting(project: Project, reader: str, among: Sequence[int] | None = None) -> Awaiting:
    with project.database.reading() as connection:
        wanted = queue.wanting_read(connection, reader, double_read=project.settings.double_read, among=among)
        leased = queue.leased(connection)
    return Awaiting(wanted - leased, wanted & leased)


def log_position(project: Project) -> int:
    """The `skips_after` that brings back every case skipped so far."""
    with project.database.reading() as connection:
        return log.last_number(connection)


def _turn(
    connection: sa.Connection,
    project: Project,
    desk: Desk,
    cause: str,
    number: int | None = None,
    own: sa.Row | None = None,
) -> Turn:
    """Move the desk's lease to case `number`, or else to the next in its queue, and log the showing."""
    # An undone answer is given again by its own route, or one picked in Browse would pass for a random draw.
    reader, showing, route = desk.reader, None, own.route if own else desk.route
    project.require("researcher" if "adjudication" in (route, desk.route) else "reader")
    queue.release(connection, reader, desk.tab)
    if not number and desk.route == "queue":
        share = project.settings.double_read
        number, route = queue.next_to_read(connection, reader, skips_after=desk.skips_after, double_read=share)
    elif not number and desk.route == "adjudication":
        number = queue.next_to_adjudicate(connection, reader, skips_after=desk.skips_after)
    if number:
        if (case := cases.get(connection, number)).withdrawn_at:
            raise MedsslError("This case has been withdrawn from the project.")
        # An undo can bring back a case that a second reader has open by now, and that one keeps the lease.
        if not (own and queue.is_held_by_another(connection, number, reader)):
            queue.lease(connection, number, reader, desk.tab)
        # A round or a second read checks the model, so the model must not prompt it.
        prompts = project.settings.show_predictions and route not in ("round", "second-read")
        prediction = reporting.prediction_of(project, number) if prompts else None
        log.note_predictions_seen(connection, reader, [number] if prediction else [])
        # A resent message leads to the same id, so that one showing is not logged as two.
        operation = uuid.uuid5(uuid.NAMESPACE_OID, f"{cause} {number}").hex
        seen = log.has_seen_prediction(connection, reader, number)
        whose: dict[str, Any] = {"case": number, "reader": reader, "route": route}
        log.append(connection, [log.Event(operation=operation, action="shown", prediction_visible=seen, **whose)])
        if not desk.is_queue:
            own = next(iter(log.standing_answers(connection, reader=reader, case=number)), None)
        others = log.standing_answers(connection, case=number)[::-1] if desk.route == "adjudication" else []
        ruled = bool(own) and log.is_adjudicated(connection, number)
        showing = Showing(operation, route, case, next(load_crops(project, [case])), own, others, prediction, ruled)
    last = log.last_undoable(connection, reader, adjudicating=desk.route == "adjudication") if desk.is_queue else None
    return Turn(showing, last, _tally(connection))


def _answered(connection: sa.Connection, project: Project, shown: sa.Row, answer: Answer) -> log.Event:
    project.require("researcher" if shown.route == "adjudication" else "reader")
    action: log.Action = "skipped"
    if answer.label:
        action = "adjudicated" if shown.route == "adjudication" else log.action_for(answer.label)
    callipers = None
    if answer.callipers:
        crop = next(load_crops(project, [cases.get(connection, shown.case)]))
        measured = [line.model_dump() | {"mm": line.length_mm(crop)} for line in answer.callipers]
        callipers = sorted(measured, key=lambda line: -line["mm"])
    return log.Event(
        operation=f"{shown.operation}-answer",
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
