"""Printed links, passwords, invitations and signing out. No password passes through a Streamlit session."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from medssl.errors import MedsslError
from medssl.ui.entrance.replies import (
    admitted,
    cookie_name,
    is_secure,
    page,
    sign_in_page,
    sign_in_token,
    visitor,
    who_is,
)
from medssl.workflows.team import INVITATION_PATH, SIGN_IN_PATH

Fields = Mapping[str, str]


def open_sign_in(request: Request, fields: Fields) -> Response:
    if fields["token"]:
        return admitted(request, visitor(request).use_printed_link(fields["token"]))
    return sign_in_page(status=401)


def sign_in(request: Request, fields: Fields) -> Response:
    return admitted(request, visitor(request).use_password(fields["name"], fields["password"]), fields["destination"])


def sign_out(request: Request, _fields: Fields) -> Response:
    visitor(request).sign_out(sign_in_token(request))
    response = RedirectResponse(SIGN_IN_PATH, 303)
    response.delete_cookie(cookie_name(), secure=is_secure())
    return response


def invitation(request: Request, fields: Fields) -> Response:
    guest, token = visitor(request), fields["token"]
    form = partial(page, "invitation", person=guest.invited(token), token=token)
    if request.method != "POST":
        return form()
    try:
        return admitted(request, guest.accept_with_password(token, _new_password(fields)))
    except MedsslError as error:
        return form(status=400, problem=error)


def account(request: Request, fields: Fields) -> Response:
    if not (person := who_is(request)):
        return sign_in_page(request.url.path, status=401)
    guest = visitor(request)
    form = partial(page, "account", person=person, has_password=guest.has_password(person))
    if request.method != "POST":
        return form()
    try:
        return admitted(request, guest.change_password(person, fields["current"], _new_password(fields)))
    except MedsslError as error:
        return form(status=400, problem=error)


def _new_password(fields: Fields) -> str:
    if fields["password"] != fields["again"]:
        raise MedsslError("The two passwords differ.")
    return fields["password"]


def _route(path: str, handler: Callable[[Request, Fields], Response], *methods: str) -> Route:
    async def endpoint(request: Request) -> Response:
        given = await request.form(max_files=0) if request.method == "POST" else request.query_params
        fields = defaultdict(str, {name: str(value) for name, value in given.items()})
        try:
            return await run_in_threadpool(handler, request, fields)
        except MedsslError as error:
            return sign_in_page(fields["destination"], status=401, problem=error, name=fields["name"])

    return Route(path, endpoint, methods=methods)


ROUTES = [
    _route(SIGN_IN_PATH, open_sign_in, "GET"),
    _route(SIGN_IN_PATH, sign_in, "POST"),
    _route("/sign-out", sign_out, "POST"),
    _route(INVITATION_PATH, invitation, "GET", "POST"),
    _route("/account", account, "GET", "POST"),
]
