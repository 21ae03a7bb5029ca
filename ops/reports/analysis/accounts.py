"""A log sorted by who did what, in which step."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from events import vocabulary as v
from events.state.run import RunState
from events.text import BlobName


class TurnSample(NamedTuple):
    at: float
    generation: int
    context: int


@dataclass
class Account:
    """What one agent did, or all agents in one attempt at a step."""

    bills: list[v.Billed] = field(default_factory=list)
    turns: list[TurnSample] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)
    refused: int = 0
    characters: int = 0  # Of its transcript.


@dataclass
class Accounts:
    run: RunState
    since: int = 0  # What came before this position was paid for by the run it was forked from.
    agents: defaultdict[str, Account] = field(default_factory=lambda: defaultdict(Account))
    attempts: defaultdict[int, Account] = field(default_factory=lambda: defaultdict(Account))
    replies: list[BlobName] = field(default_factory=list)
    spills: list[int] = field(default_factory=list)
    misses: list[v.CacheMissed] = field(default_factory=list)
    handoffs: list[v.GenerationBegan] = field(default_factory=list)

    @classmethod
    def of(cls, run: str, entries: Iterable[v.Entry]) -> "Accounts":
        accounts = cls(RunState(run))
        for entry in entries:
            accounts.run.apply(entry)
            if isinstance(entry.event, v.Forked):
                accounts = cls(accounts.run, entry.position)
            else:
                accounts._enter(entry)
        return accounts

    def _enter(self, entry: v.Entry) -> None:
        event = entry.event
        if isinstance(event, v.Replied | v.ToolFinished | v.Told | v.GenerationBegan):
            self.agents[event.agent].characters += event.characters
        match event:
            case v.Billed():
                self.agents[event.agent].bills.append(event)
                self._attempt.bills.append(event)
            case v.Replied():
                turn = TurnSample(
                    entry.time, self.run.agents[event.agent].generations, event.context
                )
                self.agents[event.agent].turns.append(turn)
                self._attempt.turns.append(turn)
                self.replies.append(event.reply)
            case v.ToolStarted():
                self.agents[event.agent].calls[event.tool] += 1
            case v.ToolFinished():
                self.agents[event.agent].refused += event.refused
                if event.spill:
                    self.spills.append(event.spilled)
            case v.GenerationBegan() if event.cause != "start":
                self.handoffs.append(event)
            case v.CacheMissed():
                self.misses.append(event)

    @property
    def _attempt(self) -> Account:
        return self.attempts[self.run.attempts[-1].position]
