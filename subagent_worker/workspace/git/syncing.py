"""Brings a newer commit of the person's into a run's repository, ready to be merged."""

from pathlib import Path
from typing import NamedTuple

from events.errors import InputError
from subagent_worker.workspace.git import merging, person, publishing
from subagent_worker.workspace.git.conversion import Filters
from subagent_worker.workspace.git.merging import Merge
from subagent_worker.workspace.git.on_disk import LAID_OUT, OnDisk
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.pieces import Foundation, pieces
from subagent_worker.workspace.git.store import Store, is_ancestor


class Prepared(NamedTuple):
    """`since..files` is what the run lacks."""

    since: str
    files: str
    base: str  # What the run's work is to be measured from, once it has that.
    superseded: list[str]  # Files whose uncommitted changes gave way to committed ones.


def prepare(
    disk: OnDisk, base: str, head: str, upstream: str, filters: Filters | None
) -> Prepared | None:
    """None if the run has all of `upstream` already."""
    store, origin = disk.store, disk.origin
    published = publishing.replay(store, origin, head, filters)
    if is_ancestor(store.git, upstream, published[head]):
        return None
    person.copy_history(store, Path(origin.root), [upstream, f"^{published[head]}"])
    files, stored = _common_ground(store, origin, head, published, upstream)
    if not (ancestor := store.git.text("merge-base", stored, upstream, ok=(0, 1))):
        raise InputError(f"{upstream[:12]} shares no history with the run. Name another --onto.")

    merge = merging.of_commits(store, stored, upstream)
    new_stored = store.commit(_preferring_theirs(store, merge), stored, "Merge", upstream)
    on_disk = disk.moved(files, stored, new_stored)
    new_files = store.commit(on_disk, new_stored, LAID_OUT)

    # Other conflicts are between commits, which only an agent should settle. Measured from the
    # common ancestor, they come up again in the merge with the run's head.
    superseded = [path for path in merge.unmerged if path in origin.uncommitted]
    contested = store.with_paths_of(ancestor, stored, merge.unmerged.keys() - {*superseded})
    since = store.advance(files, disk.moved(files, stored, contested), "Before the conflict")

    # The base differs from `files` if the run began with another's work, or the person took some.
    moved = _preferring_theirs(store, merging.merge(store, base, since, new_files))
    return Prepared(since, new_files, store.advance(new_files, moved, "The base"), superseded)


def _common_ground(
    store: Store, origin: Origin, head: str, published: dict[str, str], upstream: str
) -> tuple[str, str]:
    """What the run last took, or a later piece that the person has merged; on disk, and stored."""
    for piece in reversed(pieces(store, origin, head)):
        if is_ancestor(store.git, published[piece.commit], upstream):
            return piece.commit, published[piece.commit]
        if piece.is_sync:
            return piece.on[:2]
    return Foundation.at_start(origin)[:2]


def _preferring_theirs(store: Store, merge: Merge) -> str:
    named = {path.removesuffix(f"~{merge.theirs}") for path in merge.unmerged}
    return store.with_paths_of(merge.theirs, merge.tree, {*merge.unmerged, *named})
