"""Prepares a run's branch to be pushed, by taking the person's uncommitted work out of it."""

from typing import NamedTuple

from events.errors import InputError
from subagent_worker.workspace.git import merging, publishing
from subagent_worker.workspace.git.authoring import Author
from subagent_worker.workspace.git.conversion import Filters
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.pieces import Piece
from subagent_worker.workspace.git.store import SUBMODULE, Store, is_ancestor, read_optional

_COMMITTED_DIR = "pushed"  # Holds a file for each published commit, with its id without that work.


class Pushable(NamedTuple):
    tip: str
    upstream: str  # The commit of the person's that was merged last.
    committed: str  # A merge of all of the person's commits under it.


def pushable(
    store: Store, origin: Origin, commit: str, filters: Filters | None, *, with_uncommitted: bool
) -> Pushable:
    assert origin.head, "Only a run that came from a commit has a place on a forge."
    pieces, published = publishing.replay(store, origin, commit, filters)
    author = Author(store, origin, may_sign=filters is not None)
    tip = upstream = committed = origin.head
    entangled: list[str] = []
    for piece in pieces:
        own = published[piece.commit]
        if piece.is_sync:
            upstream = str(piece.on.upstream)
            committed = merging.following(store, committed, upstream)[0]
        if with_uncommitted:
            tip = own
            continue
        # What the foundation has beyond the person's commits is what is still uncommitted.
        without = merging.merge(store, own, piece.on.stored, committed)
        entangled = [*without.unmerged, *_from_outside_git(store, origin, piece, committed, own)]
        if entangled:  # A later piece may be free of it, as after the person commits and syncs.
            continue
        is_merge = piece.is_sync or not is_ancestor(store.git, upstream, tip)
        parents = [tip, upstream] if is_merge else [tip]
        if (without.tree, parents) == (store.tree_of(own), store.parents(own)):
            tip = own
        else:
            record = store.path / _COMMITTED_DIR / own
            made = read_optional(record).decode()
            tip = made or publishing.saved(record, author.copy(own, without.tree, parents))
    if named := ", ".join(entangled[:10]):
        raise InputError(
            f"The run's work builds on what this repository has not committed in {named}. "
            "Commit that and `perennial sync` the run, or push it too with --with-uncommitted."
        )
    return Pushable(tip, upstream, committed)


def _from_outside_git(
    store: Store, origin: Origin, piece: Piece, committed: str, published: str
) -> list[str]:
    """The untracked files that the run changed, moved or copied, and the submodules it edited."""
    differences = store.differences(committed, published)
    added = {path for path, old, _ in differences if old is None}
    links = (path for path, old, _ in differences if old and old.mode == SUBMODULE)
    opened = [link for link in links if any(path.startswith(f"{link}/") for path in added)]
    if not (added and origin.untracked):
        return opened
    options = ("-r", "-z", "--name-status", "--find-copies-harder", "--no-rename-empty")
    copies = store.git.fields("diff-tree", *options, "--diff-filter=CR", origin.base, piece.commit)
    sources = {old for old, new in zip(copies[1::3], copies[2::3], strict=True) if new in added}
    return [*opened, *sorted((added | sources) & {*origin.untracked})]
