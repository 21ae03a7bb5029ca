"""Routes that list, follow, start and steer runs, and give their evidence."""

import asyncio
from dataclasses import dataclass, field, replace

from aiohttp import web

from events.text import well_formed
from ops.runs import lag, outcome
from ops.runs.session import Session
from ops.web import actions, feed, new_run, payloads
from ops.web.guard import Guard
from ops.web.routes.shared import RUNS, as_json, body_of, number, part_of, run_of


@dataclass(frozen=True)
class RunRoutes:
    session: Session
    guard: Guard
    _starting: asyncio.Lock = field(default_factory=asyncio.Lock)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/server", self.server),
            web.get("/api/runs", self.runs),
            web.post("/api/runs", self.start),
            web.get("/api/runs/events", self.runs_events),
            web.get("/api/runs/{run}", self.run),
            web.post("/api/runs/{run}", self.act),
            web.get("/api/runs/{run}/events", self.run_events),
            web.get("/api/runs/{run}/behind", self.behind),
            web.get("/api/runs/{run}/link", self.link),
            web.get("/api/runs/{run}/attachments/{id}", self.attachment),
            web.get("/api/runs/{run}/outputs/{id}", self.output),
        ]

    async def server(self, _: web.Request) -> web.Response:
        return as_json({"directory": well_formed(str(self.session.config.directory))})

    async def runs(self, request: web.Request) -> web.Response:
        return as_json(await request.app[RUNS].lines())

    async def runs_events(self, request: web.Request) -> web.StreamResponse:
        return await feed.send(request, feed.of_runs(request.app[RUNS]))

    async def run(self, request: web.Request) -> web.Response:
        after, read_only = number(request.query.get("after")), not self.guard.is_owner(request)
        history, stalls = await run_of(request), await request.app[RUNS].stalls()
        return as_json(await payloads.update(history, after or 0, stalls, read_only=read_only))

    async def run_events(self, request: web.Request) -> web.StreamResponse:
        after = number(request.headers.get("Last-Event-ID") or request.query.get("after"))
        history, read_only = await run_of(request), not self.guard.is_owner(request)
        return await feed.send(
            request, feed.of_run(request.app[RUNS], history, after or 0, read_only)
        )

    async def start(self, request: web.Request) -> web.Response:
        example = '{"key": "…", "task": "…", "directory": "/path"}'
        wanted, notices = await body_of(request, new_run.NewRun, example), list[str]()

        async def alone() -> str:
            async with self._starting:
                return await new_run.start(replace(self.session, tell=notices.append), wanted)

        # A page that is closed must not leave this, or an action, half done.
        return as_json({"id": await asyncio.shield(alone()), "notices": notices})

    async def act(self, request: web.Request) -> web.Response:
        action, notices = await body_of(request, actions.Action, '{"do": "pause"}'), list[str]()
        session = replace(self.session, tell=notices.append)
        await asyncio.shield(actions.perform(session, await run_of(request), action))
        return as_json({"notices": notices})

    async def behind(self, request: web.Request) -> web.Response:
        behind = await asyncio.to_thread(lag.behind, await run_of(request))
        return as_json(behind and behind._asdict())

    async def link(self, request: web.Request) -> web.Response:
        return as_json({"token": self.guard.reading_token((await run_of(request)).run.id)})

    async def attachment(self, request: web.Request) -> web.Response:
        content, media_type = await _kept(request)
        return web.Response(body=content, content_type=media_type, charset="utf-8")

    async def output(self, request: web.Request) -> web.Response:
        content, _ = await _kept(request)
        return as_json(await asyncio.to_thread(part_of, content, request))


async def _kept(request: web.Request) -> tuple[bytes, str]:
    """An attachment's content and media type."""
    history = await run_of(request)
    found = outcome.attachment(history.run, request.match_info["id"])
    if found is None:
        raise web.HTTPNotFound(text="This run has no such attachment.")
    return await asyncio.to_thread(history.blobs.get, found.content), found.media_type
