"""Routes for what agents said and did."""

import asyncio

from aiohttp import web

from events import vocabulary as v
from events.errors import InputError
from events.state.agents import AgentState
from ops.runs import roster, status
from ops.web import outputs, payloads, transcript
from ops.web.routes.shared import as_json, number, part_of, run_of
from ops.web.run_history import RunHistory

routes = web.RouteTableDef()


@routes.get("/api/runs/{run}/agents/{agent}")
async def page(request: web.Request) -> web.Response:
    history, query = await run_of(request), request.query
    agent = _agent(history, request.match_info["agent"])
    story = history.transcripts[agent.id]
    places = transcript.span(story, number(query.get("after")), number(query.get("before")))
    return as_json(
        {
            "items": await asyncio.to_thread(transcript.items, story, places, history.blobs),
            "start": places.start,
            "end": places.stop,
            "length": len(story),
            "curve": payloads.curve(history, agent),
            "usage": status.usage(agent.tally),
        }
    )


@routes.get("/api/runs/{run}/agents/{agent}/spills/{call}")
async def spill(request: web.Request) -> web.Response:
    history, result = await _result(request)
    if not (result and result.spill):
        raise web.HTTPNotFound(text="That call has no spilled output.")
    content = await asyncio.to_thread(history.blobs.get, result.spill)
    return as_json(await asyncio.to_thread(part_of, content, request))


@routes.get("/api/runs/{run}/agents/{agent}/images/{call}")
async def image(request: web.Request) -> web.Response:
    history, result = await _result(request)
    found = await asyncio.to_thread(transcript.image_in, result, history.blobs) if result else None
    if not found:
        raise web.HTTPNotFound(text="That call has no image.")
    return web.Response(body=found[0], content_type=found[1])


@routes.get("/api/runs/{run}/search")
async def search(request: web.Request) -> web.Response:
    """In one agent's transcript, or in all of them, the latest agent first."""
    history = await run_of(request)
    wanted, only = request.query.get("find"), request.query.get("agent")
    if not wanted:
        raise InputError("Say what to search for with ?find=TEXT.")
    agents = [_agent(history, only).id] if only else list(reversed(history.run.agents))
    matches = (
        {"agent": agent} | match
        for agent in agents
        for match in transcript.matches(history.transcripts[agent], history.blobs, wanted)
    )
    return as_json(await asyncio.to_thread(outputs.first_of, matches))


def _agent(history: RunHistory, name: str) -> AgentState:
    if agent := history.run.agents.get(name) or roster.queued(history).get(name):
        return agent
    raise web.HTTPNotFound(text="There is no such agent in this run.")


async def _result(request: web.Request) -> tuple[RunHistory, v.ToolFinished | None]:
    history = await run_of(request)
    story = history.transcripts[_agent(history, request.match_info["agent"]).id]
    return history, transcript.result_of(story, request.match_info["call"])
