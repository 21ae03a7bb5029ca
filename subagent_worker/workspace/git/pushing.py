"""Prepares a run's branch for other people's eyes: without the person's uncommitted work."""

from typing import NamedTuple

from events.errors import InputError
from subagent_worker.workspace.git import merging, publishing
from subagent_worker.workspace.git.authoring import Author
from subagent_worker.workspace.git.conversion import Filters
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.pieces import Foundation, pieces
from subagent_worker.workspace.git.store import Store, is_ancestor, read_optional

_COMMITTED_DIR = "pushed"  # Holds a file for each published commit, with its id without that work.


class Pushable(NamedTuple):
    tip: str
    upstream: str  # The newest commit of the person's under it.


def pushable(
    store: Store, origin: Origin, commit: str, filters: Filters | None, *, with_uncommitted: bool
) -> Pushable:
    assert origin.head, "Only a run that came from a commit has a place on a forge."
    published, line = (
        publishing.replay(store, origin, commit, filters),
        pieces(store, origin, commit),
    )
    if with_uncommitted:
        return Pushable(published[commit], str(line[-1].on.upstream if line else origin.head))

    author = Author(store, origin, may_sign=filters is not None)
    tip = upstream = origin.head
    entangled: list[str] = []
    for piece in line:
        own = published[piece.commit]
        tree, entangled = _committed_only(store, origin, piece.on, own)
        if entangled:  # A later piece may be free of it, as after the person commits and syncs.
            continue
        upstream = str(piece.on.upstream)
        is_merge = piece.is_sync or not is_ancestor(store.git, upstream, tip)
        parents = [tip, upstream] if is_merge else [tip]
        if (tree, parents) == (store.tree_of(own), store.parents(own)):
            tip = own
        else:
            record = store.path / _COMMITTED_DIR / own
            made = read_optional(record).decode()
            tip = made or publishing.saved(record, author.copy(own, tree, parents))
    if named := ", ".join(entangled[:10]):
        raise InputError(
            f"The run's work builds on what you have not committed in {named}. "
            "Commit that and `perennial sync` the run, or push it too with --with-uncommitted."
        )
    return Pushable(tip, upstream)


def _committed_only(
    store: Store, origin: Origin, on: Foundation, published: str
) -> tuple[str, list[str]]:
    """The tree without the uncommitted work, and the files from which that cannot be taken out."""
    upstream, tree = str(on.upstream), store.tree_of(published)
    added = (each.path for each in store.differences(upstream, published) if each.old is None)
    untracked = sorted({*origin.untracked}.intersection(added))
    if untracked or not origin.uncommitted:
        return tree, untracked
    without = store.with_paths_of(upstream, on.stored, origin.uncommitted)
    merge = merging.merge(store, published, on.stored, without)
    return merge.tree, sorted(merge.unmerged)
