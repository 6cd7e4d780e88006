"""Printed links, passwords, invitations and signing out. No password passes through a Streamlit session."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from medssl.errors import MedsslError
from medssl.ui.auth.double_submit import DoubleSubmitGuard
from medssl.ui.auth.responses import (
    admitted,
    cookie_name,
    is_secure,
    page,
    sign_in_page,
    sign_in_token,
    visitor,
    who_is,
)
from medssl.workflows.accounts.team import INVITATION_PATH, SIGN_IN_PATH

ACCOUNT_PATH = "/account"
PASSWORD_CHANGED_PATH = "/password_changed"

Fields = Mapping[str, str]
_DOUBLE_SUBMITS = DoubleSubmitGuard()


def open_sign_in(request: Request, fields: Fields) -> Response:
    """Sign in with a printed link's token, or else show the form."""
    if fields["token"]:
        return admitted(request, visitor(request).use_printed_link(fields["token"]))
    return sign_in_page(status=401)


def sign_in(request: Request, fields: Fields) -> Response:
    """Sign in with a name and password."""
    return admitted(request, visitor(request).use_password(fields["name"], fields["password"]), fields["destination"])


def sign_out(request: Request, _fields: Fields) -> Response:
    """End this browser's sign-in."""
    visitor(request).sign_out(sign_in_token(request))
    response = RedirectResponse(SIGN_IN_PATH, 303)
    response.delete_cookie(cookie_name(), secure=is_secure())
    return response


def open_invitation(request: Request, fields: Fields, **outcome: Any) -> Response:
    """Show the form that accepts an invitation."""
    return page("invitation", person=visitor(request).invited(fields["token"]), token=fields["token"], **outcome)


def accept_invitation(request: Request, fields: Fields) -> Response:
    """Set the invited person's password, and sign them in."""
    guest = visitor(request)

    def submit() -> str:
        return guest.accept_with_password(fields["token"], _new_password(fields))

    try:
        return admitted(request, _DOUBLE_SUBMITS.once(guest.project, fields, submit))
    except MedsslError as error:
        return open_invitation(request, fields, status=400, problem=error)


def open_account(request: Request, fields: Fields, **outcome: Any) -> Response:
    """Show the signed-in person's account."""
    if not (person := who_is(request)):
        return sign_in_page(ACCOUNT_PATH, status=401)
    has_password = visitor(request).has_password(person)
    changed = request.url.path == PASSWORD_CHANGED_PATH
    return page("account", person=person, has_password=has_password, changed=changed, **outcome)


def change_password(request: Request, fields: Fields) -> Response:
    """Change the password, which signs every other browser out."""
    guest = visitor(request)

    def submit() -> str:
        if not (person := who_is(request)):
            raise MedsslError("You are not signed in.")
        return guest.change_password(person, fields["current"], _new_password(fields))

    try:
        return admitted(request, _DOUBLE_SUBMITS.once(guest.project, fields, submit), PASSWORD_CHANGED_PATH)
    except MedsslError as error:
        return open_account(request, fields, status=400, problem=error)


def _new_password(fields: Fields) -> str:
    if fields["password"] != fields["again"]:
        raise MedsslError("The two passwords differ.")
    return fields["password"]


def _route(path: str, handler: Callable[[Request, Fields], Response], method: str) -> Route:
    async def endpoint(request: Request) -> Response:
        given = await request.form(max_files=0) if request.method == "POST" else request.query_params
        fields = defaultdict(str, {name: str(value) for name, value in given.items()})
        try:
            return await run_in_threadpool(handler, request, fields)
        except MedsslError as error:
            return sign_in_page(fields["destination"], status=401, problem=error, name=fields["name"])

    return Route(path, endpoint, methods=[method])


ROUTES = [
    _route(SIGN_IN_PATH, open_sign_in, "GET"),
    _route(SIGN_IN_PATH, sign_in, "POST"),
    _route("/sign-out", sign_out, "POST"),
    _route(INVITATION_PATH, open_invitation, "GET"),
    _route(INVITATION_PATH, accept_invitation, "POST"),
    _route(ACCOUNT_PATH, open_account, "GET"),
    _route(ACCOUNT_PATH, change_password, "POST"),
    _route(PASSWORD_CHANGED_PATH, open_account, "GET"),
]
