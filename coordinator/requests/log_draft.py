"""A log that is put together in memory, and then appears in Redis at once."""

import time
from collections.abc import Iterable

from events import vocabulary as v
from events.state.parts import AgentState
from events.state.run import RunState
from events.store.blobs import Blobs
from events.store.log import Log
from subagent_worker.agent.conversation import Conversation
from subagent_worker.model.request import encode, text_block

CUT_OFF = (
    "This call was cut off when the run was copied, so its outcome is unknown. It was not "
    "repeated: see whether it took effect before you call it again."
)
CHANGING_TOOLS = ("bash", "write", "edit")


class LogDraft:
    def __init__(self, run: str, entries: Iterable[v.Entry]) -> None:
        self.entries = list(entries)
        self.run = RunState.of(run, self.entries)

    def add(self, *events: v.Event, writer: str | None = None, at: float | None = None) -> None:
        for event in events:
            entry = v.Entry(len(self.entries) + 1, at or round(time.time(), 3), writer, event)
            self.entries.append(entry)
            self.run.apply(entry)

    def leave_commands_behind(self, blobs: Blobs) -> None:
        """Commands and staged files stay with the original. None is awaited, repeated or landed."""
        result = blobs.put(encode([text_block(CUT_OFF)]))
        for agent, conversation in self._conversations(blobs):
            cut_off = [
                v.ToolFinished(agent.id, call.key, call.tool, result, "", len(CUT_OFF), failed=True)
                for call in conversation.unfinished
                if call.tool in CHANGING_TOOLS
                and call.key in {*conversation.started, *conversation.effects}
            ]
            collected = [v.Collected(agent.id, job) for job in agent.background]
            self.add(*cut_off, *collected, writer=agent.id)

    async def install(self, log: Log) -> None:
        await log.install(self.run.id, self.entries)

    def _conversations(self, blobs: Blobs) -> Iterable[tuple[AgentState, Conversation]]:
        """As a worker would find them."""
        logs: dict[str, list[v.Entry]] = {agent: [] for agent in self.run.agents}
        for entry in self.entries:
            if entry.writer:
                logs[entry.writer].append(entry)
        for agent in self.run.agents.values():
            start = agent.generation.version - 1 if agent.generation else 0
            conversation = Conversation(start, blobs.get)
            conversation.catch_up(logs[agent.id][start:])
            yield agent, conversation
