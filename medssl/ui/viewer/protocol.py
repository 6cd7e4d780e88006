"""The server's half of what the viewer and the marker share. static/screen.js and outbox.js are the other half.

The browser keeps one message in flight, and resends it until a reply names its operation as confirmed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import streamlit as st
from pydantic import TypeAdapter, ValidationError

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.ui.components import pack
from medssl.ui.session import current_reader

SHARED_FILES = (
    "viewer.css",
    "crosshair.css",
    "unpack.js",
    "planes.js",
    "overlay.js",
    "pointer.js",
    "keys.js",
    "crosshair.js",
    "outbox.js",
    "screen.js",
)


@dataclass(frozen=True, kw_only=True)
class ScreenState:
    """What one tab is being shown. It is replaced whole, so an interrupted rerun cannot leave half of it.

    Attributes:
        confirmed: The operation of the last message that was dealt with.
        problem: What went wrong with the last message.
        slices: The whole slices that the last message asked for, or why each cannot be shown, by number.
    """

    confirmed: str | None = None
    problem: str | None = None
    slices: Mapping[int, Crop | str] = field(default_factory=dict)


State = TypeVar("State", bound=ScreenState)


def reply(state: ScreenState, header: Mapping[str, object], crop: Crop | None = None) -> bytes:
    """Pack a screen's own header with its state and its images: first `crop`, and then the slices."""
    images: dict[int | None, Crop] = {None: crop} if crop else {}
    images |= {number: each for number, each in state.slices.items() if isinstance(each, Crop)}
    shared = {
        "reader": current_reader(),
        "confirmed": state.confirmed,
        "problem": state.problem,
        "refused": {number: each for number, each in state.slices.items() if number not in images},
        "images": [_described(number, image) for number, image in images.items()],
    }
    return pack({**header, **shared}, *(image.voxels.tobytes() for image in images.values()))


def after_message(
    key: str, state: State, messages: TypeAdapter, act: Callable[[State, Any], State], *, resent: tuple[type, ...] = ()
) -> State:
    """Return the state that follows the message which the component with this key has just sent.

    Args:
        act: Commits a message. It is given the state with that message already confirmed.
        resent: The kinds of message that stay unconfirmed if they fail, so that the browser tries them again.
    """
    try:
        message = messages.validate_python(st.session_state[key]["message"])
    except ValidationError:
        return replace(state, problem="The message was garbled. Reload the page.")
    if message.operation == state.confirmed:
        return state
    confirmed = replace(state, confirmed=message.operation, problem=None, slices={})
    try:
        return act(confirmed, message)
    except MedsslError as error:
        return replace(state if isinstance(message, resent) else confirmed, problem=str(error))


def _described(number: int | None, image: Crop) -> dict[str, Any]:
    return {
        "number": number,
        "bytes": image.voxels.nbytes,
        "size": image.voxels.shape[2::-1],
        "channels": image.voxels.shape[3],
        "spacing": image.spacing_mm.tolist(),
        "affine": image.affine[:3].tolist(),
        "thickness": image.thickness_mm,
        "centre": image.centre.tolist(),
        "hounsfield": image.hounsfield,
        "placed": image.placed,
    }
