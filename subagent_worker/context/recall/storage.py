"""Keeps the segments of a log's full spans as immutable files, and builds any that is not there.

A file is named by the hash of the entries that it indexes, so a restored log never leads to one
from the history that was lost. Each file names the one before it, so the end of the log is enough
to find them all. A file is a checksum, that name, and the database.
"""

import asyncio
import logging
from typing import NamedTuple

import msgspec

from events.errors import ReportableError
from events.state.view import RunView
from events.store.durable import write_durably
from events.store.log import LogReplacedError
from events.text import name_of
from events.vocabulary import Entry
from subagent_worker.context.recall.segment import Segment

logger = logging.getLogger(__name__)

FORMAT = 1  # Part of every name. Raise it when a segment of the same entries would differ.
SPAN = 2_000  # Events. A new worker indexes fewer than this itself, and a shorter run stores none.


class Span(NamedTuple):
    name: str
    previous: str  # Empty for the first.
    entries: list[Entry]


def full_spans(position: int) -> int:
    return position // SPAN


class SegmentStore:
    """Spans are numbered from 0, and `start` and `stop` bound them as in a slice."""

    def __init__(self, view: RunView, skipped_tools: frozenset[str]) -> None:
        self._view, self._skipped, self._folder = view, skipped_tools, view.files.search_index

    async def load(self, start: int, stop: int) -> list[Segment]:
        newest = await self._newest_spans(start, stop)
        middle = stop - len(newest)
        segments = await asyncio.to_thread(self._follow, newest[0].previous, middle - start)
        gap = middle - len(segments)
        oldest = await self._spans(start, gap) if start < gap else []
        return [*await self._load_or_build(oldest), *segments, *await self._load_or_build(newest)]

    async def fill(self, stop: int) -> None:
        """Store the missing segments, oldest first: one that is there then stands for the rest."""
        for span in await self._newest_spans(0, stop):
            if not (self._view.run.ended or await self._has(span.name)):
                await asyncio.to_thread(self._build, span)

    async def read(self, after: int, until: int) -> list[Entry]:
        entries = await self._view.log.read(self._view.run.id, after)
        if len(entries) < until - after:
            raise LogReplacedError(self._view.run.id)
        return entries[: until - after]

    async def _newest_spans(self, start: int, stop: int) -> list[Span]:
        """The last span, and enough before it to reach one that is stored."""
        wanted = 1
        while True:
            spans = await self._spans(max(start, stop - wanted), stop)
            if stop - wanted <= start or await self._has(spans[0].previous):
                return spans
            wanted *= 4

    async def _spans(self, start: int, stop: int) -> list[Span]:
        entries = await self.read(max(0, start - 1) * SPAN, stop * SPAN)
        parts = [entries[n : n + SPAN] for n in range(0, len(entries), SPAN)]
        names = await asyncio.to_thread(lambda: [self._name(part) for part in parts])
        spans = list(map(Span, names, ["", *names], parts))
        return spans[1:] if start else spans

    def _name(self, entries: list[Entry]) -> str:
        return name_of(msgspec.json.encode([FORMAT, sorted(self._skipped), entries]))

    async def _has(self, name: str) -> bool:
        return await asyncio.to_thread(self._fetch, name)

    def _fetch(self, name: str) -> bool:
        """Whether a segment's file is here, after downloading it if another host built it."""
        path = self._folder / name
        return path.is_file() or bool(name and self._view.files.download(path))

    async def _load_or_build(self, spans: list[Span]) -> list[Segment]:
        segments = []
        for span in spans:
            stored = await asyncio.to_thread(self._follow, span.name, 1)
            segments += stored or [await asyncio.to_thread(self._build, span)]
        return segments

    def _follow(self, name: str, count: int) -> list[Segment]:
        """Up to `count` segments that end with this one. It stops at a missing or damaged file."""
        segments: list[Segment] = []
        while len(segments) < count and self._fetch(name):
            try:
                checksum, _, body = (self._folder / name).read_bytes().partition(b"\n")
            except OSError:
                break
            if checksum != _checksum(name, body):
                break
            previous, _, database = body.partition(b"\n")
            segments.append(Segment(database))
            name = previous.decode()
        return segments[::-1]

    def _build(self, span: Span) -> Segment:
        segment = Segment()
        segment.add(span.entries, self._view.blobs, self._skipped)
        if segment.unreadable:  # Once stored, it would lack them even after they are restored.
            return segment
        body = span.previous.encode() + b"\n" + segment.to_bytes()
        try:
            self._folder.mkdir(exist_ok=True)  # Not its parents: the run may have been purged.
            write_durably(self._folder / span.name, _checksum(span.name, body) + b"\n" + body)
            self._view.files.upload(self._folder / span.name)
        except (OSError, ReportableError) as error:
            run = self._view.run.id
            logger.warning("Could not store the search index: %s", error, extra={"run": run})
        return segment


def _checksum(name: str, body: bytes) -> bytes:
    """A checksum of the body and the name, so that a sound file in the wrong place fails."""
    return name_of(name.encode() + body).encode()
