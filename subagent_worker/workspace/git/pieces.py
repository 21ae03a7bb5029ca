"""Reads a run's line of commits, and what each of them builds on.

A piece has one parent. A sync has a second, which records what it brought in:

    piece ── piece ── sync ── piece       the run's files
                       │
                     files                the person's, as they are on disk
                       │
    earlier stored ─ stored               as git stores them, with any uncommitted changes
                       │
                    upstream              the person's commit

`files` and `stored` are there only if they differ from the commit below them.
"""

import re
from typing import NamedTuple

from events.mentions import closing_nothing
from events.printable import safe
from events.text import abridge
from subagent_worker.workspace.git.merging import MERGED
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import EMAIL
from subagent_worker.workspace.git.store import Store

LAID_OUT = "Lay out the files as they are on disk"
UNCOMMITTED = "Record the uncommitted changes"
_SKIPS_CI = re.compile(r"\[((?:skip|no)[ -]\w+|\w+[ -]skip)\]", re.IGNORECASE)


class Foundation(NamedTuple):
    """The person's files without the run's work."""

    files: str
    stored: str
    upstream: str | None

    @classmethod
    def at_start(cls, origin: Origin) -> "Foundation":
        return cls(origin.base, origin.branch_point or origin.base, origin.head)


class Piece(NamedTuple):
    commit: str
    parent: str
    on: Foundation
    is_sync: bool


def commit_message(run: str, title: str, summary: str = "") -> str:
    """A piece's commit message, in which a model's words close no issue and skip no CI."""
    words = safe("\n\n".join(filter(None, [title, abridge(summary.strip(), 4000)])))
    return closing_nothing(_SKIPS_CI.sub(r"(\1)", words)) + f"\n\nPerennial-Run: {run}"


def pieces(store: Store, origin: Origin, commit: str) -> list[Piece]:
    """The run's commits up to `commit`, oldest first."""
    query = ("rev-list", "--first-parent", "--reverse", "--parents", f"{origin.base}..{commit}")
    found, foundation = [], Foundation.at_start(origin)
    for line in store.git.text(*query).splitlines():
        own, parent, *merged = line.split()
        for files in merged:
            stored = _below(store, files, LAID_OUT)
            foundation = Foundation(files, stored, _below(store, stored, MERGED))
        found.append(Piece(own, parent, foundation, bool(merged)))
    return found


def _below(store: Store, commit: str, subject: str) -> str:
    """The last parent of one of perennial's own commits with this subject; else the commit."""
    parents, _, rest = store.git.text("log", "-1", "--format=%P|%ce|%s", commit).partition("|")
    return parents.split()[-1] if rest == f"{EMAIL}|{subject}" else commit
