"""Ends an open socket when its sign-in ends. Streamlit itself only ever looks at the handshake."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from medssl.errors import MedsslError
from medssl.store.actors import Actor
from medssl.ui.session import served_project
from medssl.workflows import signing_in

SWEEP_S = 0.5
POLICY_VIOLATION = 1008


@dataclass(eq=False)
class _Socket:
    """Every rerun, callback, fragment and download begins with a message from the browser, so each is checked."""

    token: str
    actor: Actor
    from_browser: Receive
    to_browser: Send
    closed: bool = False

    async def receive(self) -> Message:
        message = await self.from_browser()
        if message["type"] == "websocket.receive":
            await _close_ended([self])
        return {"type": "websocket.disconnect", "code": POLICY_VIOLATION} if self.closed else message

    async def send(self, message: Message) -> None:
        if not self.closed:
            await self.to_browser(message)

    async def close(self) -> None:
        if not self.closed:
            self.closed = True
            # The browser may have left first.
            with suppress(OSError, RuntimeError):
                await self.to_browser({"type": "websocket.close", "code": POLICY_VIOLATION})


class OpenSockets:
    """Sweeps the silent ones too, which takes the case off an unattended screen."""

    def __init__(self) -> None:
        self._open: set[_Socket] = set()
        self._sweeper: asyncio.Task[None] | None = None

    def watched(self, app: ASGIApp, token: str, actor: Actor) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            self._open.add(socket := _Socket(token, actor, receive, send))
            if not self._sweeper or self._sweeper.done():
                self._sweeper = asyncio.create_task(self._sweep())
            try:
                await app(scope, socket.receive, socket.send)
            finally:
                self._open.remove(socket)

        return serve

    async def _sweep(self) -> None:
        while self._open:
            await _close_ended(list(self._open))
            await asyncio.sleep(SWEEP_S)


async def _close_ended(sockets: list[_Socket]) -> None:
    """A new role ends a socket too. The browser then opens another, with a new session."""
    try:
        actors = await run_in_threadpool(signing_in.signed_in, served_project(), [each.token for each in sockets])
    except MedsslError:
        actors = {}
    await asyncio.gather(*(each.close() for each in sockets if actors.get(each.token) != each.actor))
