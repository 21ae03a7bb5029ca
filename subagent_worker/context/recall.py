"""Full-text search over a run. The index is a throwaway file, built from the log when needed."""

import asyncio
import re
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import msgspec
from cachetools.func import lru_cache

from events import vocabulary as v
from events.state.view import RunView
from subagent_worker.context.conversation import whole_output

RESULTS = 8
CACHED_INDEXES = 16
INDEXED_CHARACTERS = 1_000_000
# Deliberate statements rank above raw output that happens to match.
_WEIGHT = {"report": 2.0, "note": 2.0, "person": 2.0, "brief": 1.3, "handoff": 1.2}

# These are also indexed by the sentence: in a long run, many records hold any few words somewhere.
_STATEMENTS = {"report", "note", "person"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
# Stop words, which a question has and its answer may lack.
_FILLER = re.compile(
    "an?|the|is|are|was|were|be|do|does|did|ha(s|ve|d)|of|in|on|at|to|for|with|and|or|"
    "i|we|our|its?|this|that|what|which|who|when|where|why|how",
    re.IGNORECASE,
)

_TABLE = """
    CREATE VIRTUAL TABLE {table} USING fts5(
        text, position UNINDEXED, agent UNINDEXED, kind UNINDEXED, weight UNINDEXED,
        tokenize = 'porter unicode61'
    )
"""
_INSERT = """
    INSERT INTO {table}(rowid, text, position, agent, kind, weight) VALUES (?, ?, ?, ?, ?, ?)
"""
_SEARCH = """
    SELECT position, agent, kind, snippet({table}, 0, '', '', '…', 60) FROM {table}
    WHERE {table} MATCH ? ORDER BY bm25({table}) * weight, rowid DESC LIMIT ?
"""

Hit = tuple[int, str, str, str]


class SearchIndex:
    def __init__(self, view: RunView, skipped_tools: frozenset[str]) -> None:
        self._view, self._skipped = view, skipped_tools
        self._position = 0
        self._lock = asyncio.Lock()
        # With no name, SQLite uses a private file on local disk and removes it by itself.
        self._db = sqlite3.connect("", check_same_thread=False)
        for table in ("records", "sentences"):
            self._db.execute(_TABLE.format(table=table))
        self._about: dict[str, list[int]] = {}

    async def catch_up(self) -> None:
        async with self._lock:
            entries = await self._view.log.read(self._view.run.id, self._position)
            await asyncio.to_thread(self._add, entries)

    async def by_id(self, name: str) -> str:
        """A subagent's briefs and reports, or one record; empty if the name is neither."""
        rows = [int(name[1:])] if re.fullmatch(r"#\d{1,15}", name) else self._about.get(name, [])
        async with self._lock:
            query = "SELECT kind, text FROM records WHERE rowid = ?"
            found = [row for rowid in rows for row in self._db.execute(query, [rowid])]
        return "\n\n".join(f"{kind}:\n{text}" for kind, text in found)

    async def search(self, query: str, characters: int) -> str:
        words = re.findall(r"\w+(?:[-./]\w+)*", query)
        words = [word for word in words if not _FILLER.fullmatch(word)] or words
        async with self._lock:
            hits = await asyncio.to_thread(self._ranked, words[:32]) if words else []
        lines: dict[int, str] = {}
        for position, agent, kind, excerpt in hits:
            excerpt = " ".join(excerpt.split())[: characters // RESULTS - 50]
            lines.setdefault(position, f"#{position} {kind}, {agent}: {excerpt}")
        return "\n".join(list(lines.values())[:RESULTS])

    def _ranked(self, words: list[str]) -> list[Hit]:
        """Sentences with all the words first; then the best records and sentences, in turns."""
        quoted = [f'"{word}"' for word in words]
        every, some = " AND ".join(quoted), " OR ".join(quoted)
        records = self._best("records", every)
        records += self._best("records", some) if len(records) < RESULTS else []
        in_turns = chain.from_iterable(zip_longest(records, self._best("sentences", some)))
        return [*self._best("sentences", every)[: RESULTS // 2], *filter(None, in_turns)]

    def _best(self, table: str, match: str) -> list[Hit]:
        return self._db.execute(_SEARCH.format(table=table), [match, RESULTS]).fetchall()

    def _add(self, entries: Sequence[v.Entry]) -> None:
        for entry in entries:
            for agent, kind, text in self._records(entry.event):
                self._insert(entry.position, agent, kind, text[:INDEXED_CHARACTERS])
            self._position = entry.position
        self._db.commit()

    def _insert(self, position: int, agent: str, kind: str, text: str) -> None:
        source = (position, agent, kind, _WEIGHT.get(kind, 1.0))
        self._db.execute(_INSERT.format(table="records"), (position, text, *source))
        if kind in _STATEMENTS:
            rows = [(None, sentence, *source) for sentence in _SENTENCE_END.split(text)]
            self._db.executemany(_INSERT.format(table="sentences"), rows)
        if kind in ("brief", "report"):
            self._about.setdefault(agent, []).append(position)

    def _records(self, event: v.Event) -> Iterator[tuple[str, str, str]]:
        text, blobs = self._view.text, self._view.blobs
        match event:
            case v.AgentEnded():
                parts = (event.summary, event.details, event.risks, event.changed)
                yield event.agent, "report", "\n\n".join(text(part) for part in parts if part)
            case v.Dispatched():
                yield event.child, "brief", f"{event.title}\n{text(event.brief)}"
            case v.Noted():
                yield event.agent, "note", text(event.text)
            case v.Said() | v.Answered():
                yield "the person", "person", text(event.text)
            case v.Asked():
                yield event.agent or "the run", "question", text(event.text)
            case v.Found():
                yield event.criterion, "finding", text(event.evidence)
            case v.GenerationBegan() if event.note:
                yield event.agent, "handoff", text(event.note)
            case v.ToolFinished() if event.spill or event.tool not in self._skipped:
                yield event.agent, event.tool, whole_output(event, blobs)
            case v.Replied():
                blocks = msgspec.json.decode(blobs.get(event.reply))["content"]
                if said := "\n".join(_spoken(blocks, self._skipped)):
                    yield event.agent, "reply", said


def _spoken(blocks: list[dict[str, object]], skipped: frozenset[str]) -> Iterator[str]:
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                yield text
            case {"type": "tool_use", "name": name, "input": dict(given)} if name not in skipped:
                yield " ".join([str(name), *map(str, given.values())])


@lru_cache(CACHED_INDEXES)
def index_of(view: RunView, skipped_tools: frozenset[str]) -> SearchIndex:
    return SearchIndex(view, skipped_tools)
