"""The one model that every system talks to."""

import asyncio
import time

import msgspec
from aiohttp import web

from ops.testing import Request, StandIn, wire
from ops.testing.output import Remainder, generate, new_id

MODEL = "claude-opus-5-5"
USAGE = {"input_tokens": 1000, "output_tokens": 20}  # So little that no system compacts.


class Lenient(StandIn):
    """Accepts every system's fields, and simulates no cache, which would compete for the cores."""

    async def _create_message(self, http):
        raw = await http.read()
        received_at = time.perf_counter()
        request = Request(msgspec.json.decode(raw), raw, http.headers, received_at)
        reply = await self._ask_script(request)
        await asyncio.sleep(reply.delay)
        output = generate(Remainder.of(reply), request.body["max_tokens"])
        message = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": output.blocks,
            "stop_reason": output.stop_reason,
            "stop_sequence": None,
            "stop_details": None,
            "usage": USAGE,
        }
        if request.body.get("stream"):
            events = b"".join(map(wire.event, wire.events_of(message)))
            response = web.Response(body=events, content_type="text/event-stream")
        else:
            response = web.json_response(body=wire.whole(message))
        request.replied_at = time.perf_counter()
        return response
