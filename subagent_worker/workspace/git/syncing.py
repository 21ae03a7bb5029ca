"""Brings a newer commit of the person's into a run's repository, ready to be merged."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from events.errors import InputError
from subagent_worker.workspace.git import merging, person, publishing
from subagent_worker.workspace.git.conversion import Filters
from subagent_worker.workspace.git.on_disk import OnDisk
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.pieces import LAID_OUT, UNCOMMITTED, Foundation
from subagent_worker.workspace.git.store import Store, is_ancestor


class Prepared(NamedTuple):
    """`since..files` is what the run lacks."""

    since: str
    files: str
    base: str  # What the run's work is to be measured from, once it has that.
    superseded: list[str]  # Files whose uncommitted changes gave way to committed ones.


def prepare(
    disk: OnDisk,
    base: str,
    head: str,
    upstream: str,
    filters: Filters | None,
    pushed: Mapping[str, str] = {},
) -> Prepared | None:
    """Copy `upstream` in, and work out what the run lacks of it. None if it lacks nothing.

    `pushed` has the ids that the run's commits have on a forge.
    """
    store, origin = disk.store, disk.origin
    replay = publishing.replay(store, origin, head, filters)
    tip = replay.published[head]
    if any(is_ancestor(store.git, upstream, each) for each in (tip, *pushed.values())):
        return None
    person.copy_history(store, Path(origin.root), [upstream, f"^{tip}"])
    files, stored = _common_ground(store, origin, upstream, replay, pushed)
    if not (ancestor := store.git.text("merge-base", stored, upstream, ok=(0, 1))):
        raise InputError(f"{upstream[:12]} shares no history with the run. Name another --onto.")

    new_stored, conflicts = merging.following(store, stored, upstream)
    new_files = store.advance(new_stored, disk.moved(files, stored, new_stored), LAID_OUT)

    # Other conflicts are between commits, which only an agent should settle. Measured from the
    # common ancestor, they come up again in the merge with the run's head.
    superseded = [path for path in conflicts if path in origin.uncommitted]
    contested = store.with_paths_of(ancestor, stored, {*conflicts} - {*superseded})
    since = store.advance(files, disk.moved(files, stored, contested), "Before the conflict")

    # The base differs from `files` if the run began with another's work, or the person took some.
    moved = merging.preferring_theirs(store, merging.merge(store, base, since, new_files))
    return Prepared(since, new_files, store.advance(new_files, moved, "The base"), superseded)


def holds_work(store: Store, merged: str, base: str, head: str) -> bool:
    """Whether `merged` still has all of `base..head`. A person may take some, and then undo it."""
    again = merging.merge(store, merged, base, head)
    return again.is_clean and again.tree == store.tree_of(merged)


def _common_ground(
    store: Store,
    origin: Origin,
    upstream: str,
    replay: publishing.Replay,
    pushed: Mapping[str, str],
) -> tuple[str, str]:
    """The newest files that the run shares with `upstream`: as on disk, and as git stores them.

    They are those of the start, of the last sync, or of a later piece that `upstream` builds on.
    """
    for piece in reversed(replay.pieces):
        own = replay.published[piece.commit]
        if is_ancestor(store.git, own, upstream):
            return piece.commit, own
        if (clean := pushed.get(piece.commit)) and is_ancestor(store.git, clean, upstream):
            return piece.commit, store.commit(store.tree_of(own), clean, UNCOMMITTED)
        if piece.is_sync:
            return piece.on.files, piece.on.stored
    start = Foundation.at_start(origin)
    return start.files, start.stored
