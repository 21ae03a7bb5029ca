"""Full-text search over a run. The index is a throwaway file, built from the log when needed."""

import asyncio
import re
import sqlite3
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import msgspec

from events import vocabulary as v
from events.folds.view import View

RESULTS = 8
INDEXED_CHARACTERS = 1_000_000
# What was put into words on purpose outranks raw output that happens to match.
_WEIGHT = {"report": 2.0, "note": 2.0, "person": 2.0, "brief": 1.3, "handoff": 1.2}
# Their words are indexed where they take effect, or were found by an earlier search.
_ECHOES = {"recall", "dispatch", "wait", "report", "note", "handoff", "ask"}

_SEARCH = """
    SELECT rowid, agent, kind, snippet(records, 0, '', '', '…', 60) FROM records
    WHERE records MATCH ? ORDER BY bm25(records) * weight, rowid DESC LIMIT ?
"""


class Index:
    def __init__(self, view: View) -> None:
        self._view = view
        self._position = 0
        self._lock = asyncio.Lock()
        # With no name, SQLite uses a private file on local disk and removes it by itself.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE records USING fts5(text, agent UNINDEXED, kind UNINDEXED, "
            "weight UNINDEXED, tokenize = 'porter unicode61')"
        )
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
        """Records with all the words first, then those with any."""
        words = [f'"{word}"' for word in re.findall(r"\w+(?:[-./]\w+)*", query)[:32]]
        hits: dict[int, str] = {}
        async with self._lock:
            for match in dict.fromkeys([" AND ".join(words), " OR ".join(words)] if words else []):
                rows = await asyncio.to_thread(self._best, match)
                for rowid, agent, kind, excerpt in rows:
                    excerpt = " ".join(excerpt.split())[: characters // RESULTS - 50]
                    hits.setdefault(rowid, f"#{rowid} {kind}, {agent}: {excerpt}")
        return "\n".join(list(hits.values())[:RESULTS])

    def _best(self, match: str) -> list[tuple[int, str, str, str]]:
        return self._db.execute(_SEARCH, [match, RESULTS]).fetchall()

    def _add(self, entries: Sequence[v.Entry]) -> None:
        for entry in entries:
            for agent, kind, text in self._records(entry.event):
                self._db.execute(
                    "INSERT INTO records(rowid, text, agent, kind, weight) VALUES (?, ?, ?, ?, ?)",
                    [
                        entry.position,
                        text[:INDEXED_CHARACTERS],
                        agent,
                        kind,
                        _WEIGHT.get(kind, 1.0),
                    ],
                )
                if kind in ("brief", "report"):
                    self._about.setdefault(agent, []).append(entry.position)
            self._position = entry.position
        self._db.commit()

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
            case v.ToolFinished() if event.spill:
                yield event.agent, event.tool, blobs.get(event.spill).decode()
            case v.ToolFinished() if event.tool not in _ECHOES:
                yield (
                    event.agent,
                    event.tool,
                    msgspec.json.decode(blobs.get(event.result))[0]["text"],
                )
            case v.Replied():
                if said := "\n".join(
                    _spoken(msgspec.json.decode(blobs.get(event.reply))["content"])
                ):
                    yield event.agent, "reply", said


def _spoken(blocks: list[dict[str, object]]) -> Iterator[str]:
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                yield text
            case {"type": "tool_use", "name": name, "input": dict(given)} if name not in _ECHOES:
                yield " ".join([str(name), *map(str, given.values())])


class Indexes:
    def __init__(self, capacity: int = 16) -> None:
        self._capacity = capacity
        self._indexes: OrderedDict[str, Index] = OrderedDict()

    async def current(self, view: View) -> Index:
        index = self._indexes.pop(view.run.id, None) or Index(view)
        self._indexes[view.run.id] = index
        if len(self._indexes) > self._capacity:
            self._indexes.popitem(last=False)
        await index.catch_up()
        return index
