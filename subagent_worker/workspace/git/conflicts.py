"""Stores a merge that failed as a commit with named sides, and tells what is left to resolve.

That commit's parents are the run's head and the agent's work, so the merge can be made again.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from subagent_worker.workspace.git import merging
from subagent_worker.workspace.git.merging import BASE, OURS, THEIRS, Merge, Stages
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.store import Store, TreeDifference, TreeEntry

OWN_BRANCH = "your-work"  # In a checkout with a conflict, the agent's files as it reported them.
_RUNS_WORK, _OWN_WORK = "the run's work", "your work"
# For a version that cannot stay at its path: one of a binary file, or a file in a folder's way.
_RUNS_SUFFIX, _OWN_SUFFIX = "~run", "~yours"
_MOST_AUTHORS = 3
# Besides our labels: the ids of release 0.1, and what `git checkout --merge` and `git merge` write.
_MARKER = re.compile(
    rb"^(?:<{7,}|>{7,}) (?:the run's work|your.work|[0-9a-f]{40}|ours\b|theirs\b).*", re.MULTILINE
)
_MOVED_ASIDE = re.compile(rf"({_RUNS_SUFFIX}|{_OWN_SUFFIX}|~[0-9a-f]{{40,64}})$")
_HOW_TO_RESOLVE = (
    "Git sees a merge in progress. The run's work is `--ours` and comes first between markers; "
    f"yours is `--theirs`, and is kept on the branch {OWN_BRANCH}. Only the files count, so you "
    "need not `git add` or commit."
)


class Conflict(Struct, frozen=True):
    paths: tuple[str, ...]
    commit: str  # Its files hold both sides of the conflict.
    facts: str  # An explanation for the agent whose work conflicts.


class MergeInProgress(NamedTuple):
    """What a checkout's `.git` needs to show a conflict."""

    head: str
    work: str
    unmerged: dict[str, Stages]
    copies: list[str]  # The agent's versions that lie beside the run's. They are not tracked.


def commit_conflict(
    store: Store, origin: Origin, merge: Merge, head: str, base: str, authors: Mapping[str, str]
) -> Conflict:
    """Commit both sides of a failed merge. `authors` says who made each of the run's commits."""
    merged, history = store.entries(merge.tree), _history(store, base, head, authors)
    contents = store.blobs(merged[path].oid for path in merge.unmerged if path in merged)
    edits: dict[str, TreeEntry | None] = {}
    lines = []
    for path, stages in merge.unmerged.items():
        named, entry = _with_names(merge, path), merged.get(path)
        whose = _whose(history, _MOVED_ASIDE.sub("", path), stages)
        if entry and merge.theirs.encode() in (content := contents[entry.oid]):
            entry = TreeEntry(entry.mode, store.add_blob(_relabelled(merge, content, whose)))
        edits |= {path: None} | {named: entry}
        shown = origin.from_top(named)
        lines.append(f"- {shown}, with {_RUNS_WORK}{whose}")
        if THEIRS in stages and entry == stages.get(OURS) != stages[THEIRS]:
            edits[named + _OWN_SUFFIX] = stages[THEIRS]
            lines[-1] += (
                f". It cannot hold markers, so it is the run's version, and {shown}{_OWN_SUFFIX} "
                "is yours. Move that over it, or delete that."
            )
        elif named != path:
            lines[-1] += ". It was moved out of the way. Give it a proper name, or delete it."
    notes = (_in_words(merge, origin, note) for note in merge.notes if "(content)" not in note)
    facts = "\n".join([_HOW_TO_RESOLVE, "", "These files conflict:", *lines, *notes])
    commit = store.commit(store.edited(merge.tree, edits), head, "Both sides", merge.theirs)
    paths = tuple(_with_names(merge, path) for path in merge.unmerged)
    return Conflict(paths, commit, facts.encode(errors="replace").decode())


def in_progress(store: Store, conflict: str, files: str) -> MergeInProgress | None:
    """The state of a conflict once the agent's files have become the commit `files`."""
    if not (unmerged := _unmerged(store, conflict)):
        return None
    head, work = store.parents(conflict)
    changed = {each.path for each in store.differences(conflict, files)}
    dealt_with = {_MOVED_ASIDE.sub("", path) for path in changed} | changed
    dealt_with -= set(_with_both_sides(store, files, unmerged, conflict))
    left = {path: stages for path, stages in unmerged.items() if path not in dealt_with}
    return MergeInProgress(head, work, left, [path + _OWN_SUFFIX for path in left])


def unresolved(store: Store, commit: str, paths: Iterable[str], conflict: str | None) -> list[str]:
    """The files of a conflict that still hold both sides in `commit`.

    `paths` are used only if the commit `conflict` cannot name them, as stored text loses odd names.
    """
    own = _unmerged(store, conflict) if conflict else None
    return _with_both_sides(store, commit, own or paths, conflict)


def unnoticed(store: Store, commit: str, conflict: str) -> list[str]:
    """The files in conflict that show no sign of it, if `commit` has changed none of them.

    One side deleted or renamed each. To change only some is a choice, as between two new names.
    """
    present = store.entries(conflict).keys() & _unmerged(store, conflict)
    silent = present - set(_with_both_sides(store, conflict, present, conflict))
    is_noticed = any(each.path in silent for each in store.differences(conflict, commit))
    return [] if is_noticed else sorted(silent)


def _unmerged(store: Store, conflict: str) -> dict[str, Stages]:
    if len(sides := store.parents(conflict)) != 2:  # Release 0.1 did not keep the agent's side.
        return {}
    head, work = sides
    merge = merging.merge(store, head, f"{work}^", work)
    return {_with_names(merge, path): stages for path, stages in merge.unmerged.items()}


def _with_both_sides(
    store: Store, commit: str, paths: Iterable[str], conflict: str | None
) -> list[str]:
    entries = store.entries(commit)
    markers = _markers(store, entries, paths)
    for side in store.parents(conflict) if conflict else ():  # A side may have example markers.
        for path, examples in _markers(store, store.entries(side), markers).items():
            markers[path] -= examples
    return [
        path
        for path, found in markers.items()
        if found or path + _OWN_SUFFIX in entries or _MOVED_ASIDE.search(path)
    ]


def _markers(
    store: Store, entries: Mapping[str, TreeEntry], paths: Iterable[str]
) -> dict[str, set[bytes]]:
    present = {path: entries[path].oid for path in paths if path in entries}
    blobs = store.blobs(present.values())
    return {path: set(_MARKER.findall(blobs[oid])) for path, oid in present.items()}


def _history(
    store: Store, base: str, head: str, authors: Mapping[str, str]
) -> list[tuple[str, TreeDifference]]:
    """Each change to a file that the run has merged since `base`, with its author, newest first."""
    commits = store.git.text("rev-list", f"{base}..{head}").split()
    return [
        (authors[commit], difference)
        for commit in commits
        if commit in authors
        for difference in store.differences(f"{commit}^", commit)
    ]


def _whose(history: Sequence[tuple[str, TreeDifference]], path: str, stages: Stages) -> str:
    """For example ` from sub-1`. A file that was renamed is known by its original content."""
    by_path = [name for name, change in history if f"{change.path}/".startswith(f"{path}/")]
    by_content = [name for name, change in history if change.old and change.old == stages.get(BASE)]
    names = list(dict.fromkeys(by_path or by_content))
    more = " and others" if len(names) > _MOST_AUTHORS else ""
    return f" from {', '.join(names[:_MOST_AUTHORS])}{more}" if names else ""


def _relabelled(merge: Merge, content: bytes, whose: str) -> bytes:
    is_utf8 = content.decode(errors="replace").encode() == content
    # A title in UTF-8 would make a file in another encoding unreadable.
    ours = f"{_RUNS_WORK}{whose}".encode("utf-8" if is_utf8 else "ascii", errors="replace")
    content = content.replace(merge.ours.encode(), ours)
    return content.replace(merge.theirs.encode(), _OWN_WORK.encode())


def _with_names(merge: Merge, text: str) -> str:
    """Rename the files that git has moved aside."""
    return text.replace(f"~{merge.ours}", _RUNS_SUFFIX).replace(f"~{merge.theirs}", _OWN_SUFFIX)


def _in_words(merge: Merge, origin: Origin, note: str) -> str:
    note = note.replace(f" {origin.subdirectory}/", " ") if origin.subdirectory else note
    return _with_names(merge, note).replace(merge.ours, _RUNS_WORK).replace(merge.theirs, _OWN_WORK)
