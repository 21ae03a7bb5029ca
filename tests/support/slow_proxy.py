"""An HTTP proxy that delays each request and lists them, to put a store far away."""

import asyncio
import re
import socket
import threading
import time
from contextlib import closing, suppress
from typing import NamedTuple

from tests.support.ports import LOOPBACK


class Request(NamedTuple):
    method: str
    target: str
    received_at: float  # By `time.perf_counter`, like the stand-in API's requests.


class SlowProxy:
    """Give `endpoint` to a client of `server`. Bytes pass unchanged, so signatures hold.

    `delay` is in seconds, and may be changed at any time. Requests wait side by side.
    """

    def __init__(self, server, delay, address=LOOPBACK):
        self.delay, self.requests = delay, []
        self._upstream = (server.address, server.port)
        self._listener = socket.create_server((address, 0))
        self.endpoint = f"http://{address}:{self._listener.getsockname()[1]}"
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        with closing(await asyncio.start_server(self._relay, sock=self._listener)):
            await self._stopping.wait()

    async def _relay(self, from_client, to_client):
        """When either side hangs up, so does the proxy."""
        with closing(to_client), suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(*self._upstream)
            with closing(to_server):
                replies = asyncio.create_task(_pass_replies(from_server, to_client))
                with suppress(asyncio.IncompleteReadError, OSError):
                    while True:
                        await self._pass_request(from_client, to_server)
                replies.cancel()

    async def _pass_request(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        self.requests.append(Request(method, target, time.perf_counter()))
        length = re.search(rb"\ncontent-length: *(\d+)", head, re.IGNORECASE)  # S3 requires it.
        body = await reader.readexactly(int(length[1]) if length else 0)
        await asyncio.sleep(self.delay)
        writer.write(head + body)
        await writer.drain()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()


async def _pass_replies(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
