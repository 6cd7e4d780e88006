"""The gate: someone who is not signed in gets the ways to sign in, and no other page, file or socket."""

from functools import cached_property
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from medssl.errors import MedsslError
from medssl.store.accounts.actors import Role
from medssl.store.settings import LOOPBACK_NAMES
from medssl.ui.auth import forms, sso
from medssl.ui.auth.replies import sign_in_page, sign_in_token, who_is
from medssl.ui.auth.sockets import OpenSockets
from medssl.ui.session import served_project

HEADERS = {
    # The browser itself refuses to fetch from, or send to, any other address.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'",
    # With no-referrer, a browser would hide the origin of our own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Streamlit serves these to anyone who has a session, whichever pages they may see.
LEAST_ROLES: dict[str, Role] = {
    "/media/": "researcher",
    "/_stcore/upload_file/": "researcher",
    "/_stcore/metrics": "admin",
}
MAX_FORM_BYTES = 8192


class AuthMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self.sockets = app, OpenSockets()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            handler = self.app if scope["type"] == "lifespan" else await self._choose(HTTPConnection(scope))
        except MedsslError:
            handler = _refusal(scope, 503, "The project's database is not answering. Try again in a moment.")
        await handler(scope, receive, send_with_headers)

    @cached_property
    def _entrance(self) -> dict[str, ASGIApp]:
        """What a stranger may reach, by path."""
        routes = [*forms.ROUTES, *sso.routes(served_project().settings)]
        return dict.fromkeys((route.path for route in routes), Router(routes, max_body_size=MAX_FORM_BYTES))

    async def _choose(self, visit: HTTPConnection) -> ASGIApp:
        scope, is_socket = visit.scope, visit.scope["type"] == "websocket"
        if fault := _misdirected(visit):
            return _refusal(scope, 401, fault)
        if not is_socket and scope["path"] in self._entrance:
            return self._entrance[scope["path"]]
        if not (actor := await run_in_threadpool(who_is, visit)):
            return WebSocketClose(code=1008) if is_socket else sign_in_page(scope["path"], status=401)
        if not all(actor.may_act_as(role) for path, role in LEAST_ROLES.items() if scope["path"].startswith(path)):
            return _refusal(scope, 403, "Your role does not allow this.")
        # These replace any that the visitor sent, and become `st.user`.
        MutableHeaders(scope=scope).update({"Medssl-Name": quote(actor.name), "Medssl-Role": actor.role})
        return self.sockets.watched(self.app, sign_in_token(visit), actor) if is_socket else self.app


def _misdirected(visit: HTTPConnection) -> str | None:
    """Why a request is not one from our own pages to our own address, if it is not."""
    public_url, host = served_project().settings.public_url, visit.headers.get("host", "")
    origin = f"{'https' if public_url else 'http'}://{host}"
    if not public_url and host.partition(":")[0] not in LOOPBACK_NAMES:
        return "medssl answers on its own machine only. To use it from others, set public_url in medssl.toml."
    if public_url and (origin != public_url or visit.scope["scheme"] not in ("https", "wss")):
        return f"Open {public_url}. If you did, its proxy must pass on Host and set X-Forwarded-Proto."
    # Browsers share cookies between ports and sister domains, so other pages must be told apart by their origin.
    if visit.headers.get("origin", origin) != origin:
        return "This request came from another site."
    return None


def _refusal(scope: Scope, status: int, text: str) -> ASGIApp:
    return PlainTextResponse(text, status) if scope["type"] == "http" else WebSocketClose(code=1008)
