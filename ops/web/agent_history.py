"""A run's view that also remembers what each agent did, and when it last changed."""

from collections import defaultdict

from events import vocabulary as v
from events.state.agents import AgentState
from events.state.view import RunView
from events.store.log import Log

_CONVERSATION = {v.GenerationBegan, v.Told, v.Replied, v.ToolFinished, v.AgentEnded}
_SHOWN = _CONVERSATION | {v.Billed, v.RequestFailed, v.CacheMissed}


class AgentHistory(RunView):
    def __init__(self, log: Log, run: str) -> None:
        super().__init__(log, run)
        # Kept here since an archived run has no agents' logs to read them from.
        self.transcripts: dict[str, list[v.Entry]] = defaultdict(list)
        self.handoffs: dict[str, list[float]] = defaultdict(list)
        self._changed_at: dict[str, int] = {}
        self._all_changed_at = 0

    def absorb(self, entries: list[v.Entry]) -> list[v.Entry]:
        new = super().absorb(entries)
        for entry in new:
            event = entry.event
            if agent := getattr(event, "agent", None):
                self._changed_at[agent] = entry.position
                if type(event) in _SHOWN:
                    self.transcripts[agent].append(entry)
                    if type(event) is v.GenerationBegan and event.cause != "start":
                        self.handoffs[agent].append(entry.at)
            elif isinstance(event, v.RunEnded | v.Forked):  # These stop agents without naming them.
                self._all_changed_at = entry.position
        return new

    def changed_since(self, position: int) -> list[AgentState]:
        agents = self.run.agents.values()
        if not self._all_changed_at <= position <= self.run.position:
            return list(agents)
        return [agent for agent in agents if self._changed_at[agent.id] > position]
