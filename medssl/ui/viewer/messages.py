"""What the server sends to the viewer."""

import json
from typing import Any

from medssl.imaging.crop import Crop
from medssl.store.consensus import EXCLUSIONS
from medssl.store.log import LoggedEvent
from medssl.store.project import Project
from medssl.ui.charts.palette import class_colours
from medssl.workflows.reading.answers import CONFIDENCES, MAX_NOTE, SKIP_REASONS
from medssl.workflows.reading.reading import NextCase, ReaderSession


def pack(
    project: Project,
    desk: ReaderSession,
    turn: NextCase,
    whole: Crop | None,
    confirmed: str | None,
    problem: str | None,
) -> bytes:
    """A header's length, the header as JSON, then the voxels. Only a message that is all bytes stays bytes."""
    header: dict[str, Any] = {
        "classes": list(class_colours(project.classes).items()),
        "exclusions": EXCLUSIONS,
        "reasons": SKIP_REASONS,
        "confidences": CONFIDENCES,
        "maxNote": MAX_NOTE,
        "reader": desk.reader,
        "route": desk.route,
        "tally": vars(turn.tally),
        "last": turn.last and {"operation": turn.last.operation, "caseId": turn.last.case_id, "label": turn.last.label},
        "confirmed": confirmed,
        "problem": problem,
        "showing": None,
    }
    crops = []
    if showing := turn.showing:
        crops = [showing.crop, whole] if whole else [showing.crop]
        header["showing"] = {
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
    header["images"] = list(map(_described, crops))
    text = json.dumps(header).encode()
    return b"".join([len(text).to_bytes(4, "little"), text, *(crop.voxels.tobytes() for crop in crops)])


def _described(crop: Crop) -> dict[str, Any]:
    return {
        "bytes": crop.voxels.nbytes,
        "size": crop.voxels.shape[2::-1],
        "channels": crop.voxels.shape[3],
        "spacing": crop.spacing_mm.tolist(),
        "thickness": crop.thickness_mm,
        "centre": crop.centre.tolist(),
        "hounsfield": crop.hounsfield,
        "placed": crop.placed,
    }


def _answer(event: LoggedEvent) -> dict[str, Any]:
    return {name: getattr(event, name) for name in ("reader", "label", "confidence", "note", "callipers")}
