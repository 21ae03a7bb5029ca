"""Merges an agent's work into a run's head commit, without a work tree."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from subagent_worker.workspace.git.store import Store, TreeEntry, is_ancestor

BASE, OURS, THEIRS = "1", "2", "3"  # The stages of git's index. The run's side is "ours".
MERGED = "Keep what the newer commits lack"

Stages = dict[str, TreeEntry]


class Merge(NamedTuple):
    """Git's outcome. In markers, paths and notes it calls the sides `ours` and `theirs`."""

    is_clean: bool
    tree: str
    ours: str  # A commit with the head's files, and
    theirs: str  # one with the agent's. Both are children of the base.
    unmerged: dict[str, Stages]
    notes: list[str]


def merge(store: Store, head: str, base: str, work: str) -> Merge:
    # Git before 2.40 cannot be told the merge base, so make two commits with `base` as parent.
    ours = store.commit(store.tree_of(head), base, "The run's work")
    theirs = store.commit(store.tree_of(work), base, "Your work")
    return of_commits(store, ours, theirs)


def of_commits(store: Store, ours: str, theirs: str) -> Merge:
    """Merge two commits from their common ancestor."""
    done = store.git.run("merge-tree", "--write-tree", "-z", ours, theirs, ok=(0, 1))
    listing, _, messages = done.stdout.partition(b"\0\0")
    tree, *staged = os.fsdecode(listing).removesuffix("\0").split("\0")
    unmerged: dict[str, Stages] = defaultdict(dict)
    for line in staged:
        details, _, path = line.partition("\t")
        mode, oid, stage = details.split()
        unmerged[path][stage] = TreeEntry(mode, oid)
    fields = messages.decode(errors="replace").split("\0")
    notes = [each.strip() for each in fields if re.match(r"CONFLICT \(.*\): ", each)]
    return Merge(done.returncode == 0, tree, ours, theirs, dict(unmerged), notes)


def preferring_theirs(store: Store, merge: Merge) -> str:
    """The merged tree, in which each file with a conflict is their version."""
    named = {path.removesuffix(f"~{merge.theirs}") for path in merge.unmerged}
    return store.with_paths_of(merge.theirs, merge.tree, {*merge.unmerged, *named})


def following(store: Store, old: str, new: str) -> tuple[str, list[str]]:
    """A commit with both histories, and the files in which `new` won a conflict."""
    if is_ancestor(store.git, old, new):
        return new, []
    merge = of_commits(store, old, new)
    return store.commit(preferring_theirs(store, merge), old, MERGED, new), list(merge.unmerged)
