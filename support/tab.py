"""A browser tab without the browser: it speaks Streamlit's protocol on the real server's socket."""

import json
import time
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect
from websockets.typing import Subprotocol

# As in the viewer's outbox.
RESEND_S = 0.4
MAX_RESEND_S = 3.2
PATIENCE_S = 60


def cookie_from(link: str) -> str:
    """Open a printed link, and return the Cookie header of its sign-in."""
    parts = urlsplit(link)
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE_S)
    connection.request("GET", f"{parts.path}?{parts.query}")
    return connection.getresponse().headers["Set-Cookie"].partition(";")[0]


class Tab:
    """One socket.

    Attributes:
        session: The server's id for this tab. Given to a new `Tab`, it asks to resume that session.
        pages: The hash of each page that the navigation offers, by title.
        page: The hash of the page that ran last.
        elements: What the last rerun drew.
        viewer: The header of the viewer's last message.
    """

    def __init__(self, port: int, cookie: str, session: str = "", headers: dict[str, str] | None = None) -> None:
        self.socket = connect(
            f"ws://127.0.0.1:{port}/_stcore/stream",
            additional_headers={"Cookie": cookie, **(headers or {})},
            subprotocols=[Subprotocol(word) for word in ("streamlit", "no-xsrf-token", session) if word],
            proxy=None,
            legacy=True,
            max_size=None,
            open_timeout=PATIENCE_S,
        )
        self.session = self.page = self._component = self._fragment = ""
        self.pages: dict[str, str] = {}
        self.elements: list[Any] = []
        self.viewer: dict[str, Any] = {}

    def open(self, name: str = "", *, page_hash: str = "") -> "Tab":
        """Run a page, by its name or its hash, to its end."""
        message = BackMsg()
        message.rerun_script.page_name = name
        message.rerun_script.page_script_hash = page_hash
        self.socket.send(message.SerializeToString())
        while self._read(PATIENCE_S).WhichOneof("type") != "script_finished":
            pass
        return self

    def answer(self, label: str) -> str:
        """Label the case on show, resending until the server confirms it. Returns the case's id."""
        shown = self.viewer["showing"]
        deadline = time.monotonic() + PATIENCE_S
        answer = {"kind": "answer", "operation": shown["id"], "case": shown["case"], "label": label, "seconds": 5}
        message = BackMsg()
        message.rerun_script.page_script_hash = self.page
        message.rerun_script.fragment_id = self._fragment
        message.rerun_script.widget_states.widgets.add(
            id=f"$$STREAMLIT_INTERNAL_KEY_{self._component}__events",
            json_trigger_value=json.dumps([{"event": "message", "value": answer}]),
        )
        pause_s = RESEND_S
        while time.monotonic() < deadline:
            self.socket.send(message.SerializeToString())
            resend = time.monotonic() + pause_s
            try:
                while self.viewer["confirmed"] != shown["id"]:
                    self._read(resend - time.monotonic())
                return shown["caseId"]
            except TimeoutError:
                pause_s = min(2 * pause_s, MAX_RESEND_S)
        raise TimeoutError(f"The answer was never confirmed: {self.viewer['problem']}")

    def _read(self, timeout_s: float) -> ForwardMsg:
        message = ForwardMsg.FromString(self.socket.recv(timeout_s, decode=False))
        match message.WhichOneof("type"):
            case "new_session":
                self.session = message.new_session.initialize.session_id
                self.elements = []
            case "navigation":
                self.pages = {page.page_name: page.page_script_hash for page in message.navigation.app_pages}
                self.page = message.navigation.page_script_hash
            case "delta" if message.delta.HasField("new_element"):
                self.elements.append(element := message.delta.new_element)
                if element.bidi_component.component_name == "medssl_viewer":
                    self.viewer = json.loads(element.bidi_component.bytes.partition(b"\n")[0])
                    self._component = element.bidi_component.id
                    self._fragment = message.delta.fragment_id
        return message
