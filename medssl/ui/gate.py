"""The gate: nothing is served, no page, file or socket, to a browser that has not opened the sign-in link."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

SIGN_IN_PATH = "/sign-in"
LOOPBACK_NAMES = ("127.0.0.1", "localhost")
HEADERS = {
    # The browser itself refuses to fetch from, or send to, any other address.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Keys:
    """One reader's. They are new at every start of the server, and never written down."""

    reader: str
    link: str = field(default_factory=secrets.token_urlsafe)
    cookie: str = field(default_factory=secrets.token_urlsafe)


class Gate:
    def __init__(self, app: ASGIApp, keys: Sequence[Keys]) -> None:
        self.app, self.keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        handler = self.app if scope["type"] == "lifespan" else self._choose(HTTPConnection(scope))
        await handler(scope, receive, send_with_headers)

    def _choose(self, visit: HTTPConnection) -> ASGIApp:
        host = visit.headers.get("host", "")
        # Browsers share cookies between ports, so two projects need two names, and a page on another port
        # must be told apart by its origin.
        cookie = f"medssl-{visit.scope['server'][1]}"
        local = host.partition(":")[0] in LOOPBACK_NAMES and visit.headers.get("origin") in (
            None,
            f"http://{host}",
        )
        is_page = visit.scope["type"] == "http"
        if local and is_page and visit.scope["path"] == SIGN_IN_PATH:
            for keys in (each for each in self.keys if _matches(visit.query_params.get("token"), each.link)):
                response: Response = RedirectResponse("/", status_code=303)
                response.set_cookie(cookie, keys.cookie, httponly=True, samesite="lax")
                return response
        elif local and any(_matches(visit.cookies.get(cookie), each.cookie) for each in self.keys):
            return self.app
        if is_page:
            return PlainTextResponse("To sign in, open the link that medssl printed when it last started.", 401)
        return WebSocketClose(code=1008)


def _matches(given: str | None, key: str) -> bool:
    return secrets.compare_digest((given or "").encode(), key.encode())
