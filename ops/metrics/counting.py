"""Turns a run's events into metric samples."""

import re
from collections.abc import Iterable

from msgspec import Struct

from events import vocabulary as v
from events.state.run import RunState
from ops.metrics.samples import Samples

TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")
_PROGRESS = (
    v.RunStarted,
    v.RunResumed,
    v.RunReopened,
    v.Forked,
    v.Admitted,
    v.StepBegan,
    v.Answered,
    v.Replied,
    v.ToolFinished,
    v.Found,
)


class RunMetrics(Struct, omit_defaults=True):
    """How far one run has been counted. All else comes from the run's own `RunState`."""

    position: int = 0
    progressed_at: float = 0.0
    counted_as: str | None = None  # The state under which the `runs` gauge counts it.

    def count(self, run: RunState, entries: Iterable[v.Entry]) -> Samples:
        """What the next entries add to the totals. `run` must have folded them already."""
        added = Samples()
        for entry in entries:
            if isinstance(entry.event, v.Forked):
                added = Samples()  # The parent has counted all that came before.
            if isinstance(entry.event, _PROGRESS):
                self.progressed_at = entry.time
            _count(run, entry, added)
            self.position = entry.position
        return added


def _count(run: RunState, entry: v.Entry, added: Samples) -> None:
    match event := entry.event:
        case v.Billed(usage=usage, cost=cost):
            role, model = run.agents[event.agent].role, _label(event.model)
            for kind in TOKEN_KINDS:
                added.add("tokens", role, model, kind, amount=getattr(usage, kind, 0))
            if cost:
                added.add("cost_usd", role, model, amount=cost.total)
            else:
                added.add("unpriced_requests")
            added.observe("request_seconds", model, value=event.seconds)
        case v.Replied():
            added.add("replies")
            added.observe("context_tokens", run.agents[event.agent].role, value=event.context)
        case v.RequestFailed():
            added.add("api_errors", event.fault)
        case v.CacheMissed():
            expected = str(event.expected).lower()
            added.add("cache_misses", _label(event.cause), expected)
            added.add("cache_missed_tokens", expected, amount=event.tokens)
        case v.GenerationBegan(cause="note" | "forced"):
            added.add("handoffs", event.cause)
        case v.ToolFinished(spill=str()):
            added.add("spills")
        case v.Claimed() if entry.position in run.agents.takeovers:
            added.add("recoveries")
        case v.AgentEnded(set_aside=True):
            added.add("commands_set_aside")
        case v.Found(provisional=False) if run.exams[event.exam].opened.purpose == "verdict":
            added.add("verdicts", event.result)
        case v.Regressed():
            added.add("regressions")
        case v.Flaked():
            added.add("flaky_checks")


def _label(name: str) -> str:
    """A label from a name that the API chose, or "other" if it does not look like a name."""
    return name if re.fullmatch(r"[\w.:/@\[\]-]{1,100}", name) else "other"
