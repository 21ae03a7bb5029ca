"""The JSON that the page is sent about a run."""

from events import vocabulary as v
from events.state.agents import AgentState
from ops.runs import status
from ops.runs.outcome import Json
from ops.runs.summaries import RunSummary, UnreadableRun
from ops.web import actions
from ops.web.agent_history import AgentHistory

CURVE_POINTS = 600


def line(summary: RunSummary | UnreadableRun) -> Json:
    """One row of the list. `seconds` was right at the time `at`, and grows unless `resting`."""
    if isinstance(summary, UnreadableRun):
        return summary.shown
    return summary.shown | {
        "at": summary.at,
        "resting": summary.is_stopped,
        "results": summary.results,
    }


def update(history: AgentHistory, after: int) -> Json:
    """The run as it is now, with only the agents that have changed since a position."""
    run = history.run
    return {
        **status.status(history),
        **line(RunSummary.of(history)),
        "updated_at": run.updated_at,
        "actions": actions.possible(history),
        "steps": [(each.step, each.started_at, each.ended_at) for each in run.attempts],
        "agents": [_lane(history, agent) for agent in history.changed_since(after)],
    }


def curve(history: AgentHistory, agent: AgentState) -> Json:
    """The context of an agent's requests, as (turn, tokens, those of them read from the cache)."""
    points: list[tuple[int, int, int]] = []
    handoffs, cached = [], 0
    for entry in history.transcripts[agent.id]:
        match entry.event:
            case v.Billed(usage=usage):
                cached = usage.cache_read if usage else 0
            case v.Replied(context=context):
                points.append((len(points) + 1, context, cached))
            case v.GenerationBegan(cause="note" | "forced"):
                handoffs.append(len(points))
    return {"points": thinned(points, CURVE_POINTS), "handoffs": handoffs}


def thinned(points: list[tuple[int, int, int]], limit: int) -> list[tuple[int, int, int]]:
    """Reduce a curve to `limit` points, keeping the highest and lowest of each stretch."""
    if len(points) <= limit:
        return points
    size, kept = -(-2 * len(points) // limit), {points[0], points[-1]}
    for start in range(0, len(points), size):
        stretch = sorted(points[start : start + size], key=lambda point: point[1])
        kept |= {stretch[0], stretch[-1]}
    return sorted(kept)


def _lane(history: AgentHistory, agent: AgentState) -> Json:
    return {
        "id": agent.id,
        "role": agent.role,
        "title": agent.start.title if agent.kind == "subagent" else agent.id,
        "parent": agent.start.parent,
        "state": agent.state,
        "action": agent.action,
        "from": agent.started_at,
        "to": agent.ended_at,
        "handoffs": history.handoffs.get(agent.id, ()),
        "usd": agent.tally.usd,
        "partial": agent.tally.lower_bound,
    }
