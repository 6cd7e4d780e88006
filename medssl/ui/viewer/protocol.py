"""The server's half of what the viewer and the marker share. static/screen.js and outbox.js are the other half.

The browser keeps one message in flight, and resends it until a reply names its operation as confirmed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop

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
    """

    confirmed: str | None = None
    problem: str | None = None

    def confirming(self, operation: str) -> Self:
        """Return the state in which a new message is confirmed, and nothing is left of the reply to the last."""
        return replace(self, confirmed=operation, problem=None)


State = TypeVar("State", bound=ScreenState)


def after_message(
    state: State, read: Callable[[], Any], act: Callable[[State, Any], State], *, resent: tuple[type, ...] = ()
) -> State:
    """Return the state that follows a message.

    Args:
        read: Validates the message, and returns it.
        act: Commits a message. It is given the state with that message already confirmed.
        resent: The kinds of message that stay unconfirmed if they fail, so that the browser tries them again.
    """
    try:
        message = read()
    except ValidationError:
        return replace(state, problem="The message was garbled. Reload the page.")
    if message.operation == state.confirmed:
        return state
    confirmed = state.confirming(message.operation)
    try:
        return act(confirmed, message)
    except MedsslError as error:
        return replace(state if isinstance(message, resent) else confirmed, problem=str(error))


def described_image(image: Crop) -> dict[str, Any]:
    """Return all that static/planes.js needs to draw an image, but for its voxels."""
    return {
        "size": image.voxels.shape[2::-1],
        "channels": image.voxels.shape[3],
        "spacing": image.spacing_mm.tolist(),
        "affine": image.affine[:3].tolist(),
        "thickness": image.thickness_mm,
        "centre": image.centre.tolist(),
        "hounsfield": image.hounsfield,
        "placed": image.placed,
    }
