"""Publishes a run's work as a branch in the person's repository, and changes nothing else there."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from events.store.durable import create_once
from subagent_worker.workspace.git.conversion import Filters, convert
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import Git, GitError, terminated
from subagent_worker.workspace.git.store import SUBMODULE, Edits, Store, read_optional

_CONVERTED_DIR = "published"  # Holds a file for each run commit, with its id on the branch.
_ABANDONED_AFTER = 10  # Seconds. Git holds a ref's lock for milliseconds.


def publish(
    store: Store, origin: Origin, commit: str, branch: str, filters: Filters | None
) -> bool:
    person_git = Git.for_person(Path(origin.root))
    if not origin.is_repository or not (person_git.cwd / ".git").exists():
        return False
    ref = f"refs/heads/{branch}"
    tip = _replay(store, origin, commit, filters)
    current = person_git.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1))
    if current == tip:
        return True
    # Moving a branch that is checked out would make the person's files look changed.
    if f"branch {ref}" in person_git.fields("worktree", "list", "--porcelain", "-z"):
        return False
    if current and not _is_ancestor(store.git, current, tip):
        return False

    present = [oid for oid in (origin.head, current) if oid and _has(person_git, oid)]
    wanted = terminated([tip, *(f"^{oid}" for oid in present)], "\n")
    with tempfile.TemporaryFile() as pack:
        store.git.run("pack-objects", "--revs", "--stdout", "--quiet", feed=wanted, into=pack)
        pack.seek(0)
        person_git.run("unpack-objects", "-q", feed=pack)
    _clear_abandoned_lock(person_git, ref)
    try:
        person_git.run("update-ref", "--no-deref", "-m", "perennial", ref, tip, current)
    except GitError:  # A worker and a `cancel` command may both be publishing this commit.
        if person_git.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)) != tip:
            raise
    return True


def is_published(store: Store, origin: Origin, commit: str, branch: str) -> bool:
    tip = _replay(store, origin, commit, None)
    return _is_ancestor(Git.for_person(Path(origin.root)), tip, f"refs/heads/{branch}")


def _replay(store: Store, origin: Origin, commit: str, filters: Filters | None) -> str:
    """Replay the run's commits on its branch point, as the person's git would have made them.

    Each is converted once and its id is saved, because a filter need not be deterministic.
    """
    if origin.branch_point is None and not origin.converts:
        return commit
    tip, previous = origin.branch_point or origin.base, origin.base
    for step in store.git.text("rev-list", "--reverse", f"{origin.base}..{commit}").split():
        record = store.path / _CONVERTED_DIR / step
        if not read_optional(record):
            edits, undone = _edits(store, origin, previous, step)
            if origin.converts:
                tree = store.edited(convert(store, origin, tip, step, edits, filters), undone)
            else:
                tree = store.edited(tip, {**edits, **undone})
            original = store.git.run("cat-file", "commit", step).stdout
            text = f"tree {tree}\nparent {tip}".encode() + original[original.index(b"\nauthor ") :]
            made = store.git.text("hash-object", "-t", "commit", "-w", "--stdin", feed=text)
            record.parent.mkdir(exist_ok=True)
            create_once(record, made.encode())
        tip, previous = record.read_text(), step
    return tip


def _edits(store: Store, origin: Origin, previous: str, step: str) -> tuple[Edits, Edits]:
    """Return a commit's edits to the branch, and the original entries of files that it reverts.

    A submodule stays a link unless the run edited it. Then it becomes plain files, since a link
    to a commit that exists nowhere would lose the work.
    """
    changed = {change.path for change in store.differences(origin.base, step)}
    edits = {change.path: change.new for change in store.differences(previous, step)}
    start = store.entries(origin.branch_point or origin.base)
    submodules = tuple(f"{path}/" for path, entry in start.items() if entry.mode == SUBMODULE)
    undone = {p: start.get(p) for p in edits.keys() - changed if not p.startswith(submodules)}
    for folder in (s for s in submodules if any(path.startswith(s) for path in edits)):
        edits[folder.removesuffix("/")] = None
        inner = {p: entry for p, entry in store.entries(step).items() if p.startswith(folder)}
        edits |= {p: entry for p, entry in inner.items() if p not in origin.untracked}
    left_alone = {*undone, *origin.unwatched}
    return {path: entry for path, entry in edits.items() if path not in left_alone}, undone


def _is_ancestor(git: Git, older: str, newer: str) -> bool:
    # Git exits with 128 if the repository does not know one of the commits.
    return git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1, 128)).returncode == 0


def _has(git: Git, oid: str) -> bool:
    return git.run("cat-file", "-e", oid, ok=(0, 1)).returncode == 0


def _clear_abandoned_lock(git: Git, ref: str) -> None:
    lock = git.cwd / git.text("rev-parse", "--git-path", f"{ref}.lock")
    with suppress(FileNotFoundError, NotADirectoryError):
        if time.time() - lock.stat().st_mtime > _ABANDONED_AFTER:
            lock.unlink()
