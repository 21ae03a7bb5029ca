"""A run's state, kept up to date from its log, with the documents that it points to."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self, TypeVar

from cachetools import LRUCache, cached

from events.commands import Command
from events.decision import Decision
from events.documents import Brief, Goal, GoalCriterion
from events.review import Review, ReviewFinding
from events.spec import Spec
from events.state.following import followed
from events.state.roadmap import Roadmap
from events.state.run import RunState
from events.state.steps import StepAttempt
from events.store.log import PAGE, ConflictError, Log, LogReplacedError, Writer
from events.text import BlobName, Text
from events.vocabulary import Entry, Event, Found

T = TypeVar("T")
CACHED_VIEWS = 512


class RunView:
    def __init__(self, log: Log, run: str) -> None:
        self.log = log
        self.run = RunState(run)
        self.files = log.files(run)
        self.blobs = self.files.blobs
        self.document: Callable[[BlobName, type[T]], T] = cached({})(self.blobs.load)
        self.last_read: Entry | None = None
        self._reading, self._appending = asyncio.Lock(), 0

    @property
    def spec(self) -> Spec:
        return self.document(self.run.documents.spec, Spec)

    @property
    def brief(self) -> Brief | None:
        return self.document(self.run.documents.brief, Brief) if self.run.documents.brief else None

    @property
    def wanted(self) -> Brief:
        """The brief, or the task itself while there is none."""
        return self.brief or Brief(self.spec.task)

    @property
    def goal(self) -> Goal | None:
        return self.document(self.run.documents.goal, Goal) if self.run.documents.goal else None

    @property
    def criteria(self) -> tuple[GoalCriterion, ...]:
        return self.goal.in_force(self.run.exams.guards) if self.goal else ()

    @property
    def roadmap(self) -> Roadmap:
        return Roadmap(self.run, self.criteria)

    @property
    def followed(self) -> list[GoalCriterion]:
        return followed(self.run, self.spec, self.criteria)

    @property
    def needs_person(self) -> bool:
        """Whether a question is open that will not time out."""
        return bool(self.run.dialogue.open and self.run.dialogue.blocking(self.spec.ask_timeout))

    @property
    def setup(self) -> str | None:
        return (self.goal and self.goal.setup) or self.spec.setup

    @property
    def is_delivered(self) -> bool:
        """Whether the person's files have all of the run's work."""
        branch = self.run.branch
        return self.spec.in_place or branch.head == branch.applied or not branch.has_work

    def reviews(self, attempt: StepAttempt | None) -> list[Review]:
        return [self.document(each.review, Review) for each in attempt.reviews] if attempt else []

    def objections(self, attempt: StepAttempt | None) -> list[ReviewFinding]:
        return [each for review in self.reviews(attempt) for each in review.objections]

    def depends_on(self, found: Found) -> list[str]:
        """The changed tests that a finding's pass rests on."""
        return self.document(found.depends_on, list[str]) if found.depends_on else []

    def text(self, text: Text | None) -> str:
        return self.blobs.text(text) if text else ""

    async def refresh(self, until: float = math.inf) -> None:
        """Fold the events that are new, unless another task gets as far as `until` first."""
        async with self._reading:
            if self.run.position >= until:
                return
            entries = await self.log.read_on(self.run.id, self.last_read)
            self.absorb(entries[:PAGE])
            for start in range(PAGE, len(entries), PAGE):
                await asyncio.sleep(0)  # A long log must not block other tasks.
                self.absorb(entries[start : start + PAGE])

    async def latest(self) -> Self:
        """This view, refreshed; or a new one if the log has been replaced."""
        try:
            await self.refresh()
        except LogReplacedError:
            return await type(self)(self.log, self.run.id).latest()
        return self

    def start_over(self) -> None:
        """Forget all that was folded. Whoever holds the old `run` must let go of it."""
        self.run, self.last_read = RunState(self.run.id), None

    async def append(
        self,
        *events: Event,
        commands: Sequence[Command] = (),
        writer: Writer | None = None,
        seen: int | None = None,
    ) -> list[Entry]:
        """Append, then update the view. Fail if an event that is not routine follows `seen`."""
        self._appending += 1
        try:
            # Only a worker lives long enough to empty the spool behind it.
            async with self.blobs.sharing(events, may_spool=writer is not None) as spooled:
                entries = await self.log.append(
                    self.run.id,
                    events,
                    seen=self.run.position if seen is None else seen,
                    last_read=self.last_read,
                    catch_up=self._appending == 1,  # Many at once would each get the same page.
                    exclusive=seen is not None,
                    commands=commands,
                    blobs=spooled,
                    writer=writer,
                )
        finally:
            self._appending -= 1
        missed, own = entries[: -len(events)], entries[-len(events) :]
        self.absorb(missed)
        if own[0].position > self.run.position + 1:
            await self.refresh(until=own[0].position - 1)
            if own[0].position > self.run.position + 1:
                raise LogReplacedError(self.run.id)
        self.absorb(own)
        return own

    async def commit(self, decision: Decision) -> None:
        """Store a decision. Raises `ConflictError` if the state that it came from is outdated."""
        for blob in decision.blobs:
            self.blobs.put(blob)
        if decision.events:
            await self.append(*decision.events, commands=decision.commands, seen=self.run.position)

    async def change(self, decide: Callable[[RunState], Decision]) -> None:
        """Commit what `decide` returns for the current state. After a conflict, decide again."""
        while True:
            await self.refresh()
            with suppress(ConflictError):
                return await self.commit(decide(self.run))

    def absorb(self, entries: list[Entry]) -> None:
        """Fold those of these entries that are new. They must leave no gap."""
        for entry in entries:
            if entry.position > self.run.position:
                self._fold(entry)

    def _fold(self, entry: Entry) -> None:
        self.run.apply(entry)
        self.last_read = entry


class RunViews:
    """The most recently used views, so that a process folds each event once."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._views = LRUCache[str, RunView](CACHED_VIEWS)

    async def current(self, run: str) -> RunView:
        view = self._views[run] = self._views.get(run) or RunView(self.log, run)
        view = self._views[run] = await view.latest()
        return view

    def forget(self, run: str) -> None:
        self._views.pop(run, None)
