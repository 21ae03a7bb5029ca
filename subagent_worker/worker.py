"""The worker: it claims agents and runs them, as many at once as it has slots."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress

from cachetools import LRUCache

from events import clock, references
from events import vocabulary as v
from events.commands import Command
from events.errors import ReportableError
from events.pause_on_error import STORE_RETRY_SECONDS, is_environmental
from events.state.agents import AgentState
from events.state.view import RunView, RunViews
from events.store.consumer import AT_ONCE, DRAIN_SECONDS, Consumer, Disposal, Forward
from events.store.log import LogReplacedError, Writer
from events.store.objects import StoreUnavailableError
from events.store.streams import backlog, peers
from events.text import clip
from subagent_worker.agent.ending import end_unreported
from subagent_worker.agent.loop import run_agent
from subagent_worker.agent.session import AgentSession, WorkerServices
from subagent_worker.closing import close_run, publish_so_far
from subagent_worker.context.conversation import Conversation
from subagent_worker.context.recall.indexer import Indexer
from subagent_worker.context.recall.records import unsearchable
from subagent_worker.inheriting import inherit

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.2
RETRY_SECONDS = 1.0
LONGEST_STORE_WAIT = 60.0
GRACE_SECONDS = 1.5  # For a reply that is nearly paid for, when the worker is told to stop.
TIME_SLICE_SECONDS = 10.0
SUSPECT_AFTER, SET_ASIDE_AFTER = 2, 8  # Worker crashes in a row while one agent ran.
PARKED_CONVERSATIONS = 64


class Worker:
    def __init__(self, services: WorkerServices, views: RunViews, consumer: Consumer) -> None:
        self.services, self.views, self.consumer = services, views, consumer
        self._sessions: set[AgentSession] = set()
        self._parked = LRUCache[tuple[RunView, str], Conversation](PARKED_CONVERSATIONS)
        self._quarantine = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None
        self._crowded: set[str] = set()  # Streams in which others wait for a slot.
        self._outage = (0.0, 0.0)  # When the store first and last failed to answer.
        self._stopping_for = 0.0
        self._has_peer = False  # Another worker on this host can take over running commands.
        self._indexer = Indexer(unsearchable(services.toolbox.traits))

    async def handle(self, command: Command) -> Disposal:
        view = await self.views.current(command.run)
        if not command.subject:
            await inherit(self.views, view)
            await publish_so_far(view)
            await close_run(view)
            return None
        run, agent = view.run, view.run.agents.live.get(command.subject)
        if agent is None or not (run.may_work or agent.claim):
            return None
        if later := _waits_until(agent, run.resumed):
            return later
        if elsewhere := await self._where_its_files_are(agent):
            return elsewhere
        try:
            await self._work_on(view, agent)
        except StoreUnavailableError as error:
            await self._wait_for_store(view, agent, error)
        if agent.parked:
            return agent.parked.until
        return AT_ONCE if agent.id in run.agents.live else None

    async def _work_on(self, view: RunView, agent: AgentState) -> None:
        if not view.spec.may_run_with(self.consumer.member.credentials):
            raise ReportableError(
                "A worker with another API key or base URL than this run's came to serve it. "
                "Resume from a shell with the one that should pay."
            )
        async with AsyncExitStack() as stack:
            # Agents that were running during several worker crashes run one at a time,
            # so that only the one that causes the crashes is blamed for more.
            if suspect := agent.crashes >= SUSPECT_AFTER:
                await stack.enter_async_context(self._quarantine)
            await self._run_session(view, agent, suspect)

    async def _wait_for_store(self, view: RunView, agent: AgentState, error: Exception) -> None:
        """Park the agent, so that `status` shows why. Its conversation may not have loaded."""
        logger.warning("%s", error, extra={"run": view.run.id, "agent": agent.id})
        now, (began, last) = clock.now(), self._outage
        self._outage = (began if now - last < 2 * LONGEST_STORE_WAIT else now, now)
        wait = min(LONGEST_STORE_WAIT, STORE_RETRY_SECONDS + (now - self._outage[0]) / 4)
        start = agent.conversation_start
        version = start + len(await view.log.read(view.run.id, start, agent=agent.id))
        await self.consumer.confirm_claims()
        parked = v.Parked(agent.id, "api", clip(str(error), 600), now + wait)
        await view.append(parked, writer=Writer(agent.id, version))

    async def _where_its_files_are(self, agent: AgentState) -> Disposal:
        """Leave an agent to the host that has its files, unless it loses nothing by moving."""
        host, member = agent.checkout.host if agent.checkout else "", self.consumer.member
        if host in ("", member.host):
            return None
        free = await peers(self.views.log.redis, member, host)
        if any(free.values()):
            return Forward(max(free, key=free.__getitem__))
        return clock.now() + RETRY_SECONDS if free and (agent.unsaved or agent.background) else None

    async def _run_session(self, view: RunView, agent: AgentState, suspect: bool) -> None:
        conversation = await self._conversation(view, agent)
        session = AgentSession(self.services, view, agent, conversation)
        await self.consumer.confirm_claims()
        (claimed,) = await session.record(v.Claimed(agent.id, self.consumer.member.name))
        session.claim, began = claimed.position, time.monotonic()
        logger.info("Claimed", extra=session.ids)

        def should_yield() -> bool:
            if self._must_leave(session) or (suspect and not agent.crashes):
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
        except StoreUnavailableError:
            raise
        except Exception as error:
            if is_environmental(error):
                if not session.superseded:
                    await session.record(v.Parked(agent.id, "pause"))
                raise
            # The claim is left standing, so the next one counts this as a crash.
            logger.exception("An agent's step failed", extra=session.ids)
            return
        finally:
            session.checkpoints.cancel()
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

        def load() -> None:
            view.blobs.prefetch(references.blobs(entries))
            conversation.catch_up(entries)

        if entries:
            await asyncio.to_thread(load)
        return conversation

    def _must_leave(self, session: AgentSession) -> bool:
        """Whether a stopping worker lets go of an agent now.

        The last one on a host waits a while for running commands, which would end with the host.
        """
        if not self.consumer.stopping.is_set():
            return False
        is_last_here = session.view.files.store and not self._has_peer
        is_in_time = self._stopping_for < self.consumer.drain_seconds - DRAIN_SECONDS
        return not (is_last_here and is_in_time and _has_commands(session))

    async def _watch(self) -> None:
        """Interrupt agents that are in a wait when their run is paused or the worker must stop."""
        log, member = self.views.log, self.consumer.member
        while self._sessions:
            await asyncio.sleep(WATCH_SECONDS)
            if self.consumer.stopping.is_set():
                self._stopping_for += WATCH_SECONDS
            try:
                if self._stopping_for:
                    self._has_peer = bool(await peers(log.redis, member, member.host))
                views = list({session.view for session in self._sessions})
                latest = await log.decisive([view.run.id for view in views]) if views else []
                for view, position in zip(views, latest, strict=True):
                    if position > view.run.position:
                        with suppress(LogReplacedError):  # Its agents find out when they append.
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
                is_late = self._stopping_for > grace and self._must_leave(session)
                session.must_yield = is_late or _is_cleared(session)
                if session.must_stop:
                    session.interrupt()


def _is_cleared(session: AgentSession) -> bool:
    """Whether an agent suspected of crashing workers is just waiting for a shell command."""
    agent = session.agent
    if agent.crashes < SUSPECT_AFTER or agent.reservation or not session.waiting:
        return False
    return _has_commands(session)


def _has_commands(session: AgentSession) -> bool:
    keys = (*session.conversation.started, *session.agent.background)
    return any(session.workspace.command(key).has_processes() for key in keys)


def _waits_until(agent: AgentState, resumed: int) -> float | None:
    """When an agent's API back-off ends. A resume or a stop cuts it short; a message does not."""
    parked = agent.parked
    if parked is None or parked.on != "api" or agent.stopping or resumed > agent.parked_position:
        return None
    return parked.until if parked.until and parked.until > clock.now() else None
