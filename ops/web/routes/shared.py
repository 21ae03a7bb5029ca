"""What all routes share: reading a request, and writing a response or an error."""

from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from events.errors import InputError, ReportableError
from events.store.connection import OUTAGE
from ops.runs.outcome import Json
from ops.web import outputs
from ops.web.actions import StalePageError
from ops.web.run_cache import RunCache
from ops.web.run_history import RunHistory

T = TypeVar("T")

RUNS = web.AppKey("runs", RunCache)


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except StalePageError as error:
        raise web.HTTPConflict(text=str(error)) from error
    except InputError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    except OUTAGE as error:
        raise web.HTTPServiceUnavailable(text="Redis does not answer. Is the stack up?") from error
    except (ReportableError, OSError) as error:
        raise web.HTTPInternalServerError(text=str(error)) from error


async def run_of(request: web.Request) -> RunHistory:
    history = await request.app[RUNS].find(request.match_info["run"])
    if history is None:
        raise web.HTTPNotFound(text="There is no such run in this home.")
    return history


async def body_of(request: web.Request, kind: type[T], example: str) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{error}. Send JSON such as {example}.") from None


def number(text: str | None) -> int | None:
    if text and not (text.isdecimal() and len(text) < 19):
        raise InputError(f"{text[:40]!r} is not a position. Use a whole number.")
    return int(text) if text else None


def part_of(output: bytes, request: web.Request) -> Json:
    """The lines of an output that match `find`, or else its page at `offset`."""
    text, wanted = output.decode(errors="replace"), request.query.get("find")
    offset = number(request.query.get("offset")) or 0
    return outputs.search(text, wanted) if wanted else outputs.page(text, offset)


def as_json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")
