"""A run's state, kept up to date from its log, with the documents that it points to."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from events.commands import Command
from events.documents import Brief, Goal, GoalCriterion
from events.spec import Spec
from events.state.run import RunState
from events.store.log import ConflictError, Log, Writer
from events.text import Text
from events.vocabulary import Entry, Event

T = TypeVar("T")


class RunView:
    def __init__(self, log: Log, run: str) -> None:
        self.log = log
        self.run = RunState(run)
        self.files = log.home.run(run)
        self.blobs = self.files.blobs
        self._documents: dict[tuple[str, type], object] = {}
        self._reading = asyncio.Lock()

    @property
    def spec(self) -> Spec:
        return self._document(self.run.spec, Spec)

    @property
    def brief(self) -> Brief | None:
        return self._document(self.run.brief, Brief) if self.run.brief else None

    @property
    def goal(self) -> Goal | None:
        return self._document(self.run.goal, Goal) if self.run.goal else None

    @property
    def criteria(self) -> tuple[GoalCriterion, ...]:
        return self.run.criteria(self.goal)

    @property
    def setup(self) -> str | None:
        return (self.goal and self.goal.setup) or self.spec.setup

    def text(self, text: Text | None) -> str:
        return self.blobs.text(text) if text else ""

    async def refresh(self) -> list[Entry]:
        """Catch up with the log, and return what was new."""
        async with self._reading:
            return self.absorb(await self.log.read(self.run.id, self.run.position))

    async def append(
        self,
        *events: Event,
        commands: Sequence[Command] = (),
        writer: Writer | None = None,
        seen: int | None = None,
    ) -> list[Entry]:
        """Append and catch up. With `seen`, fail if anything decisive came after that position."""
        entries = await self.log.append(
            self.run.id,
            events,
            seen=self.run.position if seen is None else seen,
            exclusive=seen is not None,
            commands=commands,
            writer=writer,
        )
        if entries[0].position > self.run.position + 1:
            async with self._reading:  # Whoever held the lock may have read far enough.
                if entries[0].position > self.run.position + 1:
                    self.absorb(await self.log.read(self.run.id, self.run.position))
        self.absorb(entries)
        return entries

    async def change(self, decide: Callable[[RunState], Sequence[Event]]) -> None:
        """Append what `decide` returns for the current state; after a conflict, decide again."""
        while True:
            await self.refresh()
            try:
                if events := decide(self.run):
                    await self.append(*events, seen=self.run.position)
            except ConflictError:
                continue
            return

    def absorb(self, entries: list[Entry]) -> list[Entry]:
        """Fold those of these entries that are new. They must leave no gap."""
        new = [entry for entry in entries if entry.position > self.run.position]
        for entry in new:
            self.run.apply(entry)
        return new

    def _document(self, name: str, kind: type[T]) -> T:
        if (name, kind) not in self._documents:
            self._documents[name, kind] = self.blobs.load(name, kind)
        return cast(T, self._documents[name, kind])


class RunViews:
    """The most recently used views, so that a process folds each event once."""

    def __init__(self, log: Log, capacity: int = 512) -> None:
        self.log = log
        self._capacity = capacity
        self._views: OrderedDict[str, RunView] = OrderedDict()

    async def current(self, run: str) -> RunView:
        view = self._views.pop(run, None) or RunView(self.log, run)
        self._views[run] = view
        if len(self._views) > self._capacity:
            self._views.popitem(last=False)
        await view.refresh()
        return view
