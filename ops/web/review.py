"""A run's work for review: whole or by piece, as a list of files and pages of their hunks."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from events.decoding import to_text
from events.errors import InputError
from events.state.branch import Branch
from events.text import well_formed
from ops.runs import outcome, work
from ops.runs.outcome import Json
from ops.web.run_history import RunHistory
from subagent_worker.workspace.git.file_diffs import FileDiff, changed_by, file_diffs, hunk_lines

PAGE_LINES = 1000
LINE_CHARACTERS = 4000
# What would be unseen, end a line early or turn text around. Tabs and the joiners are ordinary.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)
_HUNK = re.compile(rb"@@ -(\d+)(?:,\d+)? \+(\d+)")


class Comparison(NamedTuple):
    old: str
    new: str
    pieces: tuple[str, ...]  # The commits of the agents' pieces between the two.

    @classmethod
    def of(cls, branch: Branch, commit: str, *, is_piece: bool) -> "Comparison":
        """Of one piece, or else of all the work up to a commit."""
        height = branch.height(commit)
        if not branch.holds(commit) or (is_piece and not height):
            raise InputError(f"The run's branch has no commit {commit[:40]!r}. Choose another.")
        if is_piece:
            return cls(branch.commit_at(height - 1), commit, (commit,))
        own = (each.commit for each in branch.merges[:height] if each.commit not in branch.syncs)
        return cls(branch.base_of(commit), commit, tuple(own))


class ChangedFile(NamedTuple):
    diff: FileDiff
    pieces: list[str]

    @property
    def shown(self) -> Json:
        names = {"path": well_formed(self.diff.path), "old_path": well_formed(self.diff.old_path)}
        return structs.asdict(self.diff) | names | {"pieces": self.pieces}


def pieces(history: RunHistory) -> list[Json]:
    """Oldest first, each with the account that its agent gave."""
    run = history.run

    def account(commit: str) -> Json:
        ended = history.accounts.get(commit)
        parts = ("summary", "details", "risks")
        return {part: history.text(getattr(ended, part, None)) for part in parts}

    return [
        outcome.piece(run, merge)
        | {"is_sync": merge.commit in run.branch.syncs, **account(merge.commit)}
        for merge in run.branch.merges
    ]


def files(history: RunHistory, compared: Comparison) -> list[ChangedFile]:
    """This blocks."""
    store = work.repository(history).store
    diffs, only = file_diffs(store, compared.old, compared.new), list(compared.pieces)
    if compared.pieces == (compared.new,):
        return [ChangedFile(each, only) for each in diffs]
    changers = changed_by(store, compared.pieces)
    return [ChangedFile(each, changers[each.path] or changers[each.old_path]) for each in diffs]


def hunks(history: RunHistory, compared: Comparison, file: FileDiff, offset: int) -> Json:
    """A page of a file's hunks, from line `offset` of them. This blocks."""
    store = work.repository(history).store
    with hunk_lines(store, compared.old, compared.new, file) as lines:
        page = b"".join(page_of(lines, offset, PAGE_LINES))
        has_more = next(lines, None) is not None
    return {"text": legible(to_text(page)), "next": offset + PAGE_LINES if has_more else None}


def page_of(lines: Iterator[bytes], offset: int, size: int) -> list[bytes]:
    """A page that starts inside a hunk gets a header, so that its lines keep their numbers."""
    old, new = _numbers_after(islice(lines, offset))
    page = list(islice(lines, size))
    is_inside = page and not _HUNK.match(page[0])
    return [b"@@ -%d +%d @@\n" % (old, new), *page] if is_inside else page


def _numbers_after(lines: Iterable[bytes]) -> tuple[int, int]:
    old = new = 0
    for line in lines:
        if header := _HUNK.match(line):
            old, new = int(header[1]), int(header[2])
        else:
            old, new = old + (line[:1] in b" -"), new + (line[:1] in b" +")
    return old, new


def legible(hunks: str) -> str:
    """Show each unseen character by its code. A CRLF counts as one only beside a plain LF."""
    lines = hunks.split("\n")
    if all(line.endswith("\r") for line in lines if line.startswith((" ", "+", "-"))):
        lines = [line.removesuffix("\r") for line in lines]
    return "\n".join(_UNSEEN.sub(_code_of, _shortened(line)) for line in lines)


def _code_of(found: re.Match[str]) -> str:
    return "<CR>" if found[0] == "\r" else f"<U+{ord(found[0]):04X}>"


def _shortened(line: str) -> str:
    rest = len(line) - LINE_CHARACTERS
    return f"{line[:LINE_CHARACTERS]} [… {rest:,} more characters]" if rest > 0 else line
