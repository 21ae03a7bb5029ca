"""A log that is built in memory and then installed in one step: a fork's, or an import's."""

from collections.abc import Iterable

from msgspec import json

from events import vocabulary as v
from events.state.run import RunState
from events.text import name_of
from events.tool_traits import Traits

CUT_OFF = (
    "This call was cut off when the run was copied, so its outcome is unknown. It was not "
    "repeated: see whether it took effect before you call it again."
)


class LogDraft:
    def __init__(self, run: str, entries: Iterable[v.Entry], now: float, drift: float = 0) -> None:
        """`now` is by the steady clock, and the wall clock is ahead of that by `drift`."""
        self.entries, self._now, self._drift = list(entries), now, drift
        self.run = RunState.of(run, self.entries)
        self.blobs: list[bytes] = []  # New ones, which the caller must store.

    def add(self, *events: v.Event, writer: str | None = None, at: float | None = None) -> None:
        at = round((at or self._now) + self._drift, 3)
        for event in events:
            self.entries.append(v.Entry(len(self.entries) + 1, at, writer, event, self._drift))
            self.run.apply(self.entries[-1])

    def leave_commands_behind(self, tools: Traits) -> None:
        """Fail unfinished calls that change files, and forget background shell commands."""
        self.blobs.append(result := json.encode([{"type": "text", "text": CUT_OFF}]))
        started: dict[tuple[str, str], str] = {}
        for event in (entry.event for entry in self.entries):
            if isinstance(event, v.ToolStarted) and changes_files(event.tool, tools):
                started[event.agent, event.call] = event.tool
            elif isinstance(event, v.ToolFinished):
                started.pop((event.agent, event.call), None)
        for (name, call), tool in started.items():
            failed = v.ToolFinished(name, call, tool, name_of(result), "", len(CUT_OFF), True)
            self.add(failed, writer=name)
        for agent in self.run.agents.values():
            self.add(*[v.Collected(agent.id, job) for job in agent.background], writer=agent.id)


def changes_files(tool: str, tools: Traits) -> bool:
    return tool in tools and tools[tool].changes_files
