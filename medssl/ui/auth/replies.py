"""What the ways in have in common: the sign-in's cookie, and their pages."""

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

TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
_THROTTLE = passwords.Throttle()


def visitor(visit: HTTPConnection) -> signing_in.Visitor:
    # Uvicorn has put a trusted proxy's X-Forwarded-For here, and nobody else's.
    return signing_in.Visitor(served_project(), visit.client.host if visit.client else "", _THROTTLE)


def sign_in_token(visit: HTTPConnection) -> str:
    return visit.cookies.get(cookie_name(), "")


def who_is(visit: HTTPConnection) -> Actor | None:
    token = sign_in_token(visit)
    return signing_in.signed_in(served_project(), [token]).get(token) if token else None


def is_secure() -> bool:
    return bool(served_project().settings.public_url)


def cookie_name() -> str:
    """Browsers share cookies between ports, so two projects need two names. The prefix shuts out sister domains."""
    return f"{'__Host-' if is_secure() else ''}medssl-{st.get_option('server.port')}"


def admitted(visit: HTTPConnection, token: str, destination: str = "/") -> Response:
    """Give the browser its sign-in, in place of any that it had, and send it to a page of the app."""
    if (earlier := sign_in_token(visit)) != token:
        visitor(visit).sign_out(earlier)
    response = RedirectResponse(destination if re.fullmatch(r"/\w*", destination, re.ASCII) else "/", 303)
    response.set_cookie(cookie_name(), token, httponly=True, samesite="lax", secure=is_secure())
    return response


def page(template: str, *, status: int = 200, problem: object = "", **values: Any) -> Response:
    if isinstance(problem, DatabaseError):
        logging.getLogger(__name__).warning("Someone could not sign in: %s", problem)
        problem = "The project's database is not answering. Try again in a moment."
        status = 503
    text = TEMPLATES.get_template(f"{template}.html").render(
        settings=served_project().settings, problem=problem, min_length=passwords.MIN_LENGTH, **values
    )
    status = 429 if isinstance(problem, passwords.Throttled) else status
    return HTMLResponse(text, status, {"Cache-Control": "no-store"})


def sign_in_page(destination: str = "/", **values: Any) -> Response:
    return page("sign_in", destination=destination, **values)
