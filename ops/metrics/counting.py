"""The little that metrics must remember of a run. Unlike `Run`, it is cheap to store and load."""

import re
from collections.abc import Iterable

from msgspec import Struct

from events import vocabulary as v
from ops.metrics.samples import Samples

TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")
_PROGRESS = (
    v.RunStarted,
    v.RunResumed,
    v.RunReopened,
    v.Forked,
    v.StepBegan,
    v.Answered,
    v.Replied,
    v.ToolFinished,
    v.Found,
)


class Live(Struct, omit_defaults=True):
    claimed: bool = False
    waiting_for_api: bool = False  # By the API.
    context: int = 0


class Pulse(Struct, omit_defaults=True):
    position: int = 0
    spec: str = ""
    windows: dict[str, int] = {}  # By role.
    roles: dict[str, str] = {}  # By agent.
    subagents: set[str] = set()
    live: dict[str, Live] = {}
    questions: dict[str, tuple[float, str | None]] = {}  # When each was asked, and by whom.
    verdicts: set[str] = set()  # Exams.
    progressed_at: float = 0.0
    paused: bool = False
    closing: bool = False
    outcome: str | None = None
    counted_as: str | None = None  # Its state in the totals.

    @property
    def state(self) -> str:
        if self.outcome or self.closing:
            return self.outcome or "running"
        if self.paused:
            return "paused"
        agents = self.live.values()
        waiting_for_api = any(a.waiting_for_api for a in agents) and not any(
            a.claimed for a in agents
        )
        return "waiting" if self.questions or waiting_for_api else "running"

    @property
    def window_ratio(self) -> float:
        windows = {agent: self.windows.get(self.roles[agent]) for agent in self.live}
        return max((self.live[a].context / size for a, size in windows.items() if size), default=0)

    def absorb(self, entries: Iterable[v.Entry]) -> Samples:
        """Fold the next entries, and return what they add to the totals."""
        added = Samples()
        for entry in entries:
            if isinstance(entry.event, v.Forked):
                added = Samples()  # The parent has counted all that.
            self._count(entry.event, added)
            self._apply(entry)
        return added

    def _count(self, event: v.Event, added: Samples) -> None:
        match event:
            case v.Billed(usage=usage, cost=cost):
                role, model = self.roles[event.agent], _label(event.model)
                for kind in TOKEN_KINDS:
                    added.add("tokens", role, model, kind, amount=getattr(usage, kind, 0))
                if cost:
                    added.add("cost_usd", role, model, amount=cost.total)
                else:
                    added.add("unpriced_requests")
                added.observe("request_seconds", model, value=event.seconds)
            case v.Replied():
                added.add("replies")
                added.observe("context_tokens", self.roles[event.agent], value=event.context)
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
            case v.Claimed() if self._agent(event.agent).claimed:
                added.add("recoveries")
            case v.AgentEnded(set_aside=True):
                added.add("commands_set_aside")
            case v.Found() if event.exam in self.verdicts:
                added.add("verdicts", event.result)

    def _apply(self, entry: v.Entry) -> None:
        self.position, event = entry.position, entry.event
        if isinstance(event, _PROGRESS):
            self.progressed_at = entry.at
        match event:
            case v.Replied():
                self._agent(event.agent).context = event.context
            case v.GenerationBegan():
                self._agent(event.agent).context = 0
            case v.Claimed():
                agent = self._agent(event.agent)
                agent.claimed, agent.waiting_for_api = True, False
            case v.Parked():
                agent = self._agent(event.agent)
                agent.claimed, agent.waiting_for_api = False, event.on == "api"
            case v.AgentStarted():
                self.roles[event.agent], self.live[event.agent] = event.role, Live()
                if event.parent:
                    self.subagents.add(event.agent)
            case v.AgentContinued():
                self.live[event.agent] = Live()
            case v.AgentEnded():
                self._drop(event.agent)
            case v.StepEnded():
                self._drop(None)
            case v.ExamOpened(purpose="verdict"):
                self.verdicts.add(event.exam)
            case v.Asked():
                self.questions[event.question] = (entry.at, event.agent)
            case v.Answered():
                self.questions.pop(event.question, None)
            case v.RunStarted() | v.Respecified():
                self.spec, self.windows = event.spec, {}
            case v.RunPaused():
                self.paused = True
            case v.RunResumed():
                self.paused = False
            case v.RunClosing():
                self.closing, self.paused, self.questions = True, False, {}
            case v.RunEnded():
                self.outcome, self.closing, self.live = event.outcome, False, {}
            case v.RunReopened():
                self.outcome, self.paused = None, False
            case v.Forked():
                self.spec, self.windows, self.paused = event.spec, {}, False
                for subagent in self.subagents:
                    self._drop(subagent)
                for agent in self.live.values():
                    agent.claimed = False

    def _agent(self, agent: str) -> Live:
        """A worker's last words can land after the end of its run."""
        return self.live.get(agent) or Live()

    def _drop(self, asker: str | None) -> None:
        """An agent ended, or with None a step, and its questions with it."""
        self.live.pop(asker or "", None)
        self.questions = {key: each for key, each in self.questions.items() if each[1] != asker}


def _label(name: str) -> str:
    """Names that a server chose are kept only if they look like names."""
    return name if re.fullmatch(r"[\w.:/@\[\]-]{1,100}", name) else "other"
