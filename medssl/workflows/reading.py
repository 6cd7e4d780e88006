"""Reading: the queue shows a case, and the reader's answer names that showing."""

import uuid
from dataclasses import dataclass

from pydantic import BaseModel, Field

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store import cases, log
from medssl.store.project import Project
from medssl.workflows.crops import load_crops

SKIP_REASONS = ("No reason given", "Not sure", "Poor image", "Needs the whole scan", "No time")


class Answer(BaseModel):
    """What the viewer sends. It has a label, or else the reason for a skip.

    It carries its own case, so it cannot land on whichever case the server thinks is current.
    """

    showing: str = Field(max_length=64)
    case: int = Field(ge=1, lt=2**62)
    label: str | None = None
    reason: str | None = None
    seconds: float = Field(ge=0, allow_inf_nan=False)


@dataclass(frozen=True)
class Showing:
    id: str
    case: int
    case_id: str
    crop: Crop


@dataclass(frozen=True)
class Tally:
    n_cases: int
    n_labelled: int
    n_skipped: int

    @property
    def n_unanswered(self) -> int:
        return self.n_cases - self.n_labelled - self.n_skipped


def tally(project: Project) -> Tally:
    """A case counts as skipped only while it has no label."""
    with project.database.reading() as connection:
        n_labelled = log.count_cases(connection, "labelled")
        n_answered = log.count_cases(connection, "labelled", "skipped")
        return Tally(cases.last_number(connection), n_labelled, n_answered - n_labelled)


def show_next(project: Project, reader: str, *, answer: Answer | None = None, skips_after: int = 0) -> Showing | None:
    """Log `answer`, and the showing of the next case, in one commit. Returns None when the queue is empty.

    Args:
        answer: Sending it again changes nothing.
        skips_after: Cases that the reader skipped up to this event are offered again.
    """
    with project.database.writing() as connection:
        if answer:
            if not log.was_shown(connection, answer.showing, answer.case, reader):
                raise MedsslError("This answer is for a case that you were not shown. Reload the page.")
            log.append(connection, [_answered(project, reader, answer)])
        if not (case := log.next_in_queue(connection, reader, skips_after)):
            return None
        # A resent answer leads to the same id, so that one showing is not logged as two.
        showing = (uuid.uuid5(uuid.UUID(answer.showing), str(case.id)) if answer else uuid.uuid4()).hex
        shown = log.Event(
            operation=showing, case=case.id, action="shown", reader=reader, route="queue", prediction_visible=False
        )
        log.append(connection, [shown])
    return Showing(showing, case.id, case.case_id, next(load_crops(project, [case])))


def log_position(project: Project) -> int:
    """The `skips_after` that brings back every case skipped so far."""
    with project.database.reading() as connection:
        return log.last_number(connection)


def _answered(project: Project, reader: str, answer: Answer) -> log.Event:
    if not (answer.label in project.classes if answer.label else answer.reason in SKIP_REASONS):
        raise MedsslError("This answer is neither one of the project's classes nor a skip. Reload the page.")
    return log.Event(
        operation=f"{answer.showing}-answer",
        case=answer.case,
        action="labelled" if answer.label else "skipped",
        reader=reader,
        route="queue",
        label=answer.label,
        reason=None if answer.label else answer.reason,
        seconds=round(answer.seconds, 2),
        prediction_visible=False,
    )
