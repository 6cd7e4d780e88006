"""The server's half of the viewer: it takes a message, commits it, and confirms it along with what comes next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated

import streamlit as st
from pydantic import Field, TypeAdapter, ValidationError
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.store.cases import WithdrawnError
from medssl.store.log import Route
from medssl.ui.session import current_project, current_reader
from medssl.ui.viewer.messages import pack
from medssl.workflows.reading import reading, slices
from medssl.workflows.reading.answers import Answer, SliceRequest, Undo

_FILES = Path(__file__).parents[1] / "static"
_HTML, _CSS = ((_FILES / name).read_text("utf-8") for name in ("viewer.html", "viewer.css"))
# An inline component is one module, so its files are joined and not imported.
_SCRIPTS = ("planes.js", "overlay.js", "pointer.js", "keys.js", "outbox.js", "form.js", "viewer.js")
_JS = "\n".join((_FILES / name).read_text("utf-8") for name in _SCRIPTS)
_MESSAGES: TypeAdapter[Answer | Undo | SliceRequest] = TypeAdapter(
    Annotated[Answer | Undo | SliceRequest, Field(discriminator="kind")]
)


@dataclass(frozen=True)
class ViewerState:
    """What one tab is being shown. It is replaced whole, so an interrupted rerun cannot leave half of it.

    Attributes:
        confirmed: The operation of the last message that was dealt with.
        problem: What went wrong with the last message.
        whole: The whole slice that the last message asked for.
    """

    desk: reading.ReaderSession
    turn: reading.NextCase
    confirmed: str | None = None
    problem: str | None = None
    whole: Crop | None = None


def current_sitting() -> ViewerState | None:
    """Return what is on this tab's desk. A sitting ends when its tab goes to another page."""
    return st.session_state.get("sitting")


def start_sitting(route: Route, *, case: int | None = None, skips_after: int | None = None) -> None:
    """Show `case`, or the next of the route's queue."""
    desk = _desk(route, skips_after)
    _seat(desk, reading.begin(current_project(), desk, case=case, is_open=runtime.get_instance().is_active_session))


def resume_sitting(route: Route, showing_id: str) -> bool:
    """Show again what the tab already has open. Returns False if that wants no answer any more."""
    desk = _desk(route)
    if turn := reading.resume(current_project(), desk, showing_id):
        _seat(desk, turn)
    return turn is not None


def end_sitting() -> None:
    """Clear the desk, and free its case for other readers."""
    if sitting := current_sitting():
        reading.leave(current_project(), sitting.desk)
        del st.session_state.sitting


def show_viewer() -> ViewerState:
    """Call this inside a fragment, so that an answer reruns nothing else."""
    sitting: ViewerState = st.session_state.sitting
    data = pack(current_project(), sitting.desk, sitting.turn, sitting.whole, sitting.confirmed, sitting.problem)
    _component()(key="viewer", data=data, on_message_change=_take_message)
    return sitting


def _desk(route: Route, skips_after: int | None = None) -> reading.ReaderSession:
    context = get_script_run_ctx()
    assert context is not None
    if skips_after is None:
        earlier = current_sitting()
        skips_after = earlier.desk.skips_after if earlier else 0
    return reading.ReaderSession(current_reader(), context.session_id, route, skips_after)


def _seat(desk: reading.ReaderSession, turn: reading.NextCase) -> None:
    # The viewer may not yet have heard what became of its last message.
    earlier = current_sitting() or ViewerState(desk, turn)
    st.session_state.sitting = replace(earlier, desk=desk, turn=turn, whole=None)


@cache
def _component() -> Callable[..., object]:
    """Registered once for the server, and not at every answer."""
    return st.components.v2.component("medssl_viewer", html=_HTML, css=_CSS, js=_JS)


def _take_message() -> None:
    if not (sitting := current_sitting()):
        return
    project = current_project()
    desk = sitting.desk
    try:
        message = _MESSAGES.validate_python(st.session_state.viewer["message"])
        if message.operation == sitting.confirmed:
            return
        sitting = replace(sitting, problem=None)
        if isinstance(message, SliceRequest):
            # Unlike an answer, a slice that failed is not worth asking for again.
            sitting = replace(sitting, confirmed=message.operation, whole=None)
            sitting = replace(sitting, whole=slices.whole_slice(project, message.case, message.index))
        elif isinstance(message, Undo):
            sitting = _undo(sitting, message)
        else:
            turn = reading.submit(project, desk, message)
            refusal = turn.receipt.sentence if turn.receipt and not turn.receipt.saved else None
            sitting = ViewerState(desk, turn, message.operation, refusal)
    except MedsslError as error:
        sitting = replace(sitting, problem=str(error))
    except ValidationError:
        sitting = replace(sitting, problem="The answer was garbled. Reload the page.")
    st.session_state.sitting = sitting


def _undo(sitting: ViewerState, request: Undo) -> ViewerState:
    try:
        return ViewerState(sitting.desk, reading.undo(current_project(), sitting.desk, request), request.operation)
    except WithdrawnError as error:
        # Left unconfirmed, it would be sent for ever, and no answer could follow it.
        return ViewerState(sitting.desk, replace(sitting.turn, last=None), request.operation, str(error))
