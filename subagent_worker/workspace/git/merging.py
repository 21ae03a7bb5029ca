"""Merges an agent's work into a run's head commit, without a work tree."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from subagent_worker.workspace.git.store import Store, TreeEntry

# A binary file or symlink cannot hold conflict markers, so the agent's version gets this suffix.
_COPY_SUFFIX = "~yours"
# Our markers carry commit ids, so a file that only contains example markers does not match.
_MARKER = re.compile(rb"^(<{7,}|>{7,}) [0-9a-f]{40}", re.MULTILINE)
# Git renames a file that clashes with a folder.
_MOVED_ASIDE = re.compile(r"~[0-9a-f]{40,64}$")
_HEAD_STAGE, _WORK_STAGE = "2", "3"


class Conflict(Struct, frozen=True):
    paths: tuple[str, ...]
    commit: str  # A child of the head whose files hold both sides of the conflict.
    facts: str  # An explanation for the agent whose work conflicts.


def merge(store: Store, head: str, base: str, work: str, message: str) -> str | Conflict:
    if head == base:
        return store.advance(head, store.tree_of(work), message)

    # Git before 2.40 cannot be told the merge base, so make two commits with `base` as parent.
    ours = store.commit(store.tree_of(head), base, "The run's head")
    theirs = store.commit(store.tree_of(work), base, "The work")
    done = store.git.run("merge-tree", "--write-tree", "-z", ours, theirs, ok=(0, 1))
    listing, _, notes = done.stdout.partition(b"\0\0")
    tree, *staged = os.fsdecode(listing).removesuffix("\0").split("\0")
    if done.returncode == 0:
        return store.advance(head, tree, message)

    sides: dict[str, dict[str, TreeEntry]] = defaultdict(dict)
    for line in staged:
        details, _, path = line.partition("\t")
        mode, oid, stage = details.split()
        sides[path][stage] = TreeEntry(mode, oid)
    merged = store.entries(tree)
    beside = {
        path + _COPY_SUFFIX: side[_WORK_STAGE]
        for path, side in sides.items()
        if _WORK_STAGE in side and merged.get(path) == side.get(_HEAD_STAGE) != side[_WORK_STAGE]
    }
    commit = store.commit(store.edited(tree, beside), head, message)
    return Conflict(tuple(sides), commit, _explanation(notes, ours, theirs, beside))


def unresolved(store: Store, commit: str, paths: Iterable[str]) -> list[str]:
    entries = store.entries(commit)
    present = {path: entries[path].oid for path in paths if path in entries}
    blobs = store.blobs(present.values())
    return [
        path
        for path, oid in present.items()
        if _MARKER.search(blobs[oid]) or path + _COPY_SUFFIX in entries or _MOVED_ASIDE.search(path)
    ]


def _explanation(notes: bytes, ours: str, theirs: str, beside: Iterable[str]) -> str:
    lines = [
        note.strip().replace(f" {ours}", " the run's branch").replace(f" {theirs}", " your work")
        for note in notes.decode(errors="replace").split("\0")
        if re.match(r"CONFLICT \(.*\): ", note)
    ]
    lines.append(
        "In a file with markers, the part after <<<<<<< is already on the run's branch, "
        "and the part after ======= is yours."
    )
    lines += [
        f"{path} is your version of a file that cannot hold markers. Move it over the other, "
        "or delete it."
        for path in beside
    ]
    return "\n".join(lines).encode(errors="replace").decode()
