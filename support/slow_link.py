"""A proxy on loopback that passes bytes on as slowly as a distant network would."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

CHUNK_BYTES = 2**14


@dataclass
class _Direction:
    """One way along the link, which all connections share. `free_at` is when the last chunk will have been sent."""

    bytes_per_s: float
    delay_s: float
    free_at: float = 0.0

    async def carry(self, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        loop = asyncio.get_running_loop()

        def deliver(chunk: bytes) -> None:
            if not target.is_closing():
                target.write(chunk)

        with suppress(ConnectionError):
            while not target.is_closing() and (chunk := await source.read(CHUNK_BYTES)):
                starts_at = max(self.free_at, loop.time())
                self.free_at = starts_at + len(chunk) / self.bytes_per_s
                loop.call_at(self.free_at + self.delay_s, deliver, chunk)
                # The next chunk is read while this one is sent, so that a late timer leaves the link no gap.
                await asyncio.sleep(starts_at - loop.time())
        await asyncio.sleep(max(0, self.free_at - loop.time()) + 2 * self.delay_s)
        target.close()


@contextmanager
def slow_link(server_port: int, *, mbit_per_s: float, round_trip_ms: float) -> Iterator[int]:
    """Yield a loopback port that leads to `server_port`. It loses no packet, and has no slow start."""
    up, down = (_Direction(mbit_per_s * 1e6 / 8, round_trip_ms / 2000) for _ in range(2))

    async def connect(from_browser: asyncio.StreamReader, to_browser: asyncio.StreamWriter) -> None:
        # Whatever is still connected when the proxy ends is cancelled.
        with suppress(asyncio.CancelledError), closing(to_browser):
            # A new connection begins with a round trip of its own.
            await asyncio.sleep(round_trip_ms / 1000)
            from_server, to_server = await asyncio.open_connection("127.0.0.1", server_port)
            with closing(to_server):
                await asyncio.gather(up.carry(from_browser, to_server), down.carry(from_server, to_browser))

    async def serve() -> None:
        with closing(await asyncio.start_server(connect, sock=listener)):
            await asyncio.to_thread(ended.wait)

    ended = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Or a reply's body would wait up to 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            ended.set()
            thread.join()
