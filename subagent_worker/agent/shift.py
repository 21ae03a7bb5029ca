"""One worker's spell with one agent, from its claim until the agent parks or ends."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from events import vocabulary as v
from events.folds.parts import Agent
from events.folds.view import View
from events.forms import Refused
from events.spec import Lifetime, Model
from events.store.log import ClaimLost, Writer
from subagent_worker.agent.conversation import Conversation
from subagent_worker.agent.room import Room
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.preparing import Problems, prepare
from subagent_worker.recall import Indexes
from subagent_worker.seat import Seat
from subagent_worker.site import Site, WorkspaceSpec

if TYPE_CHECKING:
    from subagent_worker.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Kit:
    """What a process gives all its agents. The rules of other packages come in through here."""

    site: Site
    toolbox: "Toolbox"
    throttle: Throttle
    indexes: Indexes
    models: ModelAccess
    opening: Callable[[View, Agent], str]
    letter: Callable[[View, v.Event], str]
    confirm_claims: Callable[[], Awaitable[None]]


class Interrupted(Exception):
    """A wait was cut short, because the run or the worker has something else in mind."""


class Shift:
    def __init__(self, kit: Kit, view: View, agent: Agent, talk: Conversation) -> None:
        self.kit, self.view, self.agent, self.talk = kit, view, agent, talk
        self.run = view.run
        self.role = view.spec.roles[agent.role]
        self.jobs = view.files.jobs / agent.id
        self.ids = {"run": view.run.id, "agent": agent.id}  # For the process's own log.
        self.claim = 0
        self.recalled = False  # The worker wants its slot back now.
        self._held: list[v.Event] = []
        self._seat: Seat | None = None
        self._wait: asyncio.Timeout | None = None

    @property
    def model(self) -> Model:
        return self.view.spec.models[self.role.model]

    @property
    def room(self) -> Room:
        return Room.of(self.role, self.model)

    @property
    def lifetime(self) -> Lifetime:
        return self.talk.generation.lifetime if self.talk.generation else "5m"

    @property
    def superseded(self) -> bool:
        return self.agent.claim != self.claim

    @property
    def waiting(self) -> bool:
        return self._wait is not None

    @property
    def must_stop(self) -> bool:
        return (
            self.recalled
            or self.superseded
            or self.agent.stopping
            or not self.run.active
            or self.run.out_of_time(time.time())
        )

    async def record(self, *events: v.Event, seen: int | None = None) -> list[v.Entry]:
        """A checkpoint: one append, which fails if another worker has claimed the agent."""
        held = len(self._held)
        writer = Writer(self.agent.id, self.talk.version - held)
        entries = await self.view.append(*self._held, *events, writer=writer, seen=seen)
        self._held.clear()
        for entry in entries[held:]:
            self.talk.apply(entry)
        return entries[held:]

    def hold(self, event: v.ToolStarted | v.ToolFinished) -> None:
        """Record this with the next checkpoint, which spares the disk a sync.

        Only for an event whose loss would make a successor do nothing twice.
        """
        self._held.append(event)
        self.talk.apply(v.Entry(0, time.time(), self.agent.id, event))

    async def store(self, data: bytes) -> str:
        return await asyncio.to_thread(self.view.blobs.put, data)

    async def seat(self) -> Seat:
        """The agent's seat, with every earlier holder fenced off."""
        if self._seat is None:
            seat = Seat(
                WorkspaceSpec.of(self.view),
                self.kit.site,
                self.agent.seat,
                self.role,
                self.jobs,
                self.claim,
                in_place=self.view.spec.in_place,
            )
            seat.take_desk()
            await self.view.refresh()
            if self.superseded:
                raise ClaimLost(self.agent.id)
            self._seat = seat
        return self._seat

    async def workplace(self, *, for_commands: bool = False) -> Seat:
        """The seat, with the files that the agent should see, made when first needed."""
        seat, agent = await self.seat(), self.agent
        if self.role.writes == "nothing":
            return await self._fresh_view(seat, for_commands)
        if agent.checkout:
            return seat
        if agent.unmerged:
            earlier, work = agent.unmerged
            wanted = v.CheckedOut(agent.id, earlier.base, work, earlier.conflicts)
        else:
            wanted = v.CheckedOut(agent.id, agent.commit, agent.commit)
        async with self.interruptible():
            problems = await prepare(seat, wanted.commit)
        await self.record(wanted)
        _refuse_once(problems)
        return seat

    async def _fresh_view(self, seat: Seat, for_commands: bool) -> Seat:
        """The run's head as it is now, with nothing that an earlier command wrote."""
        wanted = v.CheckedOut(self.agent.id, self.run.head, self.run.head)
        state = seat.layout.state if seat.layout and self.agent.checkout == wanted else "used"
        problems = Problems()
        async with self.interruptible():
            if for_commands and state != "ready" and not seat.in_place:
                problems = await prepare(seat, wanted.commit)
            elif state == "used":
                await seat.reset(wanted.commit)
        if self.agent.checkout != wanted:
            await self.record(wanted)
        _refuse_once(problems)
        return seat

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
