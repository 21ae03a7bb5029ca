"""A run's view that also remembers how the run got there, which the fold forgets."""

from collections import defaultdict

from events import vocabulary as v
from events.state.agents import AgentState
from events.state.view import RunView
from events.store.log import Log
from ops.web.activity import Activity
from ops.web.holdings import Holdings

_IN_TRANSCRIPT = {
    v.GenerationBegan,
    v.Told,
    v.Replied,
    v.ToolFinished,
    v.AgentEnded,
    v.Billed,
    v.RequestFailed,
    v.CacheMissed,
    v.Adapted,
}


class RunHistory(RunView):
    def __init__(self, log: Log, run: str) -> None:
        super().__init__(log, run)
        # Kept here since an archived run has no agents' logs to read them from.
        self.transcripts: dict[str, list[v.Entry]] = defaultdict(list)
        self.handoffs: dict[str, list[float]] = defaultdict(list)
        self.accounts: dict[str, v.AgentEnded] = {}  # The report that came with each merge.
        self.activity = Activity()
        self.holdings = Holdings()
        self.forked = 0  # The position up to which its log is its parent's.
        self.stops: list[tuple[float, float]] = []  # The times for which it stood still.
        self._changed_at: dict[str, int] = {}
        self._all_changed_at = 0

    def changed_since(self, position: int) -> list[AgentState]:
        agents = self.run.agents.values()
        if not self._all_changed_at <= position <= self.run.position:
            return list(agents)
        return [agent for agent in agents if self._changed_at[agent.id] > position]

    def _fold(self, entry: v.Entry) -> None:
        event, stopped_since = entry.event, self.run.stopped_since
        super()._fold(entry)
        if stopped_since and not self.run.stopped_since:
            self.stops.append((stopped_since, entry.time))
        self.activity.apply(entry)
        if agent := getattr(event, "child", None) or getattr(event, "agent", None):
            self._changed_at[agent] = entry.position
            if type(event) in _IN_TRANSCRIPT:
                self.transcripts[agent].append(entry)
        match event:
            case v.GenerationBegan() if event.cause != "start":
                self.handoffs[event.agent].append(entry.time)
            case v.AgentEnded() if height := self.run.agents[event.agent].merged:
                self.accounts.setdefault(self.run.branch.commit_at(height), event)
            case v.Found() | v.CriterionHeld() | v.Regressed():
                self.holdings.apply(self.run, event)
            case v.RunEnded():  # It stops agents without naming them, as a fork does.
                self._all_changed_at = entry.position
            case v.Forked():
                self._all_changed_at = self.forked = entry.position
                self.holdings.forget_costs()
                self.stops.clear()
