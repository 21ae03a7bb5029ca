"""Reads a run's line of commits, and what each of them builds on.

A piece has one parent. A sync has a second, which records what it brought in:

    piece ── piece ── sync ── piece       the run's files
                       │
                     files                the person's, as they are on disk
                       │
    earlier stored ─ stored               as git stores them, with any uncommitted changes
                       │
                    upstream              the person's commit
"""

from typing import NamedTuple

from events.mentions import closing_nothing
from events.printable import safe
from events.text import abridge
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.store import Store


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
    words = "\n\n".join(filter(None, [title, abridge(summary.strip(), 4000)]))
    return f"{closing_nothing(safe(words))}\n\nPerennial-Run: {run}"


def pieces(store: Store, origin: Origin, commit: str) -> list[Piece]:
    """Oldest first."""
    query = ("rev-list", "--first-parent", "--reverse", "--parents", f"{origin.base}..{commit}")
    found, foundation = [], Foundation.at_start(origin)
    for line in store.git.text(*query).splitlines():
        own, parent, *merged = line.split()
        for files in merged:
            stored, upstream = store.git.text("rev-parse", f"{files}^", f"{files}^^2").split()
            foundation = Foundation(files, stored, upstream)
        found.append(Piece(own, parent, foundation, bool(merged)))
    return found
