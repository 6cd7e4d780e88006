"""The server's half of marking: it sends a scan a few slices at a time, and takes the reader's marks."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

import streamlit as st
from pydantic import Field, ValidationError

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.answers import Message
from medssl.workflows.intake import marking

_FILES = Path(__file__).parent / "static"
_SCRIPTS = ("planes.js", "overlay.js", "pointer.js", "keys.js", "outbox.js", "scan.js", "marker.js")


class _Request(Message):
    kind: Literal["slice", "answer", "skip"]
    scan: int = Field(ge=1, lt=2**31)
    first: int = Field(0, ge=0, le=marking.MAX_SLICES)
    points: marking.Points = Field(default=[])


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
    earlier = st.session_state.get("marking")
    st.session_state.marking = _next(frozenset(), earlier and earlier.confirmed)


def show_marker() -> bool:
    """Call this inside a fragment. Returns whether there is a scan to show."""
    sitting: _Sitting = st.session_state.marking
    crops = {number: each for number, each in sitting.slices.items() if isinstance(each, Crop)}
    header = {
        "reader": current_project().actor.name,
        "scan": sitting.scan and vars(sitting.scan),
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


def _next(skipped: frozenset[int], confirmed: str | None) -> _Sitting:
    project = current_project()
    return _Sitting(
        marking.take_next(project, passing_over=skipped), marking.count_waiting(project), skipped, confirmed
    )


def _take_message() -> None:
    project, sitting = current_project(), st.session_state.marking
    try:
        message = _Request.model_validate(st.session_state.marker["message"])
        if message.operation == sitting.confirmed:
            return
        # Even if it fails: the marks stay on the screen, and the reader can try again or skip.
        sitting = replace(sitting, confirmed=message.operation, problem=None, slices={})
        if message.kind == "slice":
            # After a reconnection the tab may be asking for a scan that is no longer the one on show.
            if sitting.scan and sitting.scan.id == message.scan:
                sitting = replace(sitting, slices=marking.slices(project, message.scan, message.first))
        elif message.kind == "skip":
            sitting = _next(sitting.skipped | {message.scan}, message.operation)
        else:
            marking.save(project, message.scan, message.points)
            sitting = _next(sitting.skipped, message.operation)
    except MedsslError as error:
        sitting = replace(sitting, problem=str(error))
    except ValidationError:
        sitting = replace(sitting, problem="The message was garbled. Reload the page.")
    st.session_state.marking = sitting
