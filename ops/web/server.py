"""The process behind `perennial serve`."""

import asyncio
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from redis import RedisError
from redis.asyncio import Redis

from events.state.view import RunViews
from events.store.connection import connect
from events.store.streams import set_clock
from ops.metrics.exporter import CONTENT_TYPE, Exporter
from ops.runs.cache import keeping_cache
from ops.runs.session import Session
from ops.settings import Config
from ops.stack import embedded, redis_server
from ops.stack.connecting import log_of
from ops.stack.service import Service, run_service
from ops.web import address
from ops.web.guard import Guard, add_headers, token_of
from ops.web.routes import agents
from ops.web.routes.changes import ChangeRoutes
from ops.web.routes.runs import RunRoutes
from ops.web.routes.shared import RUNS, explain_errors
from ops.web.run_cache import RunCache

STATIC = Path(__file__).with_name("static")
RETRIES = 6  # Under two seconds. Then the page is told that Redis is away, and tries again.
CLOCK_SECONDS = 5.0

_announce = partial(print, flush=True)


def serve(config: Config, host: str, port: int | None, names: Sequence[str]) -> None:
    listener = address.listen(host, port, _announce)
    known = frozenset(name.lower() for name in ("localhost", socket.gethostname(), host, *names))
    guard = Guard(token_of(config.home), known, address.is_loopback(listener))
    _ensure_store(config)
    run_service("web", config, keeping_cache(partial(run_web, listener, guard)))


async def _keep_time(redis: Redis) -> None:
    """This machine may sleep, and unlike a worker the server has no heartbeat to tell it."""
    while True:
        with suppress(RedisError):
            await set_clock(redis)
        await asyncio.sleep(CLOCK_SECONDS)


async def run_web(listener: socket.socket, guard: Guard, service: Service) -> None:
    config = service.config
    async with connect(redis_server.url_of(config), retries=RETRIES) as redis:
        session = Session(config, RunViews(log_of(config, redis)), _announce)
        runs_cache = RunCache(session)
        runner = web.AppRunner(
            _application(session, runs_cache, guard),
            access_log=None,  # An address can hold the token.
            handler_cancellation=True,
            shutdown_timeout=0.1,
        )
        await runner.setup()
        await web.SockSite(runner, listener).start()
        _announce(f"perennial is at {address.url_of(listener)}/?token={guard.token}")
        tasks = [asyncio.create_task(each) for each in (runs_cache.read_ahead(), _keep_time(redis))]
        try:
            await service.stopping.wait()
        finally:
            for task in tasks:
                task.cancel()
            await runner.cleanup()


def _application(session: Session, runs_cache: RunCache, guard: Guard) -> web.Application:
    exporter = Exporter(session.log)

    async def metrics(_: web.Request) -> web.Response:
        # Keep counting if Prometheus times out, so that the next scrape has less to do.
        body = await asyncio.shield(exporter.scrape())
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    @web.middleware
    async def with_store(request: web.Request, handler: Handler) -> web.StreamResponse:
        """After a `down`, what the person does starts Redis again. A page left open does not."""
        if request.path == "/" or request.method == "POST":
            await asyncio.to_thread(_ensure_store, session.config)
        return await handler(request)

    app = web.Application(middlewares=[guard.check, explain_errors, with_store])
    app.on_response_prepare.append(add_headers)
    app[RUNS] = runs_cache
    app.add_routes([*RunRoutes(session, guard).routes(), *agents.routes, *ChangeRoutes().routes()])
    app.add_routes(
        [web.get("/", page), web.get("/metrics", metrics), web.static("/static", STATIC)]
    )
    return app


def _ensure_store(config: Config) -> None:
    # Under honcho, `perennial redis` is starting at this very moment.
    if not (config.settings.redis_url or "HONCHO_PROCESS_NAME" in os.environ):
        embedded.ensure_store(config)
