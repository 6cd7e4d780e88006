"""The viewer within a page, which opens it, draws it and closes it. Its answers go to case_routes.py."""

from contextlib import AbstractContextManager
from dataclasses import replace

import streamlit as st

from medssl.store.log import Route
from medssl.ui.components import component
from medssl.ui.session import current_project, current_reader
from medssl.ui.streamlit_internals import is_connected, session_id
from medssl.ui.viewer.case_replies import next_reply
from medssl.ui.viewer.desk import Desk, ViewerState
from medssl.ui.viewer.protocol import SHARED_FILES
from medssl.workflows.reading import reading

_FORM_FILES = ("form.css", "picker.js", "questions.js", "form_keys.js", "form.js", "instructions.js", "captions.js")
_SCAN_FILES = ("scan_scroller.css", "slice_feed.js", "scan_scroller.js")
_DESK_FILES = ("fetching.js", "crops.js", "desk.js")
_FILES = (*SHARED_FILES, *_FORM_FILES, *_SCAN_FILES, *_DESK_FILES, "viewer.html", "outline.js", "viewer.js")


def holding_answers() -> AbstractContextManager[object]:
    """Keep this tab's messages waiting for the length of a block, which decides by the state that it finds."""
    return _desk().lock


def viewer_state() -> ViewerState | None:
    """Return what this tab's viewer shows, if it is open. It is closed when the tab goes to another page."""
    return _desk().state


def open_viewer(route: Route, *, case: int | None = None, skips_after: int | None = None) -> None:
    """Show `case`, or the next of the route's queue."""
    with holding_answers():
        session = _reader_session(route, skips_after)
        _show(session, reading.begin(current_project(), session, case=case, is_open=is_connected))


def resume_viewer(route: Route, showing_id: str) -> bool:
    """Show again what the tab already has open, and return whether that still wants an answer."""
    with holding_answers():
        session = _reader_session(route)
        if current := reading.resume(current_project(), session, showing_id):
            _show(session, current)
    return current is not None


def close_viewer() -> None:
    """Put the viewer away, and free its case for other readers."""
    desk = _desk()
    with desk.lock:
        if desk.state:
            reading.leave(current_project(), desk.state.session)
            desk.state = None
            # A message that is still on its way must not reach whichever viewer is opened next.
            desk.n_heard = desk.n_replies + 1


def draw_viewer() -> reading.NextCase:
    """Draw the open viewer, and return what it shows.

    Call it in a fragment. The viewer reruns that when it has run out of cases, or has got one again by an undo.
    """
    desk = _desk()
    with desk.lock:
        state = desk.state
        reply = next_reply(current_project(), desk)
    assert state is not None
    component("viewer", *_FILES)(key="viewer", data=reply, on_reached_change=lambda: None)
    return state.current


def _desk() -> Desk:
    if "desk" not in st.session_state:
        st.session_state.desk = Desk(current_project().actor)
    desk: Desk = st.session_state.desk
    return desk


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
    _desk().state = replace(earlier, session=session, current=current, outline=outline)


def _case_number(current: reading.NextCase) -> int | None:
    return current.showing.case.id if current.showing else None
