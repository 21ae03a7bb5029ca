"""One worker's search over one run: the stored segments, and its own for the end of the log."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from cachetools.func import lru_cache

from events.state.view import RunView
from events.store.blobs import DamagedBlobError, MissingBlobError
from events.vocabulary import Entry, Event
from subagent_worker.context.recall import storage
from subagent_worker.context.recall.excerpts import excerpt
from subagent_worker.context.recall.ranking import RESULTS, rank
from subagent_worker.context.recall.records import Record, record_of
from subagent_worker.context.recall.segment import INDEXED_CHARACTERS, Segment
from subagent_worker.context.recall.terms import sentences, terms_of

T = TypeVar("T")
CACHED_INDEXES = 8
EXCERPT_CHARACTERS = 400


class SearchIndex:
    def __init__(self, view: RunView, skipped_tools: frozenset[str]) -> None:
        self._view, self._skipped = view, skipped_tools
        self._store = storage.SegmentStore(view, skipped_tools)
        self._segments = [Segment()]  # One for each full span, and one for the rest.
        self._position = 0
        self._lock = asyncio.Lock()

    async def catch_up(self) -> None:
        """Index as far as the view has read, and no further: only it notices a restored log."""
        await self._alone(self._catch_up)

    async def by_id(self, name: str) -> str:
        """A subagent's briefs and reports, or one record; empty if the name is neither."""
        return await self._alone(lambda: asyncio.to_thread(self._by_id, name))

    async def search(self, query: str, characters: int) -> str:
        return await self._alone(lambda: asyncio.to_thread(self._search, query, characters))

    async def _alone(self, work: Callable[[], Awaitable[T]]) -> T:
        """Hold the lock until the work ends. Cancelling the caller would not stop its thread."""

        async def locked() -> T:
            async with self._lock:
                return await work()

        return await asyncio.shield(locked())

    async def _catch_up(self) -> None:
        position = self._view.run.position
        loaded, full = storage.full_spans(self._position), storage.full_spans(position)
        if loaded < full:
            self._segments[loaded:] = [*await self._store.load(loaded, full), Segment()]
            self._position = full * storage.SPAN
        entries = await self._store.read(self._position, position)
        await asyncio.to_thread(self._add, entries)
        self._position = position

    def _add(self, entries: list[Entry]) -> None:
        *full, last = self._segments
        for segment in full:
            if segment.unreadable:
                segment.add([], self._view.blobs, self._skipped)
        last.add(entries, self._view.blobs, self._skipped)

    def _by_id(self, name: str) -> str:
        if re.fullmatch(r"#\d{1,15}", name):
            records = [self._record_at(int(name[1:]))]
        else:
            events = (event for each in self._segments for event in each.briefs_and_reports(name))
            records = list(map(self._record, events))
        return "\n\n".join(f"{record.kind}:\n{record.text}" for record in records if record)

    def _search(self, query: str, characters: int) -> str:
        width, lines = min(EXCERPT_CHARACTERS, characters // RESULTS - 50), []
        for hit, terms in rank(self._segments, terms_of(query)):
            if record := self._record_at(hit.position):
                text = record.text[:INDEXED_CHARACTERS]
                text = sentences(text)[hit.sentence - 1] if hit.sentence else text
                shown = excerpt(text, terms, width)
                lines.append(f"#{hit.position} {record.kind}, {record.agent}: {shown}")
        return "\n".join(lines)

    def _record_at(self, position: int) -> Record | None:
        if not 0 < position <= self._position:
            return None
        event = self._segments[storage.full_spans(position - 1)].event_at(position)
        return self._record(event) if event else None

    def _record(self, event: Event) -> Record | None:
        try:
            return record_of(event, self._view.blobs, self._skipped)
        except (MissingBlobError, DamagedBlobError):  # It was lost after it was indexed.
            return None


@lru_cache(CACHED_INDEXES)
def index_of(view: RunView, skipped_tools: frozenset[str]) -> SearchIndex:
    return SearchIndex(view, skipped_tools)
