"""The JSON that the page is sent about a run."""

from msgspec import structs

from events import clock
from events import vocabulary as v
from events.state.agents import AgentState
from ops.runs import removals, roster, status
from ops.runs.outcome import Json
from ops.runs.stalls import Stalls
from ops.runs.summaries import RunSummary, UnreadableRun
from ops.web import actions, outputs
from ops.web.run_history import RunHistory

CURVE_POINTS = 600


def line(summary: RunSummary | UnreadableRun, stalls: Stalls) -> Json:
    """One row of the list. `seconds` was right at the time `at`, and grows unless `resting`."""
    if isinstance(summary, UnreadableRun):
        return summary.shown
    stalled = stalls.of(summary.shown["id"], summary.shown["state"])
    return summary.shown | {
        "at": summary.at,
        "resting": summary.is_stopped or bool(stalled),
        "stalled": stalled,
        "results": summary.results,
        "standings": summary.standings,
    }


async def update(history: RunHistory, after: int, stalls: Stalls, *, read_only: bool) -> Json:
    """The run as it is now. Of its agents and its activity, only what is new since a position."""
    is_freed, run = await removals.is_freed(history), history.run
    after = after if after <= run.position else 0  # The log was restored from a back-up.
    shown = line(RunSummary.of(history), stalls) | status.details(history)
    is_stalled = bool(shown["stalled"])
    offered = [] if read_only or is_freed else actions.possible(history, is_stalled=is_stalled)
    standings = {each["id"]: each["standing"] for each in shown["criteria"]}
    return shown | {
        "position": run.position,
        "after_position": after,
        "updated_at": run.updated_at,
        "read_only": read_only,
        "actions": offered,
        "is_freed": is_freed,
        "limits_to_offer": actions.limits_to_offer(run),
        "wanted": structs.asdict(history.wanted) | {"markdown": history.wanted.markdown()},
        "is_delivered": history.is_delivered,
        "criteria": list(map(_criterion, shown["criteria"])),
        "findings": list(map(_with_colours, shown["findings"])),
        "holdings": history.holdings.points(standings, run.budget.tally),
        "activity": history.activity.since(history, after),
        "unread": list(history.activity.unread),
        "pieces": len(run.branch.merges),
        "axis": _axis(history, is_stalled=is_stalled),
        "steps": [(each.step, each.started_at, each.ended_at) for each in run.attempts],
        "agents": [_lane(history, agent) for agent in history.changed_since(after)],
        "queued": [_lane(history, agent) for agent in roster.queued(history).values()],
    }


def curve(history: RunHistory, agent: AgentState) -> Json:
    """The context of an agent's requests, as (turn, tokens, those of them read from the cache)."""
    points: list[tuple[int, int, int]] = []
    handoffs, cached = [], 0
    for entry in history.transcripts[agent.id]:
        match entry.event:
            case _ if entry.position < history.forked:  # As in `analyze`, a fork starts afresh.
                pass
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


def _criterion(shown: Json) -> Json:
    return _with_colours(shown) | {"failure": shown["failure"] and _with_colours(shown["failure"])}


def _with_colours(shown: Json) -> Json:
    return shown | {"spans": outputs.spans(shown["evidence"])}


def _axis(history: RunHistory, *, is_stalled: bool) -> Json:
    """The time line runs from `from` to `to`, and leaves out the `stops` in between."""
    run = history.run
    end = run.stopped_since or (run.updated_at if is_stalled else clock.now())
    return {"from": run.started_at, "to": end, "stops": history.stops}


def _lane(history: RunHistory, agent: AgentState) -> Json:
    run = history.run
    return {
        "id": agent.id,
        "name": roster.name_of(run, agent.id),
        "role": agent.role,
        "title": run.title_of(agent.id) if agent.kind == "subagent" else agent.id,
        "kind": agent.kind,
        "parent": agent.start.parent,
        "state": agent.state,
        "action": agent.action,
        "from": agent.started_at,
        "to": agent.ended_at,
        "handoffs": history.handoffs.get(agent.id, ()),
        "usd": agent.tally.usd,
        "partial": agent.tally.lower_bound,
    }
