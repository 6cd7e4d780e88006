"""Logs a reader's answer exactly once, and only against the showing that it names."""

from dataclasses import dataclass

from medssl.errors import MedsslError
from medssl.store import cases, log
from medssl.store.database.transactions import Connection
from medssl.store.log import LoggedEvent
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.reading.answers import Answer
from medssl.workflows.reading.forms import check_answer

# An answer that comes by one of these routes has its own action, which keeps it from counting as a read.
_ACTIONS: dict[log.Route, log.Action] = {"adjudication": "adjudicated", "practice": "practised", "repeat": "repeated"}
_GIVEN = ("label", "confidence", "note", "callipers", "form")


@dataclass(frozen=True)
class Receipt:
    """What became of an answer. Sending it again would change nothing, whether or not it was saved."""

    operation: str
    saved: bool
    sentence: str


def require_role(project: Project, route: log.Route) -> None:
    """Refuse an actor who may not answer by this route."""
    project.require("researcher" if route == "adjudication" else "reader")


def log_answer(connection: Connection, project: Project, reader: str, answer: Answer) -> Receipt:
    """Log an answer, unless its case was withdrawn or answered in some other way while it was on the screen."""
    shown = log.by_operation(connection, answer.operation)
    if not shown or (shown.action, shown.case, shown.reader) != ("shown", answer.case, reader):
        raise MedsslError("This answer is for a case that you were not shown. Reload the page.")
    require_role(project, shown.route)

    def refuse(cause: str) -> Receipt:
        return Receipt(answer.operation, saved=False, sentence=f"Not saved: {cause}.")

    case = cases.get(connection, shown.case)
    if case.withdrawn_at:
        return refuse("that case was withdrawn or removed from the project while you had it open")
    event = _as_event(connection, project, shown, case, answer)
    if logged := _answer_to(connection, shown):
        # A duplicated tab has the same showing open, so a second answer to it need not be a resend.
        if any(getattr(logged, name) != getattr(event, name) for name in _GIVEN):
            return refuse(f"another tab has already sent “{logged.label or 'skip'}” for {case.case_id}")
    elif newer := _overtaken_by(connection, shown):
        who = f"{newer.reader} has ruled" if newer.action == "adjudicated" else "you have answered"
        return refuse(f"{who} “{newer.label}” for {case.case_id} since it was opened here, and that stands")
    else:
        # Only a new answer is checked. One that is sent again was saved, whatever the settings have become.
        check_answer(project, answer)
        log.append(connection, [event])
    done = f"Saved “{answer.label}” for {case.case_id}." if answer.label else f"Skipped {case.case_id}."
    return Receipt(answer.operation, saved=True, sentence=done)


def wants_answer(connection: Connection, shown: LoggedEvent) -> bool:
    """Return whether a showing has had no answer, and has not been overtaken by one given elsewhere."""
    return not (_answer_to(connection, shown) or _overtaken_by(connection, shown))


def practice_answer(connection: Connection, shown: LoggedEvent) -> str | None:
    """Return the answer that was given to this showing, if that was for practice."""
    answer = _answer_to(connection, shown)
    return answer.label if answer and answer.action == "practised" else None


def _answer_to(connection: Connection, shown: LoggedEvent) -> LoggedEvent | None:
    return log.by_operation(connection, _answer_operation(shown))


def _answer_operation(shown: LoggedEvent) -> str:
    return f"{shown.operation}-answer"


def _overtaken_by(connection: Connection, shown: LoggedEvent) -> LoggedEvent | None:
    """Return the newer event, if any, that an answer to this showing would replace without its having been seen."""
    if shown.route == "adjudication":
        return log.ruling_on(connection, shown.case, after=shown.id)
    if action := _ACTIONS.get(shown.route):
        return log.answer_since(connection, shown, actions=[action])
    return log.answer_since(connection, shown)


def _as_event(
    connection: Connection, project: Project, shown: LoggedEvent, case: cases.Case, answer: Answer
) -> log.Event:
    action: log.Action = "skipped"
    if answer.label:
        action = _ACTIONS.get(shown.route) or log.action_for(answer.label)
    callipers = None
    if answer.callipers:
        crop = next(load_crops(project, [case]))
        # As JSON, or a resent answer's tuples would differ from the lists that the log gives back.
        measured = [line.model_dump(mode="json") | {"mm": line.length_mm(crop)} for line in answer.callipers]
        callipers = sorted(measured, key=lambda line: -line["mm"])
    # Asked again, since the prediction may have been opened in another tab meanwhile.
    seen = log.seen(connection, shown.reader, shown.case)
    return log.Event(
        operation=_answer_operation(shown),
        case=shown.case,
        action=action,
        reader=shown.reader,
        route=shown.route,
        label=answer.label,
        reason=None if answer.label else answer.reason,
        seconds=round(answer.seconds, 2),
        prediction_visible=seen.prediction,
        outline_visible=seen.outline,
        confidence=answer.confidence if answer.label else None,
        note=answer.note.strip() or None,
        callipers=callipers,
        form=answer.form or None,
    )
