"""What the viewer is told: its case, and what became of its last message. It fetches the voxels for itself."""

import base64
from typing import Any

import numpy as np

from medssl.imaging.measurement import DOUBTS, Measurement
from medssl.store.log import LoggedEvent
from medssl.store.project import Project
from medssl.ui.viewer.desk import Desk
from medssl.ui.viewer.form_header import form_header, study_header
from medssl.workflows.reading import outlines, reading, whole_scans


def next_reply(project: Project, desk: Desk) -> dict[str, Any]:
    """Describe all that an open desk shows, so that a reply makes up for any that was lost. Hold the desk's lock."""
    state = desk.state
    assert state is not None
    showing = state.current.showing
    last = state.current.last
    if state.current.practised or (last and last.action == "practised"):
        # A practice answer is final once its reference has been seen.
        last = None
    has_outline = showing is not None and outlines.is_offered(project, showing)
    desk.n_replies += 1
    return {
        "desk": desk.id,
        "number": desk.n_replies,
        "reader": state.session.reader,
        "confirmed": state.confirmed,
        "problem": state.problem,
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
