"""The server's half of marking: it sends a scan a few slices at a time, and takes the reader's marks."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Literal, Self

import streamlit as st
from pydantic import Field, TypeAdapter

from medssl.imaging.crop import Crop
from medssl.ui import tab
from medssl.ui.components import component, pack
from medssl.ui.session import current_project, current_reader
from medssl.ui.text import plain
from medssl.ui.viewer.protocol import SHARED_FILES, ScreenState, after_message, described_image
from medssl.workflows.importing.records import MAX_SLICES
from medssl.workflows.reading import marking, saved_scans
from medssl.workflows.reading.answers import Message

_FILES = (*SHARED_FILES, "marker.html", "marker.css", "scan.js", "marker.js")
# How marker.js names the scan that it has open.
_HELD = re.compile(r"(?P<id>[0-9]{1,9})(?P<saved> saved)?")


class _MarkerMessage(Message):
    """`is_saved` says that the tab showed the scan as reopened, so that the points add to those saved before."""

    kind: Literal["slice", "answer", "skip"]
    scan: int = Field(ge=1, lt=2**31)
    first: int = Field(0, ge=0, le=MAX_SLICES)
    points: marking.Points = Field(default=[])
    is_saved: bool = False


_MESSAGES = TypeAdapter(_MarkerMessage)


@dataclass(frozen=True)
class MarkerState(ScreenState):
    """The scan that one tab has open, and the ids of those that it has skipped.

    Attributes:
        slices: The whole slices that the last message asked for, or why each cannot be shown, by number.
    """

    scan: marking.Waiting | None = None
    n_waiting: int = 0
    skipped: frozenset[int] = frozenset()
    slices: Mapping[int, Crop | str] = field(default_factory=dict)

    def confirming(self, operation: str) -> Self:
        """Drop the last message's slices too."""
        return replace(super().confirming(operation), slices={})


def start_marking() -> None:
    """Keep the scan that the tab has open, as after a restart of the server, or else take the next."""
    earlier: MarkerState = tab.page_state().get("marking", MarkerState())
    with tab.reopened() as held:
        if named := _HELD.fullmatch(held or ""):
            _keep(_resumed(earlier, int(named["id"]), is_saved=bool(named["saved"])))
        elif earlier.scan:
            _keep(_resumed(earlier, earlier.scan.id, is_saved=earlier.scan.is_saved))
        else:
            _keep(_next(earlier))


def reopen(scan_id: int) -> None:
    """Show a saved scan in place of the one that is open, whose unsaved marks stay in the tab."""
    _keep(replace(_state(), scan=saved_scans.reopen(current_project(), scan_id), problem=None, slices={}))


def draw_marker() -> bool:
    """Draw the marker, and return whether it has a scan to show. Call this inside a fragment."""
    state = _state()
    images = {number: each for number, each in state.slices.items() if isinstance(each, Crop)}
    header = {
        "reader": current_reader(),
        "confirmed": state.confirmed,
        "problem": state.problem,
        "refused": {number: each for number, each in state.slices.items() if number not in images},
        "images": [
            {"number": number, "bytes": each.voxels.nbytes, **described_image(each)} for number, each in images.items()
        ],
        "scan": state.scan and asdict(state.scan),
        "waiting": state.n_waiting,
        "limits": {"marks": marking.MAX_MARKS, "slices": marking.SLICES_AT_A_TIME},
    }
    data = pack(header, *(each.voxels.tobytes() for each in images.values()))
    component("marker", *_FILES)(key="marker", data=data, on_message_change=_take_message)
    return bool(state.scan)


def show_problems() -> None:
    """Warn of each scan on which some mark could not be cut into a case."""
    for scan, problem in marking.problems(current_project()):
        kept = "The marks are kept, and are cut when a researcher imports a complete copy as a scan to mark."
        st.warning(plain(f"Not every mark on scan {scan} became a case. {problem} {kept}"))


def _state() -> MarkerState:
    return tab.page_state()["marking"]


def _keep(state: MarkerState) -> None:
    tab.page_state()["marking"] = state


def _resumed(earlier: MarkerState, scan_id: int, *, is_saved: bool) -> MarkerState:
    project = current_project()
    scan = marking.resume(project, scan_id)
    if scan and scan.is_saved == is_saved:
        return replace(earlier, scan=scan, n_waiting=marking.count_waiting(project), slices={})
    # A reader's own save may have gone through just before the connection was lost.
    if is_saved or not marking.has_saved(project, scan_id):
        tab.warn(f"Scan {scan_id} was closed: meanwhile it was marked elsewhere, or removed.")
    return _next(earlier)


def _next(earlier: MarkerState) -> MarkerState:
    project = current_project()
    scan = marking.take_next(project, passing_over=earlier.skipped)
    return replace(earlier, scan=scan, n_waiting=marking.count_waiting(project), problem=None, slices={})


def _take_message() -> None:
    read = partial(_MESSAGES.validate_python, st.session_state["marker"]["message"])
    # A message that fails is confirmed too: the marks stay on the screen, and the reader can try again or skip.
    _keep(after_message(_state(), read, _act_on))


def _act_on(state: MarkerState, message: _MarkerMessage) -> MarkerState:
    project = current_project()
    if message.kind == "skip":
        return _next(replace(state, skipped=state.skipped | {message.scan}))
    if message.kind == "answer":
        save = saved_scans.add_marks if message.is_saved else marking.save
        save(project, message.scan, message.points)
        return _next(state)
    # After a reconnection the tab may be asking for a scan that is no longer the one on show.
    if state.scan and state.scan.id == message.scan:
        return replace(state, slices=marking.slices(project, message.scan, message.first))
    return state
