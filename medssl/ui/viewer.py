"""The server's half of the viewer: it takes an answer, commits it, and confirms it along with the next case."""

import json
from dataclasses import dataclass
from pathlib import Path

import streamlit as st
from pydantic import ValidationError

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.ui.palette import class_colours
from medssl.workflows import reading

_FILES = Path(__file__).parent / "static"
_HTML, _CSS = ((_FILES / name).read_text("utf-8") for name in ("viewer.html", "viewer.css"))
# An inline component is one module, so its files are joined and not imported.
_JS = "\n".join((_FILES / name).read_text("utf-8") for name in ("planes.js", "answers.js", "viewer.js"))


@dataclass(frozen=True)
class Sitting:
    """What one tab is being shown.

    Attributes:
        confirmed: The showing whose answer was last committed.
        problem: Why the last answer was not.
    """

    showing: reading.Showing | None
    skips_after: int
    confirmed: str | None = None
    problem: str | None = None


def start_sitting(project: Project, reader: str, *, skips_after: int | None = None) -> None:
    earlier = st.session_state.get("sitting", Sitting(None, 0))
    skips_after = earlier.skips_after if skips_after is None else skips_after
    showing = reading.show_next(project, reader, skips_after=skips_after)
    st.session_state.sitting = Sitting(showing, skips_after, earlier.confirmed)


def show_viewer(project: Project, reader: str) -> Sitting:
    """Call this inside a fragment, so that an answer reruns nothing else."""

    def take_answer() -> None:
        sitting: Sitting = st.session_state.sitting
        try:
            answer = reading.Answer.model_validate(st.session_state.viewer["answer"])
            if answer.showing != sitting.confirmed:
                showing = reading.show_next(project, reader, answer=answer, skips_after=sitting.skips_after)
                st.session_state.sitting = Sitting(showing, sitting.skips_after, confirmed=answer.showing)
        except (MedsslError, ValidationError) as error:
            problem = str(error) if isinstance(error, MedsslError) else "The answer was garbled. Reload the page."
            st.session_state.sitting = Sitting(sitting.showing, sitting.skips_after, problem=problem)

    sitting: Sitting = st.session_state.sitting
    viewer = st.components.v2.component("medssl_viewer", html=_HTML, css=_CSS, js=_JS)
    viewer(key="viewer", data=_message(project, sitting), on_answer_change=take_answer)
    return sitting


def _message(project: Project, sitting: Sitting) -> bytes:
    """A header's length, the header as JSON, then the voxels. Only a message that is all bytes stays bytes."""
    header = {
        "classes": list(class_colours(project.classes).items()),
        "reasons": reading.SKIP_REASONS,
        "tally": vars(reading.tally(project)),
        "confirmed": sitting.confirmed,
        "problem": sitting.problem,
        "showing": None,
    }
    voxels = b""
    if showing := sitting.showing:
        crop = showing.crop
        voxels = crop.voxels.tobytes()
        header["showing"] = {
            "id": showing.id,
            "case": showing.case,
            "caseId": showing.case_id,
            "size": crop.voxels.shape[2::-1],
            "channels": crop.voxels.shape[3],
            "spacing": crop.spacing_mm.tolist(),
            "centre": crop.centre.tolist(),
            "hounsfield": crop.hounsfield,
            "placed": crop.placed,
        }
    text = json.dumps(header).encode()
    return len(text).to_bytes(4, "little") + text + voxels
