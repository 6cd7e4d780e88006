"""Whole scans over HTTP, so that scrolling needs no rerun and never stands in the way of an answer.

The middleware lets only signed-in users through. static/slice_feed.js is the other half.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from medssl.errors import MedsslError
from medssl.ui.session import served_project
from medssl.ui.viewer.responses import HEADERS, packed, refusal
from medssl.workflows.reading import whole_scans

PATHS = r"/scans/[0-9]{1,9}(/[\w.-]{1,64}/[0-9]{1,6}/[0-9]{1,3})?"
# A layout may wait minutes for the worker, and must not use up the threads on which every request is checked.
_LAYOUT_THREADS = ThreadPoolExecutor(16, "scan-layout")


async def _layout(request: Request) -> Response:
    def answer() -> Response:
        return JSONResponse(asdict(whole_scans.layout(served_project(), request.path_params["case"])), headers=HEADERS)

    try:
        return await asyncio.get_running_loop().run_in_executor(_LAYOUT_THREADS, answer)
    except MedsslError as error:
        return refusal(error)


def _slices(request: Request) -> Response:
    try:
        slices = whole_scans.packed_slices(served_project(), *request.path_params.values())
    except MedsslError as error:
        return refusal(error)
    return packed({"lengths": [len(each) for each in slices]}, *slices)


ROUTES = [Route("/scans/{case:int}", _layout), Route("/scans/{case:int}/{copy}/{first:int}/{count:int}", _slices)]
