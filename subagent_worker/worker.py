"""The worker: it claims agents and runs them, as many at once as it has slots."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack

from cachetools import LRUCache

from events import clock
from events import vocabulary as v
from events.commands import Command
from events.decision import NOTHING, record
from events.pause_on_error import is_environmental
from events.state.agents import AgentState
from events.state.view import RunView, RunViews
from events.store.consumer import AT_ONCE, Consumer
from events.store.streams import backlog
from subagent_worker.agent.ending import end_unreported
from subagent_worker.agent.loop import run_agent
from subagent_worker.agent.session import AgentSession, WorkerServices
from subagent_worker.closing import close_run, publish_so_far
from subagent_worker.context.conversation import Conversation
from subagent_worker.context.recall.indexer import Indexer
from subagent_worker.context.recall.records import unsearchable
from subagent_worker.sandbox import ShellCommand

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.2
GRACE_SECONDS = 1.5  # For a reply that is nearly paid for, when the worker is told to stop.
TIME_SLICE_SECONDS = 10.0
SUSPECT_AFTER, SET_ASIDE_AFTER = 2, 8
PARKED_CONVERSATIONS = 64


class Worker:
    def __init__(self, services: WorkerServices, views: RunViews, consumer: Consumer) -> None:
        self.services, self.views, self.consumer = services, views, consumer
        self._sessions: set[AgentSession] = set()
        self._parked = LRUCache[tuple[RunView, str], Conversation](PARKED_CONVERSATIONS)
        self._quarantine = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None
        self._crowded: set[str] = set()  # Streams in which others wait for a slot.
        self._indexer = Indexer(unsearchable(services.toolbox.traits))

    async def handle(self, command: Command) -> float | None:
        view = await self.views.current(command.run)
        if not command.subject:
            await publish_so_far(view)
            await close_run(view)
            return None
        run, agent = view.run, view.run.agents.live.get(command.subject)
        if agent is None or not (run.active or agent.claim):
            return None
        if later := _waits_until(agent, run.resumed):
            return later
        if not view.spec.may_run_with(self.consumer.member.credentials):
            reason = (
                "A worker with another API key or base URL than this run's came to serve it. "
                "Resume from a shell with the one that should pay."
            )
            await view.change(lambda run: record(v.RunPaused(reason)) if run.active else NOTHING)
            return None
        async with AsyncExitStack() as stack:
            # Agents that were running during several worker crashes run one at a time,
            # so that only the one that causes the crashes is blamed for more.
            if suspect := agent.crashes >= SUSPECT_AFTER:
                await stack.enter_async_context(self._quarantine)
            await self._run_session(view, agent, suspect)
        if agent.parked:
            return agent.parked.until
        return AT_ONCE if agent.id in run.agents.live else None

    async def _run_session(self, view: RunView, agent: AgentState, suspect: bool) -> None:
        conversation = await self._conversation(view, agent)
        session = AgentSession(self.services, view, agent, conversation)
        await self.consumer.confirm_claims()
        (claimed,) = await session.record(v.Claimed(agent.id, self.consumer.member.name))
        session.claim, began = claimed.position, time.monotonic()
        logger.info("Claimed", extra=session.ids)

        def should_yield() -> bool:
            if self.consumer.stopping.is_set() or (suspect and not agent.crashes):
                return True
            crowded = agent.start.stream in self._crowded
            return crowded and time.monotonic() - began > TIME_SLICE_SECONDS

        self._sessions.add(session)
        self._indexer.notice(view)
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            if agent.crashes >= SET_ASIDE_AFTER:
                summary = f"Set aside: its next step crashed a worker {agent.crashes} times."
                await end_unreported(session, "failed", summary, set_aside=True)
            await run_agent(session, should_yield)
        except Exception as error:
            if is_environmental(error):
                if not session.superseded:
                    await session.record(v.Parked(agent.id, "pause"))
                raise
            # The claim is left standing, so the next one counts this as a crash.
            logger.exception("An agent's step failed", extra=session.ids)
            return
        finally:
            self._sessions.remove(session)
        if agent.ending:
            logger.info("Ended: %s", agent.ending.ending, extra=session.ids)
        if agent.parked:
            self._parked[view, agent.id] = conversation

    async def _conversation(self, view: RunView, agent: AgentState) -> Conversation:
        """Load the agent's current conversation. Of a cached one, read only what is new."""
        start = agent.conversation_start
        conversation = self._parked.pop((view, agent.id), None)
        if conversation is None or conversation.version < start:
            conversation = Conversation(start, view.blobs.get)
        entries = await view.log.read(view.run.id, conversation.version, agent=agent.id)
        if len(entries) > 10:
            await asyncio.to_thread(conversation.catch_up, entries)
        else:
            conversation.catch_up(entries)
        return conversation

    async def _watch(self) -> None:
        """Interrupt agents that are in a wait when their run is paused or the worker must stop."""
        log, stopping_for = self.views.log, 0.0
        while self._sessions:
            await asyncio.sleep(WATCH_SECONDS)
            stopping_for += WATCH_SECONDS * self.consumer.stopping.is_set()
            try:
                views = list({session.view for session in self._sessions})
                latest = await log.decisive([view.run.id for view in views]) if views else []
                for view, position in zip(views, latest, strict=True):
                    if position > view.run.position:
                        await view.refresh()
                    self._indexer.notice(view)  # One session can outlast many spans.
                full = len(self._sessions) >= self.consumer.member.slots
                streams = {session.agent.start.stream for session in self._sessions} if full else ()
                self._crowded = {
                    each for each in streams if (await backlog(log.redis, each)).waiting
                }
            except Exception:
                logger.exception("Could not look for news")
            for session in self._sessions:
                # Only a model request gets extra time; shell commands outlive the worker.
                grace = GRACE_SECONDS if session.agent.reservation else 0
                session.must_yield = stopping_for > grace or _is_cleared(session)
                if session.must_stop:
                    session.interrupt()


def _is_cleared(session: AgentSession) -> bool:
    """Whether an agent suspected of crashing workers is just waiting for a shell command."""
    agent = session.agent
    if agent.crashes < SUSPECT_AFTER or agent.reservation or not session.waiting:
        return False
    keys = (*session.conversation.started, *agent.background)
    return any(ShellCommand(session.workspace.commands_dir / key).has_processes() for key in keys)


def _waits_until(agent: AgentState, resumed: int) -> float | None:
    """When an agent's API back-off ends. A resume or a stop cuts it short; a message does not."""
    parked = agent.parked
    if parked is None or parked.on != "api" or agent.stopping or resumed > agent.parked_position:
        return None
    return parked.until if parked.until and parked.until > clock.now() else None
