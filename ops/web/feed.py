"""Server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from aiohttp import web

from events.store.connection import OUTAGE
from events.store.log import LogReplacedError
from ops.web import payloads
from ops.web.run_cache import RunCache
from ops.web.run_history import RunHistory

# Polling gathers a busy run's events into one message, and an open page holds
# none of Redis's connections.
RUN_SECONDS = 0.25
LIST_SECONDS = 1.0

_NO_NEWS = b":\n\n"  # Keeps a proxy from closing a quiet stream.


async def of_runs(runs_cache: RunCache) -> AsyncIterator[bytes]:
    sent = None
    while True:
        lines = await runs_cache.lines()
        yield _NO_NEWS if lines == sent else _message(lines)
        sent = lines
        await asyncio.sleep(LIST_SECONDS)


async def of_run(
    runs_cache: RunCache, history: RunHistory, after: int, read_only: bool
) -> AsyncIterator[bytes]:
    """A message's id is a position in the log, so any server can go on from it."""
    sent = None
    while True:
        stalls, run = await runs_cache.stalls(), history.run
        now = run.position, stalls.of(run.id, run.state)
        if now == sent:
            yield _NO_NEWS
        else:
            update = await payloads.update(history, after, stalls, read_only=read_only)
            sent, after = now, update["position"]
            yield b"id: %d\n" % after + _message(update)
        await asyncio.sleep(RUN_SECONDS)
        await history.refresh()


async def send(request: web.Request, messages: AsyncIterator[bytes]) -> web.StreamResponse:
    first = await anext(messages)  # An error can still be the response.
    response = web.StreamResponse(
        headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    )
    with suppress(ConnectionError, LogReplacedError, *OUTAGE):  # The page then reconnects.
        await response.prepare(request)
        await response.write(b"retry: 1000\n" + first)
        async for message in messages:
            await response.write(message)
    return response


def _message(data: object) -> bytes:
    return b"data: " + msgspec.json.encode(data) + b"\n\n"
