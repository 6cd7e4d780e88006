"""What one tab's viewer shows. Its Streamlit session opens and closes it, and case_routes.py takes its answers."""

import secrets
import threading
from dataclasses import dataclass
from weakref import WeakValueDictionary

from medssl.imaging.measurement import Measurement
from medssl.store.accounts.actors import Actor
from medssl.ui.viewer.protocol import ScreenState
from medssl.workflows.reading import reading


@dataclass(frozen=True)
class ViewerState(ScreenState):
    """Who is reading in one tab, and the case that they have been given.

    Attributes:
        outline: The outline that the last message asked for, or why it must wait.
        returned: The attempt of the last answer, if the reader must change it.
    """

    session: reading.ReaderSession
    current: reading.NextCase
    outline: Measurement | str | None = None
    returned: str | None = None


class Desk:
    """One tab's place at the server, which lasts as long as the Streamlit session that holds it.

    Attributes:
        id: Names it in requests. It is no credential, since a desk answers only to its own actor.
        lock: Held from reading the state to replacing it, since a rerun and a request may come at once.
        state: None while the viewer is closed.
        n_replies: Numbers the replies. They travel by two ways, so the browser could not else tell the newest.
        n_heard: A message that was sent before this reply came is out of date, and is refused.
        guesses: The cases whose voxels the browser may fetch ahead.
    """

    def __init__(self, actor: Actor) -> None:
        self.id = secrets.token_hex(16)
        self.actor = actor
        self.lock = threading.RLock()
        self.state: ViewerState | None = None
        self.n_replies = 0
        self.n_heard = 0
        self.guesses: list[int] = []
        _DESKS[self.id] = self


_DESKS: WeakValueDictionary[str, Desk] = WeakValueDictionary()


def find_desk(desk_id: str, actor: Actor) -> Desk | None:
    """Return the desk with this id, if it is this person's in this role."""
    desk = _DESKS.get(desk_id)
    return desk if desk and desk.actor == actor else None
