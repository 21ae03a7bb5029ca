"""The figures of `perennial analyze`. One that cannot be computed for a run is None."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import Any

import msgspec

from events import clock
from events import vocabulary as v
from events.money import Cost, Tally
from events.spec import Spec
from events.state.view import RunView
from events.store.blobs import Blobs
from events.text import BlobName
from ops.reports.analysis.accounts import Account, Accounts
from ops.reports.analysis.workbench import script_use
from ops.runs.outcome import Json
from ops.runs.status import usage

MILESTONES = (1, 20, 35, 50, 70)


async def analyze(view: RunView) -> Json:
    entries = await view.log.read(view.run.id)

    def work() -> Json:
        accounts = Accounts.of(view.run.id, entries)
        workbench = script_use(_workbench_calls(view.blobs, accounts.replies))
        return figures(accounts, view.spec, clock.now()) | {"workbench": workbench}

    return await asyncio.to_thread(work)


def figures(accounts: Accounts, spec: Spec, now: float) -> Json:
    run = accounts.run
    agents = [(run.agents[name], account) for name, account in accounts.agents.items()]
    subagents = [account for agent, account in agents if agent.kind == "subagent"]
    step_agents = [
        (agent, account)
        for agent, account in agents
        if agent.kind == "step" and not spec.workflow.step(agent.step).produces
    ]
    main = [account for _, account in step_agents]
    window = spec.model_of(step_agents[0][0].role).window if step_agents else None
    by_role = defaultdict[str, list[v.Billed]](list)
    for agent, account in agents:
        by_role[agent.role] += account.bills
    bills = [bill for own in by_role.values() for bill in own]
    delegated, kept = (sum(each.characters for each in side) for side in (subagents, main))
    return {
        "id": run.id,
        "state": run.state,
        "seconds": round(run.seconds(now), 3),
        "usage": usage(run.budget.tally),
        "thinking_tokens": sum(bill.usage.thinking for bill in bills if bill.usage),
        "cache_hit_rate": run.budget.tally.hit_rate if run.budget.tally.tokens else None,
        "subagents": _subagents(subagents),
        "tool_calls": {"subagents": _calls(subagents), "main_thread": _calls(main)},
        "delegated_share": delegated / (delegated + kept) if delegated + kept else None,
        "main_thread": _context(main, window),
        "spills": {"count": len(accounts.spills), "characters": sum(accounts.spills)},
        "cache_misses": _misses(accounts.misses),
        "handoffs": [{"agent": each.agent, "cause": each.cause} for each in accounts.handoffs],
        "cost_by_kind": _cost_by_kind(bills),
        "steps": list(_steps(accounts, now)),
        "roles": [{"role": role, "usage": _usage(own)} for role, own in by_role.items()],
        "agents": [
            {
                "id": agent.id,
                "role": agent.role,
                "turns": len(account.turns),
                "usage": _usage(account.bills),
                "context_curve": [turn.context for turn in account.turns],
            }
            for agent, account in agents
        ],
    }


def _usage(bills: Iterable[v.Billed]) -> Json:
    tally = Tally()
    for bill in bills:
        tally.add(bill.usage, bill.cost, bill.partial)
    return usage(tally)


def _cost_by_kind(bills: Sequence[v.Billed]) -> Json:
    known = all(bill.cost for bill in bills)
    return {
        kind: round(sum(getattr(bill.cost, kind) for bill in bills), 8) if known else None
        for kind in Cost.__struct_fields__
    }


def _subagents(accounts: Sequence[Account]) -> Json:
    outputs = [_usage(account.bills)["output_tokens"] for account in accounts]
    starts = [account.turns[0].context for account in accounts if account.turns]
    return {
        "count": len(accounts),
        "output_tokens": {
            "least": min(outputs, default=None),
            "median": median(outputs) if outputs else None,
            "most": max(outputs, default=None),
        },
        "tokens_to_start": median(starts) if starts else None,
    }


def _calls(accounts: Sequence[Account]) -> Json:
    calls = sum((account.calls for account in accounts), Counter[str]())
    refused = sum(account.refused for account in accounts)
    return {"count": calls.total(), "refused": refused, "by_tool": dict(calls.most_common())}


def _context(accounts: Sequence[Account], window: int | None) -> Json:
    """Context sizes, and the turn at which the window would fill with no handoffs."""
    curve = [turn.context for turn in sorted(turn for each in accounts for turn in each.turns)]
    rises = [
        after.context - before.context
        for account in accounts
        for before, after in pairwise(account.turns)
        if before.generation == after.generation
    ]
    growth = fmean(rises) if rises else None
    fills = 1 + int((window - curve[0]) / growth) if window and growth and growth > 0 else None
    return {
        "context_curve": curve,
        "context_at_turn": {str(n): curve[n - 1] for n in MILESTONES if n <= len(curve)},
        "growth_per_turn": growth,
        "window": window,
        "window_full_at_turn": fills,
    }


def _misses(misses: Iterable[v.CacheMissed]) -> list[Json]:
    grouped = defaultdict[tuple[str, bool], list[int]](list)
    for miss in misses:
        grouped[miss.cause, miss.expected].append(miss.tokens)
    return [
        {"cause": cause, "expected": expected, "count": len(tokens), "tokens": sum(tokens)}
        for (cause, expected), tokens in grouped.items()
    ]


def _steps(accounts: Accounts, now: float) -> Iterator[Json]:
    run = accounts.run
    ends = [*(attempt.started_at for attempt in run.attempts[1:]), run.stopped_since or now]
    for attempt, latest_end in zip(run.attempts, ends, strict=False):
        account, end = accounts.attempts[attempt.position], attempt.ended_at or latest_end
        if attempt.position > accounts.since or account.bills or end > run.started_at:
            yield {
                "step": attempt.step,
                "result": attempt.result,
                "turns": len(account.turns),
                "seconds": round(max(0.0, end - max(attempt.started_at, run.started_at)), 3),
                "usage": _usage(account.bills),
            }


def _workbench_calls(blobs: Blobs, replies: Sequence[BlobName]) -> Iterator[tuple[str, Any]]:
    """An event holds only the start of a command, so these come from the replies."""
    blobs.prefetch(replies)
    for reply in map(blobs.get, replies):
        if b"workbench" in reply.lower():
            for block in msgspec.json.decode(reply)["content"]:
                if block["type"] == "tool_use":
                    yield block["name"], block["input"]
