"""Replaces a passage in a text, or explains why it cannot."""

import difflib
import re

from subagent_worker.refusal import Refused

_MOST_PLACES = 5
_MOST_LINES = 30
_WIDEST_LINE = 200


def replace(text: str, old: str, new: str, *, every: bool) -> tuple[str, list[int]]:
    """Return the new text and the start of each replaced passage. LF and CRLF match each other."""
    if not old:
        raise Refused("`old` is empty. Quote the text to replace, or write the whole file.")
    if old == new:
        raise Refused("`old` and `new` are the same, so nothing would change.")
    pattern = re.compile(r"\r?\n".join(map(re.escape, with_newlines(old, "\n").split("\n"))))
    starts = [match.start() for match in pattern.finditer(text)]
    if not starts:
        raise Refused(f"`old` is not in the file. {_nearest(text, old)}")
    if not every:
        # In "aaa", "aa" is ambiguous too. The LF of a CRLF is not a second place.
        overlap = pattern.search(text, starts[0] + 1 + text.startswith("\r\n", starts[0]))
        if overlap:
            raise Refused(_ambiguity(text, sorted({*starts, overlap.start()})))
    replacement = with_newlines(new, newline_of(text))
    return pattern.sub(lambda _: replacement, text), starts


def newline_of(text: str) -> str:
    """Return the line ending, LF or CRLF, that is more common in `text`."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def with_newlines(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _ambiguity(text: str, starts: list[int]) -> str:
    places = sorted({line_at(text, start) - 1 for start in starts[:_MOST_PLACES]})
    return (
        f"`old` occurs {len(starts)} times. Quote more of the text around the one you mean, "
        f"or replace every one. It begins at:\n{_show(text.split(chr(10)), places)}"
    )


def _nearest(text: str, old: str) -> str:
    """Show the passage most like `old`, searching around lines that resemble its longest line."""
    lines = text.split("\n")
    have = [line.strip()[:_WIDEST_LINE] for line in lines]
    want = [line.strip()[:_WIDEST_LINE] for line in old.strip().split("\n")][:_MOST_LINES]
    anchor = max(want, key=len)
    alike = difflib.get_close_matches(anchor, set(have), n=_MOST_PLACES, cutoff=0.4)
    starts = [max(0, at - want.index(anchor)) for at, line in enumerate(have) if line in alike]
    if not starts:
        return "Nothing in it comes close. Read it again."

    def similarity(start: int) -> float:
        pairs = zip(have[start : start + len(want)], want, strict=False)
        return sum(difflib.SequenceMatcher(None, *pair).quick_ratio() for pair in pairs)

    best = max(starts[:1000], key=similarity)
    passage = _show(lines, list(range(best, min(best + len(want), len(lines)))))
    return f"Copy it exactly, with its white space. The nearest match is:\n{passage}"


def _show(lines: list[str], indexes: list[int]) -> str:
    rows = (f"{at + 1}\t{lines[at][:_WIDEST_LINE]}".removesuffix("\r") for at in indexes)
    return "\n".join(rows)
