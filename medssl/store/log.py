"""The append-only reading log."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store.cases import IN_USE, id_contains
from medssl.store.consensus import ANSWERS, EXCLUSIONS, Consensus, Summary, consensus_label
from medssl.store.database.dialects import IsAmong, listed
from medssl.store.database.records import as_records, first_record
from medssl.store.database.transactions import insert_if_new, now
from medssl.store.locking.locks import LOCKED
from medssl.store.schema import (
    IS_PUBLISHED,
    all_events,
    cases,
    events,
    outlines_seen,
    practice_cases,
    predictions_seen,
    queue,
    unpublished,
)
from medssl.store.study import scales

# An answer to a practice case is `practised`, and one to a repeat read is `repeated`. Neither counts towards a label.
Action = Literal["shown", "labelled", "excluded", "skipped", "retracted", "adjudicated", "practised", "repeated"]
Route = Literal["queue", "round", "second-read", "browse", "history", "adjudication", "import", "practice", "repeat"]

_retractions = events.alias()
NOT_RETRACTED = ~sa.exists().where(_retractions.c.undoes == events.c.id)
# Whatever came by the other routes, even a showing, a skip or an undo, has no part in a label or an estimate.
COUNTS = (events.c.route != "practice") & (events.c.route != "repeat")
# A list with IN would be written into the statement again at every run.
IS_ANSWER = sa.or_(*(events.c.action == action for action in ANSWERS))
# Every name in the log, found from the index alone. A condition on DISTINCT rows would be tested on every event.
NAMES = sa.select(events.c.reader, sa.func.count()).group_by(events.c.reader).subquery()

# Its columns are the fields of a `LoggedEvent`.
EVENTS = sa.select(events, cases.c.case_id).join(cases)
_IN_FORCE = EVENTS.where(NOT_RETRACTED, IN_USE).order_by(events.c.id.desc())

# Built once: these run for every answer, and building a statement takes longer than running it.
_INSERT = insert_if_new(all_events, "operation")
# These have an upper bound, or PostgreSQL would step through every event that an import has yet to commit.
_LAST = sa.select(sa.func.max(all_events.c.id)).where(IS_PUBLISHED)
_JUST_WRITTEN = sa.bindparam("first", type_=sa.Integer), sa.bindparam("last", type_=sa.Integer)
_BOUNDS = sa.select(_LAST.scalar_subquery(), sa.select(unpublished.c.first_event).scalar_subquery())
_DECIDING = (
    sa.select(*events.c["id", "case", "action", "reader", "label", "undoes"], cases.c.case_id)
    .join(cases)
    .where(events.c.action != "shown", COUNTS)
    .order_by(events.c.case, events.c.id)
)
_OF_CHANGED_CASES = _DECIDING.where(
    events.c.case.in_(sa.select(_retractions.c.case).where(_retractions.c.id.between(*_JUST_WRITTEN)))
)
_TAKES_PRACTICE_CASE_AS_REAL = sa.select(
    sa.exists().where(
        events.c.id.between(*_JUST_WRITTEN),
        events.c.route != "practice",
        sa.exists().where(practice_cases.c.case == events.c.case),
    )
)
_UPDATE_QUEUE = queue.update().where(IsAmong(queue.c.case, sa.bindparam("numbers", type_=sa.Text)))
_BY_OPERATION = EVENTS.where(events.c.operation == sa.bindparam("operation"))
_UNDOABLE = _IN_FORCE.where(
    events.c.reader == sa.bindparam("reader"),
    events.c.action != "shown",
    events.c.action != "retracted",
    events.c.route != "import",
    (events.c.route == "adjudication") == sa.bindparam("adjudicating"),
).limit(1)
_SINCE = EVENTS.where(
    events.c.case == sa.bindparam("case"), events.c.id > sa.bindparam("after"), NOT_RETRACTED
).order_by(events.c.id.desc())
_RULINGS_SINCE = _SINCE.where(events.c.action == "adjudicated")
_ANSWERS_SINCE = _SINCE.where(events.c.action.in_(sa.bindparam("actions", expanding=True)))
_ANSWERS_TO_CASE = _IN_FORCE.where(events.c.case == sa.bindparam("case"), IS_ANSWER)
_SEEN = sa.select(
    *(
        sa.exists().where(table.c.reader == sa.bindparam("reader"), table.c.case == sa.bindparam("case"))
        for table in (predictions_seen, outlines_seen)
    )
)


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened to a case.

    Attributes:
        operation: Unique. An event that is sent twice is written once.
        route: How the reader came to the case.
        prediction_visible: Whether the reader had seen the case's prediction. None where that is unknown.
        outline_visible: Whether the reader had seen the case's automatic outline. None where that was not recorded.
        form: The answers to the reading form, by the names of its questions.
        undoes: The number of the event that this one retracts.
    """

    operation: str
    case: int
    action: Action
    reader: str
    route: Route
    label: str | None = None
    reason: str | None = None
    seconds: float | None = None
    prediction_visible: bool | None = None
    outline_visible: bool | None = None
    confidence: str | None = None
    note: str | None = None
    callipers: list[dict[str, Any]] | None = None
    form: dict[str, str | float] | None = None
    undoes: int | None = None


@dataclass(frozen=True, kw_only=True)
class LoggedEvent(Event):
    """An event as the log has it: with its number, its time, and the id that its case was imported under."""

    id: int
    at: datetime
    case_id: str


class Step(NamedTuple):
    """The part of an event that says who did what by which route. It is a tuple, which pandas reads far faster."""

    id: int
    case: int
    action: Action
    reader: str
    route: Route
    reason: str | None
    at: datetime
    undoes: int | None


class Act(NamedTuple):
    """The part of an event that its case's label depends on. One that an import is about to log has no number yet."""

    case: int
    case_id: str
    action: Action
    reader: str
    label: str | None
    undoes: int | None = None
    route: Route = "import"
    id: int = 0
    at: datetime | None = None


class Seen(NamedTuple):
    """Whether a reader has ever seen a case's prediction, and its automatic outline."""

    prediction: bool
    outline: bool


def action_for(label: str) -> Action:
    """Return the action that logs a reader's answer."""
    return "excluded" if label in EXCLUSIONS else "labelled"


def append(connection: sa.Connection, new: Sequence[Event]) -> None:
    """Write events, and bring their cases' rows in the queue up to date."""
    if not new:
        return
    first = reserve_numbers(connection, len(new))
    written = {"first": first, "last": first + len(new) - 1}
    at = now()
    connection.execute(_INSERT, [{**vars(event), "id": number, "at": at} for number, event in enumerate(new, first)])
    # A list on somebody's screen may be older than the choice of practice cases.
    if connection.scalar(_TAKES_PRACTICE_CASE_AS_REAL, written):
        raise MedsslError("This case has become a practice case, and is no longer part of the study.")
    if any(event.action != "shown" for event in new):
        scale = scales.in_force(connection).classes
        changed = _consensus_by_case(connection.execute(_OF_CHANGED_CASES, written), scale)
        update_queue(connection, {case: each.summary for case, each in changed.items()})


def reserve_numbers(connection: sa.Connection, n_events: int) -> int:
    """Return the first number for this many new events. Unpublished ones that are in their way must give it up."""
    last, first_unpublished = connection.execute(_BOUNDS).one()
    first: int = (last or 0) + 1
    if first_unpublished and first + n_events > first_unpublished:
        discard_unpublished(connection)
    return first


def discard_unpublished(connection: sa.Connection, limit: int | None = None) -> None:
    """Delete the events that an import has written ahead, or at most `limit` of them."""
    newest = sa.select(all_events.c.id).where(~IS_PUBLISHED).order_by(all_events.c.id.desc()).limit(limit)
    connection.execute(all_events.delete().where(all_events.c.id.in_(newest.correlate(None))))
    connection.execute(unpublished.delete().where(~sa.exists().where(all_events.c.id >= unpublished.c.first_event)))


def update_queue(connection: sa.Connection, summaries: Mapping[int, Summary]) -> None:
    """Write each case's consensus to its row in the queue. Few summaries differ, so each takes one statement."""
    cases_with = defaultdict(list)
    for case, summary in summaries.items():
        cases_with[summary].append(case)
    rows = [{"numbers": listed(numbers), **summary._asdict()} for summary, numbers in cases_with.items()]
    if rows:
        connection.execute(_UPDATE_QUEUE, rows)


def last_number(connection: sa.Connection) -> int:
    """Return the number of the newest event, or zero."""
    return connection.scalar(_LAST) or 0


def cases_decided(connection: sa.Connection, *, after: int, before: int | None = None) -> set[int]:
    """Return the cases whose consensus may have changed between two events."""
    query = sa.select(events.c.case).where(events.c.id > after, events.c.action != "shown", COUNTS)
    return set(connection.scalars(query if before is None else query.where(events.c.id < before)))


def acts_on(connection: sa.Connection, numbers: Collection[int], last_event: int | None = None) -> dict[int, list[Act]]:
    """Return what decides each of these cases' labels, in order, now or as of an event."""
    columns = (cases.c.case_id if name == "case_id" else events.c[name] for name in Act._fields)
    query = sa.select(*columns).join_from(events, cases).where(*_deciding_on(numbers)).order_by(events.c.id + 0)
    found: dict[int, list[Act]] = {number: [] for number in numbers}
    for act in map(Act._make, connection.execute(query).all()):
        if last_event is None or act.id <= last_event:
            found[act.case].append(act)
    return found


def consensus_of_cases(
    connection: sa.Connection, last_event: int | None = None, scale: int | None = None
) -> dict[int, Consensus]:
    """Return the consensus on every case that anyone has answered or skipped, now or as of an event.

    Args:
        scale: The id of the scale to apply, if not the one in force.
    """
    classes = (scales.in_force(connection) if scale is None else scales.get(connection, scale)).classes
    query = _DECIDING if last_event is None else _DECIDING.where(events.c.id <= last_event)
    return _consensus_by_case(connection.execute(query), classes)


def ruling_on(connection: sa.Connection, case: int, *, after: int = 0) -> LoggedEvent | None:
    """Return the ruling that decides a case, if it has one that came after the given event."""
    return first_record(LoggedEvent, connection.execute(_RULINGS_SINCE, {"case": case, "after": after}))


def answer_since(connection: sa.Connection, shown: LoggedEvent, actions: Sequence[str] = ANSWERS) -> LoggedEvent | None:
    """Return the latest answer that a showing's reader has given to its case since the showing."""
    # Given the reader too, SQLite would go through all of that reader's events.
    values = {"case": shown.case, "after": shown.id, "actions": actions}
    later = as_records(LoggedEvent, connection.execute(_ANSWERS_SINCE, values))
    return next((answer for answer in later if answer.reader == shown.reader), None)


def current_rulings(connection: sa.Connection, *, search: str = "", limit: int | None = None) -> list[LoggedEvent]:
    """Return the ruling that decides each adjudicated case, newest first.

    Args:
        search: Part of a case's id.
    """
    latest = sa.select(sa.func.max(events.c.id)).where(events.c.action == "adjudicated", NOT_RETRACTED)
    query = _IN_FORCE.where(events.c.id.in_(latest.group_by(events.c.case)), id_contains(search))
    return as_records(LoggedEvent, connection.execute(query.limit(limit)))


def current_labels(
    connection: sa.Connection, last_event: int | None = None, scale: int | None = None
) -> dict[int, str]:
    """Return the label of each case that has one, now or as of an event and a scale."""
    return {case: each.label for case, each in consensus_of_cases(connection, last_event, scale).items() if each.label}


def count_changes_after(connection: sa.Connection, last_event: int) -> int:
    """Count the answers that were given, adjudicated or retracted since an event, but for those to locked cases."""
    query = sa.select(sa.func.count()).where(events.c.id > last_event, events.c.action.not_in(("shown", "skipped")))
    return connection.scalar(query.where(COUNTS, events.c.case.not_in(LOCKED))) or 0


def by_operation(connection: sa.Connection, operation: str) -> LoggedEvent | None:
    """Return the event that was logged under an operation, if one was."""
    return first_record(LoggedEvent, connection.execute(_BY_OPERATION, {"operation": operation}))


def last_undoable(connection: sa.Connection, reader: str, *, adjudicating: bool) -> LoggedEvent | None:
    """Return the reader's newest answer or skip, on whichever page, or else their newest act as an adjudicator."""
    return first_record(LoggedEvent, connection.execute(_UNDOABLE, {"reader": reader, "adjudicating": adjudicating}))


def current_answers(
    connection: sa.Connection, *, reader: str | None = None, search: str = "", limit: int | None = None
) -> list[LoggedEvent]:
    """Return the event behind each reader's present answer to each case, newest first.

    Args:
        search: Part of a case's id.
        limit: Look only at this many of the newest answers.
    """
    query = _IN_FORCE.where(events.c.action.in_(ANSWERS), id_contains(search))
    if reader:
        query = query.where(events.c.reader == reader)
    return _latest_answers(connection.execute(query.limit(limit)))


def answers_to(connection: sa.Connection, case: int) -> list[LoggedEvent]:
    """Return the event behind each reader's present answer to one case, newest first."""
    return _latest_answers(connection.execute(_ANSWERS_TO_CASE, {"case": case}))


def note_predictions_seen(connection: sa.Connection, reader: str, numbers: Sequence[int]) -> None:
    """Record that a reader has seen these cases' predictions, so that their later answers are marked."""
    if numbers:
        first_time = insert_if_new(predictions_seen).values(reader=reader, at=now())
        connection.execute(first_time, [{"case": number} for number in numbers])


def seen(connection: sa.Connection, reader: str, case: int) -> Seen:
    """Return what a reader has ever seen of the model's work on a case."""
    return Seen._make(connection.execute(_SEEN, {"reader": reader, "case": case}).one())


def note_outline_seen(connection: sa.Connection, reader: str, case: int) -> None:
    """Record that a reader has seen a case's automatic outline, so that their later answers are marked."""
    connection.execute(insert_if_new(outlines_seen).values(reader=reader, case=case, at=now()))


def outlines_first_seen(connection: sa.Connection) -> dict[tuple[str, int], datetime]:
    """Return when each outline was first seen, by the reader and the case's number."""
    return {(reader, case): at for reader, case, at in connection.execute(outlines_seen.select())}


def timeline(connection: sa.Connection, last_event: int) -> list[Step]:
    """Return who did what by which route, in order, up to an event.

    Practice reads, repeat reads and the locked cases are left out.
    """
    counted = COUNTS & events.c.case.not_in(LOCKED)
    query = sa.select(*events.c[Step._fields]).where(events.c.id <= last_event, counted).order_by(events.c.id)
    return list(map(Step._make, connection.execute(query)))


def everything(connection: sa.Connection) -> list[LoggedEvent]:
    """Return every event, in order."""
    return as_records(LoggedEvent, connection.execute(EVENTS.order_by(events.c.id)))


def histories(connection: sa.Connection, numbers: Collection[int]) -> dict[int, list[LoggedEvent]]:
    """Return every event of these cases but their showings and repeat reads, in order."""
    found: dict[int, list[LoggedEvent]] = {number: [] for number in numbers}
    query = EVENTS.where(*_deciding_on(numbers)).order_by(events.c.id)
    for event in as_records(LoggedEvent, connection.execute(query)):
        found[event.case].append(event)
    return found


def _deciding_on(numbers: Collection[int]) -> tuple[sa.ColumnElement[bool], ...]:
    return IsAmong(events.c.case, listed(numbers)), events.c.action != "shown", COUNTS


def _latest_answers(newest_first: sa.Result) -> list[LoggedEvent]:
    latest = {(each.reader, each.case): each for each in reversed(as_records(LoggedEvent, newest_first))}
    return sorted(latest.values(), key=lambda each: -each.id)


def _consensus_by_case(rows: sa.Result, scale: Sequence[str]) -> dict[int, Consensus]:
    return {case: consensus_label(list(own), scale) for case, own in groupby(rows, key=lambda row: row.case)}
