"""Ends an open socket when its sign-in ends. Streamlit itself only ever looks at the handshake."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from medssl.errors import MedsslError
from medssl.store.accounts.actors import Actor
from medssl.ui.session import served_project
from medssl.workflows.accounts.signing_in import signed_in

SWEEP_S = 0.5
POLICY_VIOLATION = 1008


@dataclass(eq=False)
class _Socket:
    token: str
    actor: Actor
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class OpenSockets:
    """Every rerun, callback, fragment and download begins with a message from the browser, so each is checked.

    Silent sockets are swept too, which takes the case off an unattended screen. A new role also ends a socket, and
    the browser then opens another, with a new session.
    """

    def __init__(self) -> None:
        self._open: set[_Socket] = set()
        self._unchecked: set[_Socket] = set()
        self._checking = asyncio.Lock()
        self._sweeper: asyncio.Task[None] | None = None

    def watched(self, app: ASGIApp, token: str, actor: Actor) -> ASGIApp:
        """Wrap the app for one socket, which stays open only while `token` signs this actor in."""
        socket = _Socket(token, actor)

        async def serve(scope: Scope, from_browser: Receive, to_browser: Send) -> None:
            async def receive() -> Message:
                message = await from_browser()
                if message["type"] == "websocket.receive":
                    await self._check({socket})
                return {"type": "websocket.disconnect", "code": POLICY_VIOLATION} if socket.ended.is_set() else message

            async def send(message: Message) -> None:
                if not socket.ended.is_set():
                    await to_browser(message)

            async def close_when_ended() -> None:
                await socket.ended.wait()
                # The browser may have left first.
                with suppress(OSError, RuntimeError):
                    await to_browser({"type": "websocket.close", "code": POLICY_VIOLATION})

            self._open.add(socket)
            if not self._sweeper or self._sweeper.done():
                self._sweeper = asyncio.create_task(self._sweep())
            closing = asyncio.create_task(close_when_ended())
            try:
                await app(scope, receive, send)
                if socket.ended.is_set():
                    await closing
            finally:
                self._open.remove(socket)
                closing.cancel()

        return serve

    async def _sweep(self) -> None:
        while self._open:
            await self._check(set(self._open))
            await asyncio.sleep(SWEEP_S)

    async def _check(self, sockets: set[_Socket]) -> None:
        """Return after a query that began after this call. Those who arrive during one query share the next."""
        self._unchecked |= sockets
        async with self._checking:
            if self._unchecked.isdisjoint(sockets):
                return
            batch = self._unchecked
            self._unchecked = set()
            actors = {}
            try:
                with suppress(MedsslError):
                    actors = await run_in_threadpool(signed_in, served_project(), [each.token for each in batch])
            finally:
                # A query that failed, however it did, vouches for nobody.
                for each in batch:
                    if actors.get(each.token) != each.actor:
                        each.ended.set()
