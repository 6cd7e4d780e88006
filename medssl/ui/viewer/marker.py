"""The server's half of marking: it sends a scan a few slices at a time, and takes the reader's marks."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

import streamlit as st
from pydantic import Field, ValidationError

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.ui import tab
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.importing.records import MAX_SLICES
from medssl.workflows.reading import marking, saved_scans
from medssl.workflows.reading.answers import Message

_FILES = Path(__file__).parents[1] / "static"
_SCRIPTS = ("planes.js", "overlay.js", "pointer.js", "keys.js", "outbox.js", "scan.js", "marker.js")
# How marker.js names the scan that it has open.
_HELD = re.compile(r"(?P<id>[0-9]{1,9})(?P<saved> saved)?")


class _Request(Message):
    """`is_saved` says that the tab showed the scan as reopened, so that the points add to those saved before."""

    kind: Literal["slice", "answer", "skip"]
    scan: int = Field(ge=1, lt=2**31)
    first: int = Field(0, ge=0, le=MAX_SLICES)
    points: marking.Points = Field(default=[])
    is_saved: bool = False


@dataclass(frozen=True)
class _Sitting:
    """What one tab is being shown. `confirmed` is the operation of the last message that was dealt with."""

    scan: marking.Waiting | None
    n_waiting: int
    skipped: frozenset[int]
    confirmed: str | None = None
    problem: str | None = None
    slices: dict[int, Crop | str] = field(default_factory=dict)


def start_marking() -> None:
    """Keep the scan that the tab has open, as after a restart of the server, or else take the next."""
    earlier: _Sitting = tab.page_state().get("marking", _Sitting(None, 0, frozenset()))
    with tab.reopened() as held:
        if named := _HELD.fullmatch(held or ""):
            _keep(_resumed(earlier, int(named["id"]), is_saved=bool(named["saved"])))
        elif earlier.scan:
            _keep(_resumed(earlier, earlier.scan.id, is_saved=earlier.scan.is_saved))
        else:
            _keep(_next(earlier))


def reopen(scan_id: int) -> None:
    """Show a saved scan in place of the one that is open, whose unsaved marks stay in the tab."""
    _keep(replace(_sitting(), scan=saved_scans.reopen(current_project(), scan_id), problem=None, slices={}))


def show_marker() -> bool:
    """Call this inside a fragment. Returns whether there is a scan to show."""
    sitting = _sitting()
    crops = {number: each for number, each in sitting.slices.items() if isinstance(each, Crop)}
    header = {
        "reader": current_project().actor.name,
        "scan": sitting.scan and asdict(sitting.scan),
        "waiting": sitting.n_waiting,
        "confirmed": sitting.confirmed,
        "problem": sitting.problem,
        "limits": {"marks": marking.MAX_MARKS, "slices": marking.SLICES_AT_A_TIME},
        "refused": {number: each for number, each in sitting.slices.items() if number not in crops},
        "slices": [
            {
                "number": number,
                "size": crop.voxels.shape[2:0:-1],
                "spacing": crop.spacing_mm.tolist(),
                "affine": crop.affine[:3].tolist(),
                "thickness": crop.thickness_mm,
                "placed": crop.placed,
            }
            for number, crop in crops.items()
        ],
    }
    data = b"".join([json.dumps(header).encode(), b"\n", *(crop.voxels.tobytes() for crop in crops.values())])
    _component()(key="marker", data=data, on_message_change=_take_message)
    return bool(sitting.scan)


def show_problems() -> None:
    for scan, problem in marking.problems(current_project()):
        kept = "The marks are kept, and are cut when a researcher imports a complete copy as a scan to mark."
        st.warning(plain(f"Not every mark on scan {scan} became a case. {problem} {kept}"))


@cache
def _component() -> Callable[..., object]:
    html, css, js = (
        "\n".join((_FILES / name).read_text("utf-8") for name in names)
        for names in (["marker.html"], ["viewer.css", "marker.css"], _SCRIPTS)
    )
    return st.components.v2.component("medssl_marker", html=html, css=css, js=js)


def _sitting() -> _Sitting:
    sitting: _Sitting = tab.page_state()["marking"]
    return sitting


def _keep(sitting: _Sitting) -> None:
    tab.page_state()["marking"] = sitting


def _resumed(earlier: _Sitting, scan_id: int, *, is_saved: bool) -> _Sitting:
    project = current_project()
    scan = marking.resume(project, scan_id)
    if scan and scan.is_saved == is_saved:
        return replace(earlier, scan=scan, n_waiting=marking.count_waiting(project), slices={})
    # A reader's own save may have gone through just before the connection was lost.
    if is_saved or not marking.has_saved(project, scan_id):
        tab.warn(f"Scan {scan_id} was closed: meanwhile it was marked elsewhere, or removed.")
    return _next(earlier)


def _next(earlier: _Sitting) -> _Sitting:
    project = current_project()
    scan = marking.take_next(project, passing_over=earlier.skipped)
    return _Sitting(scan, marking.count_waiting(project), earlier.skipped, earlier.confirmed)


def _take_message() -> None:
    sitting = _sitting()
    try:
        message = _Request.model_validate(st.session_state.marker["message"])
        if message.operation == sitting.confirmed:
            return
        # Even if it fails: the marks stay on the screen, and the reader can try again or skip.
        sitting = replace(sitting, confirmed=message.operation, problem=None, slices={})
        sitting = _act_on(message, sitting)
    except MedsslError as error:
        sitting = replace(sitting, problem=str(error))
    except ValidationError:
        sitting = replace(sitting, problem="The message was garbled. Reload the page.")
    _keep(sitting)


def _act_on(message: _Request, sitting: _Sitting) -> _Sitting:
    project = current_project()
    if message.kind == "skip":
        return _next(replace(sitting, skipped=sitting.skipped | {message.scan}))
    if message.kind == "answer":
        save = saved_scans.add_marks if message.is_saved else marking.save
        save(project, message.scan, message.points)
        return _next(sitting)
    # After a reconnection the tab may be asking for a scan that is no longer the one on show.
    if sitting.scan and sitting.scan.id == message.scan:
        return replace(sitting, slices=marking.slices(project, message.scan, message.first))
    return sitting
