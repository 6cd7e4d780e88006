"""Checks every request. Someone who is not signed in gets the ways to sign in, and no other page, file or socket."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.routing import Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from medssl.errors import MedsslError
from medssl.store.accounts.actors import Role
from medssl.store.settings import LOOPBACK_NAMES
from medssl.ui import streamlit_internals as internals
from medssl.ui.auth import forms, sso
from medssl.ui.auth.responses import DATABASE_DOWN, sign_in_page, sign_in_token, who_is
from medssl.ui.auth.sockets import POLICY_VIOLATION, OpenSockets
from medssl.ui.session import served_project
from medssl.ui.viewer import case_routes, scan_routes

HEADERS = {
    # The browser itself refuses to fetch from, or send to, any other address.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'",
    # With no-referrer, a browser would hide the origin of our own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# What each role may reach besides the pages. No other path is served, so a route that Streamlit gains stays shut.
# Streamlit itself would serve them all to anyone who has a session.
ALLOWED_PATHS: dict[str, Role] = {
    internals.FRONT_END_PATHS: "reader",
    case_routes.PATHS: "reader",
    scan_routes.PATHS: "reader",
    internals.MEDIA_PATHS: "researcher",
    internals.UPLOAD_PATHS: "researcher",
    internals.METRICS_PATHS: "admin",
}
MAX_FORM_BYTES = 8192


class AuthMiddleware:
    """Lets a signed-in user reach the paths that are listed for their role, and adds the security headers.

    Args:
        pages: The names of the app's pages. Each one's path gives the same empty shell, so any role may fetch it.
            What is drawn there comes over the socket, where app.py checks the role.
    """

    def __init__(self, app: ASGIApp, pages: Sequence[str]) -> None:
        self.app = app
        self.sockets = OpenSockets()
        self.allowed: dict[str, Role] = {f"/|/({'|'.join(pages)})/?": "reader", **ALLOWED_PATHS}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            handler = self.app if scope["type"] == "lifespan" else await self._choose(HTTPConnection(scope))
        except MedsslError:
            handler = _refusal(scope, 503, DATABASE_DOWN)
        # A browser gives up on its requests when it leaves a page. That is no fault, and nobody is left to answer.
        with suppress(ClientDisconnect):
            await handler(scope, receive, send_with_headers)

    @cached_property
    def _public_routes(self) -> dict[str, ASGIApp]:
        """Return what a stranger may reach, by path."""
        routes = [*forms.ROUTES, *sso.routes(served_project().settings)]
        return dict.fromkeys((route.path for route in routes), Router(routes, max_body_size=MAX_FORM_BYTES))

    async def _choose(self, request: HTTPConnection) -> ASGIApp:
        scope = request.scope
        is_socket = scope["type"] == "websocket"
        if fault := _misdirected(request):
            return _refusal(scope, 401, fault)
        if not is_socket and scope["path"] in self._public_routes:
            return self._public_routes[scope["path"]]
        if not (actor := await run_in_threadpool(who_is, request)):
            return WebSocketClose(POLICY_VIOLATION) if is_socket else sign_in_page(scope["path"], status=401)
        role = next((role for paths, role in self.allowed.items() if re.fullmatch(paths, scope["path"])), None)
        if not role:
            return _refusal(scope, 404, "medssl has no such page.")
        if not actor.may_act_as(role):
            return _refusal(scope, 403, "Your role does not allow this.")
        scope["user"] = actor
        # These replace any that the visitor sent, and become `st.user`.
        MutableHeaders(scope=scope).update({"Medssl-Name": quote(actor.name), "Medssl-Role": actor.role})
        return self.sockets.watched(self.app, sign_in_token(request), actor) if is_socket else self.app


def _misdirected(request: HTTPConnection) -> str | None:
    """Say why a request is not one from our own pages to our own address, if it is not."""
    public_url = served_project().settings.public_url
    host = request.headers.get("host", "")
    origin = f"{'https' if public_url else 'http'}://{host}"
    if not public_url and host.partition(":")[0] not in LOOPBACK_NAMES:
        return "medssl answers on its own machine only. To use it from others, set public_url in medssl.toml."
    if public_url and (origin != public_url or request.scope["scheme"] not in ("https", "wss")):
        return f"Open {public_url}. If you did, its proxy must pass on Host and set X-Forwarded-Proto."
    # Browsers share cookies between ports and sister domains, so other pages must be told apart by their origin.
    if request.headers.get("origin", origin) != origin:
        return "This request came from another site."
    return None


def _refusal(scope: Scope, status: int, text: str) -> ASGIApp:
    return PlainTextResponse(text, status) if scope["type"] == "http" else WebSocketClose(POLICY_VIOLATION)
