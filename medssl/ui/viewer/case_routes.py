"""The viewer's messages and voxels over HTTP, so that an answer needs no rerun. static/desk.js is the other half.

The middleware lets only signed-in users through, and each of them reaches only their own desks.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from medssl.errors import MedsslError
from medssl.imaging.slice_codec import compress_slice
from medssl.store.project import Project
from medssl.ui.session import served_project
from medssl.ui.streamlit_internals import is_connected
from medssl.ui.viewer.case_messages import take_message
from medssl.ui.viewer.case_replies import next_reply
from medssl.ui.viewer.desk import Desk, find_desk
from medssl.ui.viewer.protocol import described_image
from medssl.ui.viewer.responses import HEADERS, packed, refusal
from medssl.workflows.reading import guessing

PATHS = r"/desks/[0-9a-f]{32}/(messages/[0-9]{1,12}|guesses|crops/[0-9]{1,12})"
# An answer brings its sealed questions back, which may take up to half of this.
MAX_MESSAGE_BYTES = 2 * 10**6
# Answers may wait for the database, and must not use up the threads on which every request is checked.
_MESSAGE_THREADS = ThreadPoolExecutor(16, "desk-message")
# Few, so that fetching ahead never takes every core from the answers.
_CROP_THREADS = ThreadPoolExecutor(2, "desk-crop")


@dataclass(frozen=True)
class _Call:
    """A request to a desk, with the project open for its owner. `number` is the one that ends the path, if any."""

    project: Project
    desk: Desk
    number: int
    body: bytes


def _message(call: _Call) -> Response:
    """Commit a message, and confirm it along with what comes next."""
    desk = call.desk
    with desk.lock:
        # Any reader may free the lease of a tab that is not connected, so such a tab is given no case.
        if not desk.state or not is_connected(desk.state.session.tab):
            return _closed()
        # The path names the newest reply that the browser had. A request can be overtaken by its own resend.
        if call.number < desk.n_heard:
            return PlainTextResponse("A newer message has overtaken this one.", 409, HEADERS)
        desk.n_heard = call.number
        desk.state = take_message(call.project, desk.state, call.body)
        return JSONResponse(next_reply(call.project, desk), headers=HEADERS)


def _guesses(call: _Call) -> Response:
    if not (state := call.desk.state):
        return _closed()
    showing = state.current.showing
    guesses = guessing.likely_next(call.project, state.session, showing) if showing else []
    call.desk.guesses = guesses
    return JSONResponse(guesses, headers=HEADERS)


def _crop(call: _Call) -> Response:
    """Send the voxels of the open case or of a guess, with nothing that says what else is known of the case."""
    if not (state := call.desk.state):
        return _closed()
    showing = state.current.showing
    if showing and showing.case.id == call.number:
        crop = showing.crop
    elif call.number in call.desk.guesses:
        crop = guessing.crop_ahead(call.project, call.number)
    else:
        return PlainTextResponse("That case is not open here.", 404, HEADERS)
    # A picture's bytes are widened, so that the browser needs only one decoder.
    return packed(described_image(crop), compress_slice(crop.voxels.astype(np.int16, copy=False)))


def _closed() -> Response:
    return PlainTextResponse("This tab has no viewer open on the server.", 409, HEADERS)


def _endpoint(respond: Callable[[_Call], Response], threads: ThreadPoolExecutor) -> Callable[..., Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        if not (desk := find_desk(request.path_params["desk"], request.user)):
            return _closed()
        project = replace(served_project(), actor=desk.actor)
        call = _Call(project, desk, request.path_params.get("number", 0), await request.body())
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, respond, call)
        except MedsslError as error:
            return refusal(error)

    return endpoint


ROUTES = [
    Route(path, _endpoint(respond, threads), methods=[method], max_body_size=MAX_MESSAGE_BYTES)
    for method, path, respond, threads in (
        ("POST", "/desks/{desk}/messages/{number:int}", _message, _MESSAGE_THREADS),
        ("GET", "/desks/{desk}/guesses", _guesses, _CROP_THREADS),
        ("GET", "/desks/{desk}/crops/{number:int}", _crop, _CROP_THREADS),
    )
]
