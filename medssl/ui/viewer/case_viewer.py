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
from medssl.store.consensus import EXCLUSIONS
from medssl.store.log import LoggedEvent, Route
from medssl.ui.charts.style import class_colours
from medssl.ui.components import component
from medssl.ui.session import current_project, current_reader
from medssl.ui.streamlit_internals import is_connected, session_id
from medssl.ui.viewer.protocol import SHARED_FILES, ScreenState, after_message, reply
from medssl.workflows.reading import outlines, reading
from medssl.workflows.reading.answers import (
    CONFIDENCES,
    MAX_NOTE,
    SKIP_REASONS,
    Answer,
    OutlineRequest,
    SliceRequest,
    Undo,
)

_FILES = (*SHARED_FILES, "viewer.html", "form.js", "outline.js", "viewer.js")
_Message = Answer | Undo | SliceRequest | OutlineRequest
_MESSAGES: TypeAdapter = TypeAdapter(Annotated[_Message, Field(discriminator="kind")])


@dataclass(frozen=True)
class ViewerState(ScreenState):
    """Who is reading in one tab, and the case that they have been given.

    Attributes:
        outline: The outline that the last message asked for, or why it must wait.
    """

    session: reading.ReaderSession
    current: reading.NextCase
    outline: Measurement | str | None = None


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
    state: ViewerState = st.session_state.viewer_state
    showing = state.current.showing
    last = state.current.last
    has_outline = showing is not None and outlines.is_offered(current_project(), showing)
    header = {
        "classes": list(class_colours(current_project().classes).items()),
        "exclusions": EXCLUSIONS,
        "reasons": SKIP_REASONS,
        "confidences": CONFIDENCES,
        "maxNote": MAX_NOTE,
        "route": state.session.route,
        "tally": vars(state.current.tally),
        "last": last and {"operation": last.operation, "caseId": last.case_id, "label": last.label},
        "showing": showing and _described(showing) | {"hasOutline": has_outline},
        "outline": _outline(state.outline) if has_outline else None,
    }
    data = reply(state, header, showing.crop if showing else None)
    component("viewer", *_FILES)(key="viewer", data=data, on_message_change=_take_message)
    return state.current


def _described(showing: reading.Showing) -> dict[str, Any]:
    return {
        "id": showing.id,
        "case": showing.case.id,
        "caseId": showing.case.case_id,
        "inRound": showing.route == "round",
        "hasScan": bool(showing.case.scan),
        "adjudicated": showing.adjudicated,
        "own": showing.own and _answer(showing.own),
        "undone": showing.undone and _answer(showing.undone),
        "ruling": showing.ruling and _answer(showing.ruling),
        "others": list(map(_answer, showing.others)),
        "prediction": showing.prediction,
    }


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
    return {name: getattr(event, name) for name in ("reader", "label", "confidence", "note", "callipers")}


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
    st.session_state.viewer_state = replace(earlier, session=session, current=current, slices={}, outline=outline)


def _case_number(current: reading.NextCase) -> int | None:
    return current.showing.case.id if current.showing else None


def _take_message() -> None:
    if state := viewer_state():
        # Unlike an answer, a slice that failed is not worth asking for again.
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
    if isinstance(message, SliceRequest):
        return replace(state, slices={message.index: reading.whole_slice(project, message.case, message.index)})
    if isinstance(message, Answer):
        current = reading.submit(project, state.session, message)
        refusal = current.receipt.sentence if current.receipt and not current.receipt.saved else None
        return replace(state, current=current, problem=refusal)
    try:
        return replace(state, current=reading.undo(project, state.session, message))
    except WithdrawnError as error:
        # Left unconfirmed, it would be sent for ever, and no answer could follow it.
        return replace(state, current=replace(state.current, last=None), problem=str(error))
