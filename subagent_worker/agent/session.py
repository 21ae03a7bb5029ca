"""One worker's hold on one agent, from the claim until the agent parks or ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

from events import clock
from events import vocabulary as v
from events.spec import Lifetime, Model, Role
from events.state.agents import AgentState
from events.state.view import RunView
from events.store.log import Writer
from events.text import BlobName
from subagent_worker.agent.spending import out_of_time
from subagent_worker.context.budget import ContextBudget
from subagent_worker.context.conversation import Conversation
from subagent_worker.context.situation import Situation
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.tools.mcp.servers import Servers
from subagent_worker.tools.toolbox import Toolbox
from subagent_worker.workspace.agent_workspace import AgentWorkspace
from subagent_worker.workspace.host import Host


@dataclass(frozen=True)
class WorkerServices:
    """What all the agents in one process share."""

    host: Host
    toolbox: Toolbox
    servers: Servers
    throttle: Throttle
    models: ModelAccess
    confirm_claims: Callable[[], Awaitable[None]]


class Interrupted(Exception):
    """A wait was cut short by a pause, a stop, a takeover or the worker's shutdown."""


class AgentSession:
    def __init__(
        self, services: WorkerServices, view: RunView, agent: AgentState, conversation: Conversation
    ) -> None:
        self.services, self.view, self.run = services, view, view.run
        self.agent, self.conversation = agent, conversation
        self.ids = {"run": view.run.id, "agent": agent.id}  # For the process's own log.
        self.claim = 0
        self.must_yield = False  # The worker wants its slot back now.
        self._held: list[v.Event] = []
        self._wait: asyncio.Timeout | None = None

    @cached_property
    def workspace(self) -> AgentWorkspace:
        host, claim = self.services.host, self.claim
        return AgentWorkspace(self.view, self.agent, host, claim, self.record, self.interruptible)

    @property
    def role(self) -> Role:
        return self.view.spec.roles[self.agent.role]

    @property
    def situation(self) -> Situation:
        return Situation(self.run, self.view.spec, clock.now())

    @property
    def model(self) -> Model:
        return self.agent.model(self.view.spec)

    @property
    def context_budget(self) -> ContextBudget:
        return ContextBudget.of(self.role, self.model)

    @property
    def lifetime(self) -> Lifetime:
        return self.conversation.generation.lifetime if self.conversation.generation else "5m"

    @property
    def superseded(self) -> bool:
        return self.agent.claim != self.claim

    @property
    def waiting(self) -> bool:
        return self._wait is not None

    @property
    def must_stop(self) -> bool:
        may_run = self.run.active and not out_of_time(self.run, clock.now())
        return self.must_yield or self.superseded or self.agent.stopping or not may_run

    async def record(self, *events: v.Event, seen: int | None = None) -> list[v.Entry]:
        """Append events for the agent. This fails if another worker has claimed it."""
        held = len(self._held)
        writer = Writer(self.agent.id, self.conversation.version - held)
        entries = await self.view.append(*self._held, *events, writer=writer, seen=seen)
        self._held.clear()
        for entry in entries[held:]:
            self.conversation.apply(entry)
        return entries[held:]

    def hold(self, event: v.ToolStarted | v.ToolFinished) -> None:
        """Append this with the next `record`, which saves a disk sync.

        A crash loses the event, so use this only if the call is safe to repeat.
        """
        self._held.append(event)
        self.conversation.apply(v.Entry(0, clock.now(), self.agent.id, event))

    async def store(self, data: bytes) -> BlobName:
        return await asyncio.to_thread(self.view.blobs.put, data)

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """Wrap a wait that `interrupt` may end. Nothing may be recorded inside it."""
        if self.must_stop:
            raise Interrupted
        try:
            async with asyncio.timeout(None) as self._wait:
                yield
        except TimeoutError:
            if self._wait and self._wait.expired():
                raise Interrupted from None
            raise
        finally:
            self._wait = None

    def interrupt(self) -> None:
        if self._wait and not self._wait.expired():
            self._wait.reschedule(0)
