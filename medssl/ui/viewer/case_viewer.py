"""The server's half of the viewer: it takes a message, commits it, and confirms it along with what comes next."""

import base64
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import streamlit as st
from pydantic import Field, TypeAdapter

from medssl.errors import MedsslError
from medssl.imaging.measurement import DOUBTS, Measurement
from medssl.store.cases import WithdrawnError
from medssl.store.log import LoggedEvent, Route
from medssl.store.project import Project
from medssl.ui.components import component
from medssl.ui.session import current_project, current_reader
from medssl.ui.streamlit_internals import is_connected, session_id
from medssl.ui.viewer.form_header import form_header, study_header
from medssl.ui.viewer.protocol import SHARED_FILES, ScreenState, after_message, reply
from medssl.workflows.reading import forms, instructions, outlines, reading, whole_scans
from medssl.workflows.reading.answers import Answer, InstructionsRead, NextRequest, OutlineRequest, Undo

_FORM_FILES = ("form.css", "picker.js", "questions.js", "form_keys.js", "form.js", "instructions.js", "captions.js")
_SCAN_FILES = ("scan_scroller.css", "slice_feed.js", "scan_scroller.js")
_FILES = (*SHARED_FILES, *_FORM_FILES, *_SCAN_FILES, "viewer.html", "outline.js", "viewer.js")
_Message = Answer | Undo | NextRequest | InstructionsRead | OutlineRequest
_MESSAGES: TypeAdapter = TypeAdapter(Annotated[_Message, Field(discriminator="kind")])


@dataclass(frozen=True)
class ViewerState(ScreenState):
    """Who is reading in one tab, and the case that they have been given.

    Attributes:
        outline: The outline that the last message asked for, or why it must wait.
        returned: The attempt of the last answer, if the reader must change it.
    """

    session: reading.ReaderSession
    current: reading.NextCase
    outline: Measurement | str | None = None
    returned: str | None = None


def viewer_state() -> ViewerState | None:
    """Return what this tab's viewer shows, if it is open. It is closed when the tab goes to another page."""
    return st.session_state.get("viewer_state")


def open_viewer(route: Route, *, case: int | None = None, skips_after: int | None = None) -> None:
    """Show `case`, or the next of the route's queue."""
    session = _reader_session(route, skips_after)
    _show(session, reading.begin(current_project(), session, case=case, is_open=is_connected))


def resume_viewer(route: Route, showing_id: str) -> bool:
    """Show again what the tab already has open, and return whether that still wants an answer."""
    session = _reader_session(route)
    if current := reading.resume(current_project(), session, showing_id):
        _show(session, current)
    return current is not None


def close_viewer() -> None:
    """Put the viewer away, and free its case for other readers."""
    if state := viewer_state():
        reading.leave(current_project(), state.session)
        del st.session_state.viewer_state


def draw_viewer() -> reading.NextCase:
    """Draw the open viewer, and return what it shows. Call it in a fragment, so that an answer reruns nothing else."""
    project = current_project()
    state: ViewerState = st.session_state.viewer_state
    showing = state.current.showing
    last = state.current.last
    if state.current.practised or (last and last.action == "practised"):
        # A practice answer is final once its reference has been seen.
        last = None
    has_outline = showing is not None and outlines.is_offered(project, showing)
    header = {
        **form_header(project),
        "study": study_header(project),
        "returned": state.returned,
        "feedback": _feedback(state.current),
        "route": state.session.route,
        "tally": vars(state.current.tally),
        "last": last and {"operation": last.operation, "caseId": last.case_id, "label": last.label},
        "showing": showing and _described(project, showing) | {"hasOutline": has_outline},
        "outline": _outline(state.outline) if has_outline else None,
    }
    data = reply(state, header, showing.crop if showing else None)
    component("viewer", *_FILES)(key="viewer", data=data, on_message_change=_take_message)
    return state.current


def _described(project: Project, showing: reading.Showing) -> dict[str, Any]:
    kept = showing.case.kept
    practice = showing.practice
    shown_metadata = project.settings.shown_metadata
    return {
        "id": showing.id,
        "case": showing.case.id,
        "caseId": showing.case.case_id,
        "inRound": showing.route == "round",
        "hasScan": whole_scans.has_scan(showing.case),
        # It would tell a reader that someone disagreed with them, just as they are about to revise their answer.
        "adjudicated": showing.adjudicated and project.actor.may_act_as("researcher"),
        "own": showing.own and _answer(showing.own),
        "undone": showing.undone and _answer(showing.undone),
        "ruling": showing.ruling and _answer(showing.ruling),
        "others": list(map(_answer, showing.others)),
        "prediction": showing.prediction,
        "metadata": [(name, _readable(kept[name])) for name in shown_metadata if kept.get(name) not in (None, "")],
        "practice": practice and {"position": practice.position, "total": practice.total},
    }


def _readable(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _feedback(current: reading.NextCase) -> dict[str, Any] | None:
    """Return a practice case's reference, which no tab is sent before its reader's own answer is saved."""
    showing = current.showing
    if not (current.practised and showing and (practice := showing.practice)):
        return None
    return {"given": current.practised, "reference": practice.reference, "explanation": practice.explanation}


def _outline(outline: Measurement | str | None) -> dict[str, Any] | str | None:
    if not isinstance(outline, Measurement):
        return outline
    return {
        "mask": base64.b64encode(np.packbits(outline.mask).tobytes()).decode(),
        "start": outline.mask_start.tolist(),
        "size": outline.mask.shape[::-1],
        "centre": outline.centre.tolist(),
        "axes": [outline.long_axis.tolist(), outline.short_axis.tolist()],
        "meanDiameterMm": outline.mean_diameter_mm,
        "volumeMm3": outline.volume_mm3,
        "coreHu": outline.core_hu,
        "solidFraction": outline.solid_fraction,
        "doubt": outline.doubt and DOUBTS[outline.doubt],
    }


def _answer(event: LoggedEvent) -> dict[str, Any]:
    return {name: getattr(event, name) for name in ("reader", "label", "confidence", "note", "callipers", "form")}


def _reader_session(route: Route, skips_after: int | None = None) -> reading.ReaderSession:
    if skips_after is None:
        earlier = viewer_state()
        skips_after = earlier.session.skips_after if earlier else 0
    return reading.ReaderSession(current_reader(), session_id(), route, skips_after)


def _show(session: reading.ReaderSession, current: reading.NextCase) -> None:
    # The browser may not yet have heard what became of its last message.
    earlier = viewer_state() or ViewerState(session, current)
    # An outline is on record as seen, so it must still arrive, but never with another case.
    outline = earlier.outline if _case_number(earlier.current) == _case_number(current) else None
    st.session_state.viewer_state = replace(earlier, session=session, current=current, outline=outline)


def _case_number(current: reading.NextCase) -> int | None:
    return current.showing.case.id if current.showing else None


def _take_message() -> None:
    if state := viewer_state():
        # Unlike an answer, a request that failed is not worth asking for again.
        state = replace(state, returned=None)
        st.session_state.viewer_state = after_message("viewer", state, _MESSAGES, _act_on, resent=(Answer, Undo))


def _act_on(state: ViewerState, message: _Message) -> ViewerState:
    project = current_project()
    state = replace(state, outline=None)
    if isinstance(message, OutlineRequest):
        showing = state.current.showing
        # After a restart the tab may be about to get another case, whose outline nobody asked for.
        if message.abandoned or not showing or showing.case.id != message.case:
            return state
        try:
            return replace(state, outline=outlines.reveal(project, state.session.reader, showing))
        except MedsslError as error:
            return replace(state, problem=str(error))
    if isinstance(message, InstructionsRead):
        instructions.note_read(project, message.digest)
        return state
    if isinstance(message, NextRequest):
        # After a restart, the tab may have been given its next case already.
        if not state.current.practised:
            return state
        return replace(state, current=reading.begin(project, state.session, is_open=is_connected))
    if isinstance(message, Answer):
        return _take_answer(project, state, message)
    try:
        return replace(state, current=reading.undo(project, state.session, message))
    except WithdrawnError as error:
        # Left unconfirmed, it would be sent for ever, and no answer could follow it.
        return replace(state, current=replace(state.current, last=None), problem=str(error))


def _take_answer(project: Project, state: ViewerState, answer: Answer) -> ViewerState:
    showing = state.current.showing
    is_practice = showing and showing.practice and showing.id == answer.operation and answer.label
    try:
        if is_practice and reading.hand_in(project, answer).saved:
            return replace(state, current=replace(state.current, practised=answer.label))
        current = reading.submit(project, state.session, answer)
    except forms.UnfitAnswerError as error:
        # The changed answer will name the same showing, so that must not count as confirmed.
        current = reading.resume(project, state.session, answer.operation) or state.current
        return replace(state, current=current, confirmed=None, returned=answer.attempt, problem=f"Not saved. {error}")
    refusal = current.receipt.sentence if current.receipt and not current.receipt.saved else None
    return replace(state, current=current, problem=refusal)
