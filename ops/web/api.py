"""The requests that the page makes."""

import asyncio
from dataclasses import dataclass, replace

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from events.errors import InputError, ReportableError
from events.state.agents import AgentState
from events.store.connection import OUTAGE
from ops.runs import outcome, status, work
from ops.runs.session import Session
from ops.web import actions, feed, payloads, transcript
from ops.web.agent_history import AgentHistory
from ops.web.run_cache import RunCache


@dataclass(frozen=True)
class Api:
    session: Session
    runs_cache: RunCache

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/runs", self.runs),
            web.get("/api/runs/events", self.runs_events),
            web.get("/api/runs/{run}", self.run),
            web.post("/api/runs/{run}", self.act),
            web.get("/api/runs/{run}/events", self.run_events),
            web.get("/api/runs/{run}/diff", self.diff),
            web.get("/api/runs/{run}/attachments/{id}", self.attachment),
            web.get("/api/runs/{run}/agents/{agent}", self.agent),
            web.get("/api/runs/{run}/agents/{agent}/spills/{call}", self.spill),
        ]

    async def runs(self, _: web.Request) -> web.Response:
        return _json(await self.runs_cache.lines())

    async def runs_events(self, request: web.Request) -> web.StreamResponse:
        return await feed.send(request, feed.of_runs(self.runs_cache))

    async def run(self, request: web.Request) -> web.Response:
        return _json(payloads.update(await self._run(request), 0))

    async def run_events(self, request: web.Request) -> web.StreamResponse:
        after = _number(request.headers.get("Last-Event-ID") or request.query.get("after"))
        return await feed.send(request, feed.of_run(await self._run(request), after or 0))

    async def act(self, request: web.Request) -> web.Response:
        try:
            action = msgspec.json.decode(await request.read(), type=actions.Action)
        except msgspec.DecodeError as error:
            raise InputError(f'{error}. Send JSON such as {{"do": "pause"}}.') from None
        notices: list[str] = []
        session, view = replace(self.session, tell=notices.append), await self._run(request)
        # A page that is closed must not leave the action half done.
        await asyncio.shield(actions.perform(session, view, action))
        return _json({"notices": notices})

    async def diff(self, request: web.Request) -> web.Response:
        diff = await work.diff(await self._run(request))
        text = diff[: work.DIFF_BYTES].decode(errors="replace")
        return _json({"text": text, "cut": len(diff) > work.DIFF_BYTES})

    async def attachment(self, request: web.Request) -> web.Response:
        history = await self._run(request)
        found = outcome.attachment(history.run, request.match_info["id"])
        if found is None:
            raise web.HTTPNotFound(text="This run has no such attachment.")
        content = await asyncio.to_thread(history.blobs.get, found.content)
        return web.Response(body=content, content_type=found.media_type, charset="utf-8")

    async def agent(self, request: web.Request) -> web.Response:
        history, agent = await self._agent(request)
        story, query = history.transcripts[agent.id], request.query
        span = transcript.span(story, _number(query.get("after")), _number(query.get("before")))
        entries = story[span.start : span.stop]
        return _json(
            {
                "items": await asyncio.to_thread(transcript.items, entries, history.blobs),
                "start": span.start,
                "end": span.stop,
                "length": len(story),
                "curve": payloads.curve(history, agent),
                "usage": status.usage(agent.tally),
            }
        )

    async def spill(self, request: web.Request) -> web.Response:
        history, agent = await self._agent(request)
        spill = transcript.spill_of(history.transcripts[agent.id], request.match_info["call"])
        if spill is None:
            raise web.HTTPNotFound(text="That call has no spilled output.")
        offset = _number(request.query.get("offset")) or 0
        return _json(await asyncio.to_thread(transcript.spill_page, history.blobs, spill, offset))

    async def _run(self, request: web.Request) -> AgentHistory:
        history = await self.runs_cache.find(request.match_info["run"])
        if history is None:
            raise web.HTTPNotFound(text="There is no such run in this home.")
        return history

    async def _agent(self, request: web.Request) -> tuple[AgentHistory, AgentState]:
        history = await self._run(request)
        agent = history.run.agents.get(request.match_info["agent"])
        if agent is None:
            raise web.HTTPNotFound(text="There is no such agent in this run.")
        return history, agent


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    except ReportableError as error:
        raise web.HTTPInternalServerError(text=str(error)) from error
    except OUTAGE as error:
        raise web.HTTPServiceUnavailable(text="Redis does not answer. Is the stack up?") from error


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def _number(text: str | None) -> int | None:
    if text and not (text.isdecimal() and len(text) < 19):
        raise InputError(f"{text[:40]!r} is not a position. Use a whole number.")
    return int(text) if text else None
