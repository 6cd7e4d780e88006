"""What the ways to sign in have in common: the cookie, and their pages."""

import logging
import re
from typing import Any

import jinja2
import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response

from medssl.store.accounts.actors import Actor
from medssl.store.database.transactions import DatabaseError
from medssl.ui.session import served_project
from medssl.workflows.accounts import passwords, signing_in

DATABASE_DOWN = "The project's database is not answering. Try again in a moment."
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
_THROTTLE = passwords.Throttle()


def visitor(request: HTTPConnection) -> signing_in.Visitor:
    """Return the workflows that someone may use before they are signed in, throttled by their address."""
    # Uvicorn has put a trusted proxy's X-Forwarded-For here, and nobody else's.
    return signing_in.Visitor(served_project(), request.client.host if request.client else "", _THROTTLE)


def sign_in_token(request: HTTPConnection) -> str:
    """Return the token in the request's cookie, or an empty string."""
    return request.cookies.get(cookie_name(), "")


def who_is(request: HTTPConnection) -> Actor | None:
    """Return who is signed in on this request, if anyone is."""
    token = sign_in_token(request)
    return signing_in.signed_in(served_project(), [token]).get(token) if token else None


def is_secure() -> bool:
    """Return whether the app is served over TLS."""
    return bool(served_project().settings.public_url)


def cookie_name() -> str:
    """Name the sign-in's cookie.

    Browsers share cookies between ports, so two projects need two names. The prefix shuts out sister domains.
    """
    return f"{'__Host-' if is_secure() else ''}medssl-{st.get_option('server.port')}"


def admitted(request: HTTPConnection, token: str, destination: str = "/") -> Response:
    """Give the browser its sign-in, in place of any that it had, and send it to a page of the app."""
    if (earlier := sign_in_token(request)) != token:
        visitor(request).sign_out(earlier)
    response = RedirectResponse(destination if re.fullmatch(r"/\w*", destination, re.ASCII) else "/", 303)
    response.set_cookie(cookie_name(), token, httponly=True, samesite="lax", secure=is_secure())
    return response


def page(template: str, *, status: int = 200, problem: object = "", **values: Any) -> Response:
    """Render one of the plain pages. A stranger is not told why the database failed, or where it is."""
    if isinstance(problem, DatabaseError):
        logging.getLogger(__name__).warning("Someone could not sign in: %s", problem)
        problem = DATABASE_DOWN
        status = 503
    text = TEMPLATES.get_template(f"{template}.html").render(
        settings=served_project().settings, problem=problem, min_length=passwords.MIN_LENGTH, **values
    )
    status = 429 if isinstance(problem, passwords.Throttled) else status
    return HTMLResponse(text, status, {"Cache-Control": "no-store"})


def sign_in_page(destination: str = "/", **values: Any) -> Response:
    """Render the sign-in page, which leads on to `destination`."""
    return page("sign_in", destination=destination, **values)
