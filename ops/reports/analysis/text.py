"""The figures as people read them."""

from collections import Counter
from collections.abc import Sequence

from ops.reports.numbers import count, duration
from ops.runs.outcome import Json

_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 60


def as_text(shown: Json) -> str:
    head = f"Run {shown['id']}: {shown['state']}, {duration(shown['seconds'])}, {_cost(shown)}"
    steps = [(s["step"], s["turns"], duration(s["seconds"]), *_spent(s)) for s in shown["steps"]]
    roles = [(each["role"], *_spent(each)) for each in shown["roles"]]
    agents = [(a["id"], a["role"], a["turns"], *_spent(a)) for a in shown["agents"]]
    kinds = [(kind.replace("_", " "), _dollars(usd)) for kind, usd in shown["cost_by_kind"].items()]
    tables: list[Sequence[Sequence[object]]] = [
        list(_overview(shown).items()),
        [("step", "turns", "time", "tokens", "cost"), *steps],
        [("role", "tokens", "cost"), *roles],
        [("agent", "role", "turns", "tokens", "cost"), *agents],
        [("kind", "cost"), *kinds],
    ]
    return "\n\n".join([head, *map(_table, tables)])


def _overview(shown: Json) -> dict[str, str]:
    subagents, main, workbench = shown["subagents"], shown["main_thread"], shown["workbench"]
    used, spills = shown["usage"], shown["spills"]
    read, written, fresh = (used[f"{k}_tokens"] for k in ("cache_read", "cache_write", "input"))
    outputs = ", ".join(f"{name} {_count(n)}" for name, n in subagents["output_tokens"].items())
    milestones = [f"{count(n)} at turn {turn}" for turn, n in main["context_at_turn"].items()]
    misses = [f"{m['count']} {m['cause']} ({count(m['tokens'])})" for m in shown["cache_misses"]]
    handoffs = Counter(each["agent"] for each in shown["handoffs"])
    return {
        "subagents": f"{subagents['count']}; output tokens: {outputs}",
        "tokens to start one": _count(subagents["tokens_to_start"]),
        "their tool calls": _calls(shown["tool_calls"]["subagents"]),
        "main thread's calls": _calls(shown["tool_calls"]["main_thread"]),
        "work kept out of it": _share(shown["delegated_share"]),
        "its context": ", ".join(milestones) or "-",
        "its curve": _curve(main["context_curve"]),
        "its growth": f"{_count(main['growth_per_turn'])} a turn; a window of "
        f"{_count(main['window'])} is full at turn {main['window_full_at_turn'] or '-'}",
        "handoffs": ", ".join(f"{n} by {agent}" for agent, n in handoffs.items()) or "none",
        "input tokens": f"{count(read + written + fresh)}: {count(read)} cache reads, "
        f"{count(written)} cache writes, {count(fresh)} uncached; "
        f"{_share(shown['cache_hit_rate'])} hits",
        "cache misses": ", ".join(misses) or "none",
        "output tokens": f"{count(used['output_tokens'])}, "
        f"of which {count(shown['thinking_tokens'])} thinking",
        "long outputs spilled": f"{spills['count']}, {count(spills['characters'])} characters",
        "workbench": f"{workbench['scripts']} scripts, written {workbench['writes']} times, run "
        f"{workbench['runs']} times; {_share(workbench['reused_share'])} run more than once, "
        f"{workbench['never_run']} never",
    }


def _calls(calls: Json) -> str:
    tools = ", ".join(f"{n} {tool}" for tool, n in calls["by_tool"].items())
    return f"{calls['count']} ({tools}), {calls['refused']} refused" if tools else "none"


def _curve(contexts: Sequence[int]) -> str:
    if not (peak := max(contexts, default=0)):
        return "-"
    stride = -(-len(contexts) // _CURVE_WIDTH)
    heights = (max(contexts[n : n + stride]) for n in range(0, len(contexts), stride))
    bars = "".join(_BARS[height * (len(_BARS) - 1) // peak] for height in heights)
    return f"{bars} (peak {count(peak)})"


def _spent(row: Json) -> tuple[str, str]:
    tokens = sum(n for name, n in row["usage"].items() if name.endswith("_tokens"))
    return count(tokens), _cost(row)


def _cost(row: Json) -> str:
    usd = row["usage"]["cost_usd"]
    is_partial = usd is not None and row["usage"]["cost_is_lower_bound"]
    return f"at least {_dollars(usd)}" if is_partial else _dollars(usd)


def _dollars(usd: float | None) -> str:
    return "cost unknown" if usd is None else f"${usd:.2f}"


def _count(number: float | None) -> str:
    return "-" if number is None else count(number)


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)
