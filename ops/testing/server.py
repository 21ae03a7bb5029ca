"""The stand-in API's HTTP server, which runs in its own thread."""

import asyncio
import inspect
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler

from ops.testing import schema, wire
from ops.testing.cache import Fingerprint, PromptCache, miss_reason
from ops.testing.composing import message_of, visible
from ops.testing.errors import HttpError, require
from ops.testing.models import MODEL_NAMES, OfferedModel
from ops.testing.output import Remainder, generate, new_id
from ops.testing.prompt import Prompt
from ops.testing.request import Json, Request
from ops.testing.resumption import PausedTurns, is_enabled
from ops.testing.rules import validate
from ops.testing.script import Drop, Fault, Reply, Script
from ops.testing.signatures import signed

MAX_REQUEST_BYTES = 32 * 1024 * 1024
_BACKLOG = 2048


class StandIn:
    """Serves `script` as the Messages API on a loopback port, for the length of a `with` block.

    To act as a gateway or a local server does, switch off `models_api`, `cache_control` (the
    field is refused), `cache_ttl` (its lifetime is refused) or `cache_usage` (nothing is cached,
    and usage has no cache fields), and name its models in `extra_models`. It refuses a request
    that has one of the `unknown_fields`, and needs `required_headers` as a key for several
    workspaces does. The Models API first answers with each of `models_faults`.
    """

    def __init__(
        self,
        script: Script,
        key: str = "test-key",
        *,
        keep_requests: bool = True,
        port: int = 0,
        window: int = 1_000_000,
        output_limit: int = 128_000,
        cache_minimum: int = 1024,
        extra_models: Iterable[str] = (),
        models_api: bool = True,
        cache_control: bool = True,
        cache_ttl: bool = True,
        cache_usage: bool = True,
        unknown_fields: Iterable[str] = (),
        required_headers: Mapping[str, str] | None = None,
        models_faults: Iterable[HttpError] = (),
        request_bytes: int = MAX_REQUEST_BYTES,
    ) -> None:
        self.script = script
        self.key = key
        self.port = port
        self.requests: list[Request] = []  # The valid requests, in order of arrival.
        self.rejections: list[str] = []  # The message of each 400 that no script asked for.
        self._keep_requests = keep_requests
        self._models = {
            name: OfferedModel(name, window, output_limit) for name in (*MODEL_NAMES, *extra_models)
        }
        self._models_api = models_api
        self._cache_control = cache_control
        self._cache_ttl = cache_ttl
        self._cache_usage = cache_usage
        self._unknown_fields = tuple(unknown_fields)
        self._required_headers = required_headers or {}
        self._models_faults = iter(models_faults)
        self._request_bytes = request_bytes
        self.paused_turns = PausedTurns()
        self._cache = PromptCache(cache_minimum)
        self._fingerprints: dict[str, Fingerprint] = {}
        self._skipped_seconds = 0.0
        self._script_failure: BaseException | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def advance(self, seconds: float) -> None:
        """Move the cache's clock forward."""
        self._skipped_seconds += seconds

    def __enter__(self) -> Self:
        # The socket listens from here on, so a client need not wait for the thread.
        listener = socket.create_server(("127.0.0.1", self.port), backlog=_BACKLOG)
        self.port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        if self._script_failure:
            raise self._script_failure

    def _run(self, listener: socket.socket) -> None:
        with listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(
            client_max_size=self._request_bytes, middlewares=[self._check_headers]
        )
        app.router.add_post("/v1/messages", self._create_message)
        if self._models_api:
            app.router.add_get("/v1/models", self._list_models)
            app.router.add_get("/v1/models/{name:.+}", self._get_model)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await runner.setup()
        await web.SockSite(runner, listener, backlog=_BACKLOG).start()
        await self._closing.wait()
        await runner.cleanup()

    @web.middleware
    async def _check_headers(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Check the headers, and give every error the API's body."""
        try:
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            if self.key not in (request.headers.get("x-api-key"), bearer):
                raise HttpError(401)
            require("anthropic-version" in request.headers, "anthropic-version: header is required")
            if request.path == "/v1/messages":
                for name, value in self._required_headers.items():
                    require(request.headers.get(name) == value, f"{name}: header is required")
            elif fault := next(self._models_faults, None):
                raise fault
            return await handler(request)
        except web.HTTPException as error:
            return _error_response(HttpError(error.status))
        except HttpError as error:
            if error.status == 400:
                self.rejections.append(error.message)
            return _error_response(error)

    async def _list_models(self, _: web.Request) -> web.Response:
        models = [model.describe() for model in self._models.values()]
        page = {"has_more": False, "first_id": models[0]["id"], "last_id": models[-1]["id"]}
        return web.json_response({"data": models, **page})

    async def _get_model(self, http: web.Request) -> web.Response:
        return web.json_response(self._model(http.match_info["name"]).describe())

    async def _create_message(self, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        received_at = time.perf_counter()
        request = Request(schema.parse(raw), raw, http.headers, received_at)
        model = self._model(request.body["model"])
        for field in self._unknown_fields:
            require(f'"{field}":'.encode() not in raw, f"{field}: Extra inputs are not permitted")
        can_pause = is_enabled(request, model)
        prompt = validate(request.body, model, self.key, self._cache_control, self._cache_ttl)
        rest = self.paused_turns.resumed(request, prompt)
        uncached = {"input_tokens": prompt.tokens}
        usage = self._cache.read(prompt, self._now()) if self._cache_usage else uncached
        request.usage = usage | {"output_tokens": 0}
        if self._keep_requests:
            self.requests.append(request)

        answer: Reply | Fault = rest.reply if rest else Reply()
        if request.body["max_tokens"] and not rest:  # Warming the cache produces nothing.
            answer = await self._ask_script(request)
        if isinstance(answer, HttpError):
            return _error_response(answer)
        if isinstance(answer, Drop):
            return _hang_up(http)
        await asyncio.sleep(answer.delay)
        self._cache.write(prompt, self._now())
        message = self._compose(request, prompt, rest or Remainder.of(answer), can_pause)
        request.replied_at = time.perf_counter()
        if request.body.get("stream"):
            return await _send_stream(http, message, answer, request.body)
        return await _send_whole(http, message, answer.fault)

    def _model(self, name: str) -> OfferedModel:
        if name not in self._models:
            raise HttpError(404, f"model: {name}")
        return self._models[name]

    def _now(self) -> float:
        return time.monotonic() + self._skipped_seconds

    async def _ask_script(self, request: Request) -> Reply | Fault:
        try:
            answer = self.script(request)
            answer = await answer if inspect.isawaitable(answer) else answer
            if not isinstance(answer, Reply | Fault):
                raise TypeError(f"A script must return a Reply or a fault, not {answer!r}.")
        except asyncio.CancelledError:
            raise
        except BaseException as failure:  # pytest's own failures are not Exceptions.
            self._script_failure = self._script_failure or failure
            return HttpError(500, f"The stand-in's script raised {failure!r}")
        return answer

    def _compose(self, request: Request, prompt: Prompt, turn: Remainder, can_pause: bool) -> Json:
        output = generate(turn, request.body["max_tokens"])
        # A turn that goes on is signed as a whole, with the blocks that came and are to come.
        came = turn.reply.blocks[: len(turn.reply.blocks) - len(turn.blocks)]
        to_come = turn.blocks[len(output.blocks) :] if can_pause else []
        blocks = visible([*came, *output.blocks, *to_come], request, self._model(request.model))
        blocks = signed(blocks, history=prompt.before_turn, model=request.model, key=self.key)
        content = blocks[len(came) :][: len(output.blocks)]
        message = message_of(request, turn.reply, output, content)
        if can_pause and output.rest:
            content[-1] = content[-1] | {"incomplete": True}
            message["stop_details"] = self.paused_turns.pause(output.rest, prompt, len(content) - 1)
        if (diagnostics := request.body.get("diagnostics")) is not None:
            self._fingerprints[message["id"]] = Fingerprint(prompt)
            if previous := diagnostics.get("previous_message_id"):
                read = request.usage.get("cache_read_input_tokens") or 0
                reason = miss_reason(self._fingerprints.get(previous), prompt, read)
                message["diagnostics"] = reason and {"cache_miss_reason": reason}
        return message


async def _send_stream(
    http: web.Request, message: Json, reply: Reply, body: Json
) -> web.StreamResponse:
    headers = {"content-type": "text/event-stream; charset=utf-8", "request-id": new_id("req")}
    events = wire.events_of(message, unfinished=reply.fault is not None)
    if reply.fault == "error":
        events.append(HttpError(529).body)
    if reply.fault not in ("close", "stall") and not reply.seconds:
        return web.Response(body=b"".join(map(wire.event, events)), headers=headers)
    response = web.StreamResponse(headers=headers)
    await response.prepare(http)
    for silence, event in wire.paced(events, reply.seconds, body):  # As on Bedrock: no pings.
        await asyncio.sleep(silence)
        await response.write(wire.event(event))
    if reply.fault == "stall":
        await _until_cancelled()
    if reply.fault in ("close", "stall"):
        _hang_up(http)
    return response


async def _send_whole(http: web.Request, message: Json, fault: str | None) -> web.StreamResponse:
    if fault == "stall":
        await _until_cancelled()
    if fault == "error":
        return _error_response(HttpError(529))
    if fault:
        return _hang_up(http)
    return web.json_response(body=wire.whole(message), headers={"request-id": new_id("req")})


async def _until_cancelled() -> None:
    """Stay silent until the client gives up or the server closes."""
    await asyncio.Event().wait()


def _hang_up(http: web.Request) -> web.Response:
    if http.transport:
        http.transport.close()
    return web.Response()


def _error_response(error: HttpError) -> web.Response:
    headers = {"request-id": new_id("req")}
    body = error.body | {"request_id": headers["request-id"]}
    if error.retry_after is not None:
        headers["retry-after"] = f"{error.retry_after:g}"
    return web.json_response(body, status=error.status, headers=headers)
