"""Cuts the part that best matches a query out of a text, as it was written."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from subagent_worker.context.recall.terms import TOKENIZER, Term, indexable

_OVERLAP = 12  # So that a word which is cut in two is still found.


def excerpt(text: str, terms: Sequence[Term], characters: int) -> str:
    """One line of at most `characters`, with the match near its middle."""
    text = " ".join(text.split())
    if len(text) <= characters:
        return text
    third = max(2, (characters - 2) // 3)
    # A piece ends at a space, if its second half has one.
    pieces: list[str] = re.findall(f".{{{third // 2},{third - 1}}} |.{{1,{third}}}", text)
    found = _terms_by_piece(pieces, terms)

    def merit(middle: int) -> tuple[float, float]:
        shown = {term for n in (middle - 1, middle, middle + 1) for term in found.get(n, ())}
        return _weight(shown), _weight(found[middle])

    start = max(0, min(max(sorted(found), key=merit, default=0) - 1, len(pieces) - 3))
    before = "…" if start > 0 else ""
    after = "…" if start + 3 < len(pieces) else ""
    return before + "".join(pieces[start : start + 3]).strip() + after


def _weight(terms: set[Term]) -> float:
    return sum(sorted(term.weight for term in terms))  # Sorted, so that equal sets tie exactly.


def _terms_by_piece(pieces: list[str], terms: Sequence[Term]) -> dict[int, set[Term]]:
    """The terms that each piece has. SQLite is asked, so they match as in the search."""
    texts = (
        indexable(piece if piece.endswith(" ") else piece + following[:_OVERLAP])
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=True)
    )
    found = defaultdict(set)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f'CREATE VIRTUAL TABLE pieces USING fts5(text, tokenize="{TOKENIZER}")')
        db.executemany("INSERT INTO pieces(rowid, text) VALUES (?, ?)", enumerate(texts))
        for term in terms:
            for (n,) in db.execute("SELECT rowid FROM pieces WHERE pieces MATCH ?", [term.phrase]):
                found[n].add(term)
    return found
