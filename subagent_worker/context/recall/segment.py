"""The index of one span of a log: a SQLite database in memory.

It holds terms and events but not their text, which the blobs have.
"""

import json
import math
import sqlite3
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from events import references
from events import vocabulary as v
from events.store.blobs import Blobs, DamagedBlobError, MissingBlobError
from subagent_worker.context.recall.records import Record, record_of, without_secrets
from subagent_worker.context.recall.terms import TOKENIZER, Term, indexable, sentences

INDEXED_CHARACTERS = 1_000_000
_ROWS_PER_POSITION = 2**20  # More than a record can have sentences.
# Deliberate statements rank above raw output that happens to match.
_WEIGHT = {"report": 2.0, "note": 2.0, "person": 2.0, "brief": 1.3, "handoff": 1.2}
# These are also indexed by the sentence: in a long run, many records hold any few words somewhere.
_STATEMENTS = {"report", "note", "person"}

Table = Literal["records", "sentences"]

_SCHEMA = f"""
    CREATE TABLE events(position INTEGER PRIMARY KEY, agent, kind, weight, event);
    CREATE VIRTUAL TABLE records USING fts5(text, content='', tokenize="{TOKENIZER}");
    CREATE VIRTUAL TABLE sentences USING fts5(text, content='', tokenize="{TOKENIZER}");
"""
_COUNT = """
    SELECT (SELECT count(*) FROM {table} WHERE {table} MATCH value) FROM json_each(?) ORDER BY key
"""
# The LIMIT keeps SQLite from moving bm25() into the sum, where it cannot run.
_BEST = """
    WITH terms(phrase, factor, is_required) AS (VALUES {terms}),
    matches AS (
        SELECT {table}.rowid AS id, -bm25({table}) * factor AS part, is_required
        FROM terms CROSS JOIN {table} WHERE {table} MATCH phrase LIMIT -1
    ),
    totals AS (
        SELECT id, sum(part) AS score, sum(is_required) = ? AS has_all FROM matches GROUP BY id
    )
    SELECT has_all, score * weight, position, id % {rows}
    FROM totals CROSS JOIN events ON position = id / {rows}
    ORDER BY 1 DESC, 2 DESC, id DESC LIMIT ?
"""

_event = msgspec.json.Decoder(v.Event)


class Hit(NamedTuple):
    """The greater of two hits is the better."""

    has_all: bool
    score: float
    position: int
    sentence: int  # Counted from 1; 0 for the whole record.


class Frequencies(NamedTuple):
    rows: int
    matches: list[int]  # For each term, the rows that have it.


class Segment:
    """Only one thread may use it at a time."""

    def __init__(self, stored: bytes | None = None) -> None:
        self.unreadable: list[v.Entry] = []  # Those whose blobs were missing or damaged.
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        if stored:
            self._db.deserialize(stored)
        else:
            self._db.executescript(_SCHEMA)

    def __del__(self) -> None:
        self._db.close()

    def add(self, entries: Sequence[v.Entry], blobs: Blobs, skipped_tools: frozenset[str]) -> None:
        """Index these entries and the unreadable ones or, after another error, none."""
        blobs.prefetch(references.blobs(entries))
        unreadable = []
        with self._db:
            for entry in (*self.unreadable, *entries):
                try:
                    if record := record_of(entry.event, blobs, skipped_tools):
                        self._insert(entry, record)
                except (MissingBlobError, DamagedBlobError):
                    unreadable.append(entry)
        self.unreadable = unreadable

    def to_bytes(self) -> bytes:
        with self._db:
            for table in ("records", "sentences"):
                self._db.execute(f"INSERT INTO {table}({table}) VALUES ('optimize')")
        self._db.execute("VACUUM")
        return self._db.serialize()

    def event_at(self, position: int) -> v.Event | None:
        found = self._events("position = ?", position)
        return found[0] if found else None

    def briefs_and_reports(self, agent: str) -> list[v.Event]:
        return self._events("agent = ? AND kind IN ('brief', 'report')", agent)

    def count(self, table: Table, terms: Sequence[Term]) -> Frequencies:
        (rows,) = self._db.execute(f"SELECT count(*) FROM {table}_docsize").fetchone()
        phrases = json.dumps([term.phrase for term in terms], ensure_ascii=False)
        return Frequencies(
            rows, [n for (n,) in self._db.execute(_COUNT.format(table=table), [phrases])]
        )

    def best(
        self, table: Table, terms: Sequence[Term], counts: Frequencies, limit: int
    ) -> list[Hit]:
        """The best rows by BM25, with each term's weight in the place of its rarity.

        SQLite knows only how rare a term is in this segment. That is divided out, or a subject
        would rank lowest in just the part of the run that dealt with it.
        """
        present = [
            (term.phrase, term.weight / _sqlite_idf(counts.rows, matches), not term.is_optional)
            for term, matches in zip(terms, counts.matches, strict=True)
            if matches
        ]
        if not present:
            return []
        slots = ", ".join(["(?, ?, ?)"] * len(present))
        query = _BEST.format(table=table, terms=slots, rows=_ROWS_PER_POSITION)
        required = sum(not term.is_optional for term in terms)
        values = [*(value for term in present for value in term), required, limit]
        return [Hit(*row) for row in self._db.execute(query, values)]

    def _events(self, condition: str, value: str | int) -> list[v.Event]:
        query = f"SELECT event FROM events WHERE {condition} ORDER BY position"
        return [_event.decode(event) for (event,) in self._db.execute(query, [value])]

    def _insert(self, entry: v.Entry, record: Record) -> None:
        agent, kind, text = record.agent, record.kind, record.text[:INDEXED_CHARACTERS]
        event = msgspec.json.encode(without_secrets(entry.event))
        row = (entry.position, agent, kind, _WEIGHT.get(kind, 1), event)
        self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", row)
        rowid = entry.position * _ROWS_PER_POSITION
        self._db.execute("INSERT INTO records(rowid, text) VALUES (?, ?)", (rowid, indexable(text)))
        if kind in _STATEMENTS:
            rows = enumerate(map(indexable, sentences(text)), rowid + 1)
            self._db.executemany("INSERT INTO sentences(rowid, text) VALUES (?, ?)", rows)


def _sqlite_idf(rows: int, matches: int) -> float:
    """The factor for rarity that is in the result of SQLite's bm25()."""
    idf = math.log((rows - matches + 0.5) / (matches + 0.5))
    return idf if idf > 0 else 1e-6
