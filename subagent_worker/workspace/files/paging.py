"""Shows text one page at a time, keeping no more than a page in memory.

A long line is wrapped into rows, and `offset` counts rows, so every character can be reached.
"""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

from events.text import well_formed

_WIDEST_ROW = 2000
_FOOTER_ROOM = 50
_LABEL_ROOM = 40


class _WrappedRow(NamedTuple):
    number: int
    line: int
    text: str

    def __str__(self) -> str:
        label = self.number if self.number == self.line else f"{self.number} (line {self.line})"
        return f"{label}\t{self.text}"


def page(
    text: str | TextIO,
    *,
    offset: int = 1,
    limit: int | None = None,
    find: str | None = None,
    max_chars: int,
) -> str:
    """Return numbered lines from `offset` on; with `find`, only those with it, ignoring case."""
    stream = io.StringIO(text, newline=None) if isinstance(text, str) else text
    rows = _wrap(stream, width=max(1, min(_WIDEST_ROW, max_chars - _FOOTER_ROOM - _LABEL_ROOM)))
    if find:
        rows = _matching(rows, find.lower())
    shown: list[str] = []
    room = max_chars - _FOOTER_ROOM
    last = 0
    for row in rows:
        last = row.number
        if row.number < offset:
            continue
        room -= len(str(row)) + 1
        if shown and (room < 0 or len(shown) == limit):
            shown.append(f"[There is more. Go on with offset={row.number}.]")
            break
        shown.append(str(row))
    return well_formed("\n".join(shown) or _empty_page_notice(offset, find, last))[:max_chars]


def _empty_page_notice(offset: int, find: str | None, last: int) -> str:
    if find:
        return f"[No line from offset={offset} on contains {find!r}.]"
    return f"[The text ends at offset={last}.]" if last else "[Empty.]"


def _wrap(stream: TextIO, width: int) -> Iterator[_WrappedRow]:
    number, line, is_continued = 0, 1, False
    while piece := stream.readline(width):
        if not (is_continued and piece == "\n"):  # The line filled its last row exactly.
            number += 1
            yield _WrappedRow(number, line, piece.removesuffix("\n"))
        is_continued = not piece.endswith("\n")
        line += not is_continued


def _matching(rows: Iterable[_WrappedRow], needle: str) -> Iterator[_WrappedRow]:
    """Yield the rows that contain `needle`. A match that spans two rows yields both."""
    previous, last_shown = _WrappedRow(0, 0, ""), 0
    reach = len(needle) - 1
    for row in rows:
        text = row.text.lower()
        straddles = (
            reach > 0
            and previous.line == row.line
            and needle in previous.text[-reach:].lower() + text[:reach]
        )
        if straddles and last_shown != previous.number:
            yield previous
        if straddles or needle in text:
            last_shown = row.number
            yield row
        previous = row
