"""A browser tab without the browser: it speaks Streamlit's protocol on the real server's socket, and the viewer's."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect
from websockets.typing import Subprotocol

PATIENCE_S = 60


def cookie_from(link: str) -> str:
    """Open a printed link, and return the Cookie header of its sign-in."""
    parts = urlsplit(link)
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE_S)
    connection.request("GET", f"{parts.path}?{parts.query}")
    return connection.getresponse().headers["Set-Cookie"].partition(";")[0]


class RefusedError(Exception):
    """The server refused a request. The text begins with the HTTP status."""


class Tab:
    """One socket.

    Attributes:
        session: The server's id for this tab. Given to a new `Tab`, it asks to resume that session.
        pages: The hash of each page that the navigation offers, by title.
        page: The hash of the page that ran last.
        elements: What the last rerun drew.
        viewer: The last reply to the viewer.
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
        self.port = port
        self.cookie = cookie
        self.session = self.page = ""
        self.pages: dict[str, str] = {}
        self.elements: list[Any] = []
        self.viewer: dict[str, Any] = {}
        self._crops: dict[int, bytes] = {}

    def open(self, name: str = "", *, page_hash: str = "") -> "Tab":
        """Run a page, by its name or its hash, to its end."""
        message = BackMsg()
        message.rerun_script.page_name = name
        message.rerun_script.page_script_hash = page_hash
        self.socket.send(message.SerializeToString())
        while self._read().WhichOneof("type") != "script_finished":
            pass
        return self

    def answer(self, label: str) -> str:
        """Label the case on show, and get the next with its voxels, as the viewer does. Returns the case's id."""
        shown = self.viewer["showing"]
        answer = {"kind": "answer", "operation": shown["id"], "case": shown["case"], "label": label, "seconds": 5}
        self.viewer = json.loads(self.ask(f"messages/{self.viewer['number']}", answer))
        if self.viewer["confirmed"] != shown["id"]:
            raise RuntimeError(f"The answer was not confirmed: {self.viewer['problem']}")
        if (showing := self.viewer["showing"]) and showing["case"] not in self._crops:
            self._crops = {showing["case"]: self.ask(f"crops/{showing['case']}")}
        return shown["caseId"]

    def fetch_ahead(self) -> list[int]:
        """Fetch the voxels of the cases that may come next, and return their numbers."""
        guesses = json.loads(self.ask("guesses"))
        self._crops = {number: self._crops.get(number) or self.ask(f"crops/{number}") for number in guesses}
        return guesses

    def ask(self, path: str, message: object = None, *, cookie: str = "") -> bytes:
        """Make a request of this tab's desk, with its own sign-in or another, and return the content of the reply."""
        method, body = ("POST", json.dumps(message)) if message else ("GET", None)
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            connection.request(method, f"/desks/{self.viewer['desk']}/{path}", body, {"Cookie": cookie or self.cookie})
            response = connection.getresponse()
            content = response.read()
        if response.status != 200:
            raise RefusedError(f"{response.status} {content.decode()}")
        return content

    def _read(self) -> ForwardMsg:
        message = ForwardMsg.FromString(self.socket.recv(PATIENCE_S, decode=False))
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
                    self.viewer = json.loads(element.bidi_component.json)
        return message
