"""One worker's hold on one agent, from the claim until the agent parks or ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

from events import clock, references
from events import vocabulary as v
from events.spec import Lifetime, Model, Role
from events.state.agents import AgentState
from events.state.view import RunView
from events.store.log import Writer
from events.text import BlobName
from subagent_worker.agent.checkpoints import Checkpoints
from subagent_worker.agent.spending import out_of_time
from subagent_worker.context.budget import ContextBudget
from subagent_worker.context.conversation import Conversation
from subagent_worker.context.situation import Situation
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.tools.mcp.servers import Servers
from subagent_worker.tools.toolbox import Toolbox
from subagent_worker.workspace.agent_workspace import AgentWorkspace
from subagent_worker.workspace.git import packs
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
    daily_budget: float | None = None  # For the runs that were started without one.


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
        self._recording = asyncio.Lock()  # A checkpoint is recorded while the agent goes on.
        self._wait: asyncio.Timeout | None = None

    @cached_property
    def workspace(self) -> AgentWorkspace:
        host, claim = self.services.host, self.claim
        return AgentWorkspace(self.view, self.agent, host, claim, self.record, self.interruptible)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.workspace, self.record, self.hold)

    @property
    def role(self) -> Role:
        return self.view.spec.roles[self.agent.role]

    @property
    def situation(self) -> Situation:
        return Situation(self.run, self.view.spec, clock.now(), clock.drift())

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
        may_run = self.run.may_work and not out_of_time(self.run, clock.now())
        return self.must_yield or self.superseded or self.agent.stopping or not may_run

    async def record(self, *events: v.Event, seen: int | None = None) -> list[v.Entry]:
        """Append the held events and these. This fails if another worker has claimed the agent."""
        if any(isinstance(event, v.Parked) for event in events):
            await self.checkpoints.try_to_save()
        elif any(isinstance(event, v.AgentEnded) for event in events):
            await self.checkpoints.save_workbench()
        elif any(isinstance(event, v.Collected) for event in events):
            await self.checkpoints.wait()  # It may have begun before that command ended.
        await self._share_commits(events)
        async with self._recording:
            held, self._held = self._held, []
            if not (held or events):
                return []
            writer = Writer(self.agent.id, self.conversation.version - len(held))
            try:
                entries = await self.view.append(*held, *events, writer=writer, seen=seen)
            except BaseException:
                self._held[:0] = held
                raise
            for entry in entries[len(held) :]:
                self.conversation.apply(entry)
        return entries[len(held) :]

    async def _share_commits(self, events: Sequence[v.Event]) -> None:
        if not (commits := references.commits(events)):
            return
        # Those who fetch the branch should not need an agent's checkpoints too.
        merged = {event.commit for event in events if isinstance(event, v.Merged | v.Synced)}
        saved = self.agent.checkout.commit if self.agent.checkout else None

        def share(commit: str) -> None:
            packs.share(self.view.files, commit, like=None if commit in merged else saved)

        new = commits - {*self.agent.commits, self.run.branch.head}
        await asyncio.gather(*(asyncio.to_thread(share, commit) for commit in new))

    def hold(self, event: v.ToolStarted | v.ToolFinished | v.Checkpointed) -> None:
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
