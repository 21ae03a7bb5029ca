"""One worker's spell with one agent, from its claim until the agent parks or ends."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from events import vocabulary as v
from events.spec import Lifetime, Model
from events.state.parts import AgentState
from events.state.view import RunView
from events.store.log import ClaimLost, Writer
from subagent_worker.agent.conversation import Conversation
from subagent_worker.context.budget import ContextBudget
from subagent_worker.context.recall import Indexes
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.refusal import Refused
from subagent_worker.workspace.host import Host, WorkspaceSpec
from subagent_worker.workspace.preparing import Problems, prepare
from subagent_worker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from subagent_worker.tools.toolbox import Toolbox


@dataclass(frozen=True)
class WorkerServices:
    """What a process gives all its agents. The rules of other packages come in through here."""

    host: Host
    toolbox: "Toolbox"
    throttle: Throttle
    indexes: Indexes
    models: ModelAccess
    opening: Callable[[RunView, AgentState], str]
    letter: Callable[[RunView, v.Event], str]
    confirm_claims: Callable[[], Awaitable[None]]


class Interrupted(Exception):
    """A wait was cut short, because the run or the worker has something else in mind."""


class AgentSession:
    def __init__(
        self, services: WorkerServices, view: RunView, agent: AgentState, conversation: Conversation
    ) -> None:
        self.services, self.view, self.agent, self.conversation = (
            services,
            view,
            agent,
            conversation,
        )
        self.run = view.run
        self.role = view.spec.roles[agent.role]
        self.commands_dir = view.files.commands_dir / agent.id
        self.ids = {"run": view.run.id, "agent": agent.id}  # For the process's own log.
        self.claim = 0
        self.must_yield = False  # The worker wants its slot back now.
        self._held: list[v.Event] = []
        self._workspace: Workspace | None = None
        self._wait: asyncio.Timeout | None = None

    @property
    def model(self) -> Model:
        return self.view.spec.models[self.role.model]

    @property
    def room(self) -> ContextBudget:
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
        return (
            self.must_yield
            or self.superseded
            or self.agent.stopping
            or not self.run.active
            or self.run.out_of_time(time.time())
        )

    async def record(self, *events: v.Event, seen: int | None = None) -> list[v.Entry]:
        """A checkpoint: one append, which fails if another worker has claimed the agent."""
        held = len(self._held)
        writer = Writer(self.agent.id, self.conversation.version - held)
        entries = await self.view.append(*self._held, *events, writer=writer, seen=seen)
        self._held.clear()
        for entry in entries[held:]:
            self.conversation.apply(entry)
        return entries[held:]

    def hold(self, event: v.ToolStarted | v.ToolFinished) -> None:
        """Record this with the next checkpoint, which spares the disk a sync.

        Only for an event whose loss would make a successor do nothing twice.
        """
        self._held.append(event)
        self.conversation.apply(v.Entry(0, time.time(), self.agent.id, event))

    async def store(self, data: bytes) -> str:
        return await asyncio.to_thread(self.view.blobs.put, data)

    async def workspace(self) -> Workspace:
        """The agent's seat, with every earlier holder fenced off."""
        if self._workspace is None:
            workspace = Workspace(
                WorkspaceSpec.of(self.view),
                self.services.host,
                self.agent.workspace,
                self.role,
                self.commands_dir,
                self.claim,
                in_place=self.view.spec.in_place,
            )
            workspace.take_fence()
            await self.view.refresh()
            if self.superseded:
                raise ClaimLost(self.agent.id)
            self._workspace = workspace
        return self._workspace

    async def workplace(self, *, for_commands: bool = False) -> Workspace:
        """The seat, with the files that the agent should see, made when first needed."""
        workspace, agent = await self.workspace(), self.agent
        if self.role.writes == "nothing":
            return await self._fresh_view(workspace, for_commands)
        if agent.checkout:
            return workspace
        if agent.unmerged:
            earlier, work = agent.unmerged
            wanted = v.CheckedOut(agent.id, earlier.base, work, earlier.conflicts)
        else:
            wanted = v.CheckedOut(agent.id, agent.commit, agent.commit)
        async with self.interruptible():
            problems = await prepare(workspace, wanted.commit)
        await self.record(wanted)
        _refuse_once(problems)
        return workspace

    async def _fresh_view(self, workspace: Workspace, for_commands: bool) -> Workspace:
        """The run's head as it is now, with nothing that an earlier command wrote."""
        wanted = v.CheckedOut(self.agent.id, self.run.head, self.run.head)
        state = (
            workspace.layout.state if workspace.layout and self.agent.checkout == wanted else "used"
        )
        problems = Problems()
        async with self.interruptible():
            if for_commands and state != "ready" and not workspace.in_place:
                problems = await prepare(workspace, wanted.commit)
            elif state == "used":
                await workspace.reset(wanted.commit)
        if self.agent.checkout != wanted:
            await self.record(wanted)
        _refuse_once(problems)
        return workspace

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """Marks a wait that `interrupt` may end. Nothing may be recorded inside it."""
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


def _refuse_once(problems: Problems) -> None:
    if text := "\n".join(filter(None, (problems.install, problems.setup))):
        raise Refused(f"{text}\nThis call was not run; later ones will be.")
