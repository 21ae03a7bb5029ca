"""Gives the person's repository a run's branch, and nothing else."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from subagent_worker.workspace.git import Git, terminated
from subagent_worker.workspace.origin import Origin
from subagent_worker.workspace.store import SUBMODULE, Store

_ABANDONED_AFTER = 10  # Seconds. Git holds a ref's lock for milliseconds.


def publish(store: Store, origin: Origin, commit: str, branch: str) -> bool:
    theirs = Git.theirs(Path(origin.root))
    if not origin.is_repository or not (theirs.cwd / ".git").exists():
        return False
    ref = f"refs/heads/{branch}"
    tip = _in_their_terms(store, origin, commit)
    current = theirs.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1))
    if current == tip:
        return True
    # Moving a branch that is checked out would make their files look changed.
    if f"branch {ref}" in theirs.fields("worktree", "list", "--porcelain", "-z"):
        return False
    if current and not _is_ancestor(store, current, tip):
        return False

    theirs_already = [oid for oid in (origin.head, current) if oid and _has(theirs, oid)]
    wanted = terminated([tip, *(f"^{oid}" for oid in theirs_already)], "\n")
    with tempfile.TemporaryFile() as pack:
        store.git.run("pack-objects", "--revs", "--stdout", "--quiet", feed=wanted, into=pack)
        pack.seek(0)
        theirs.run("unpack-objects", "-q", feed=pack)
    _clear_abandoned_lock(theirs, ref)
    theirs.run("update-ref", "--no-deref", "-m", "perennial", ref, tip, current)
    return True


def is_published(store: Store, origin: Origin, commit: str, branch: str) -> bool:
    tip, theirs = _in_their_terms(store, origin, commit), Git.theirs(Path(origin.root))
    done = theirs.run("merge-base", "--is-ancestor", tip, f"refs/heads/{branch}", ok=(0, 1, 128))
    return done.returncode == 0


def _in_their_terms(store: Store, origin: Origin, commit: str) -> str:
    """Replay the run's commits on its branch point. The same commits always give the same ids.

    A submodule stays a link unless the run edited it. Then it becomes plain files, since a link
    to a commit that exists nowhere would drop the work.
    """
    if origin.branch_point is None:
        return commit
    tip = origin.branch_point
    submodules = [f"{p}/" for p, entry in store.entries(tip).items() if entry.mode == SUBMODULE]
    for step in store.git.text("rev-list", "--reverse", f"{origin.base}..{commit}").split():
        edits = {change.path: change.new for change in store.differences(origin.base, step)}
        if edited := tuple(s for s in submodules if any(path.startswith(s) for path in edits)):
            edits |= {folder.removesuffix("/"): None for folder in edited}
            edits |= {p: entry for p, entry in store.entries(step).items() if p.startswith(edited)}
        tree = store.edited(origin.branch_point, edits)
        original = store.git.run("cat-file", "commit", step).stdout
        rewritten = f"tree {tree}\nparent {tip}".encode() + original[original.index(b"\nauthor ") :]
        tip = store.git.text("hash-object", "-t", "commit", "-w", "--stdin", feed=rewritten)
    return tip


def _is_ancestor(store: Store, older: str, newer: str) -> bool:
    # 128 means that `older` is unknown here, so it is a commit of the person's.
    done = store.git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1, 128))
    return done.returncode == 0


def _has(git: Git, oid: str) -> bool:
    return git.run("cat-file", "-e", oid, ok=(0, 1)).returncode == 0


def _clear_abandoned_lock(git: Git, ref: str) -> None:
    lock = git.cwd / git.text("rev-parse", "--git-path", f"{ref}.lock")
    with suppress(FileNotFoundError, NotADirectoryError):
        if time.time() - lock.stat().st_mtime > _ABANDONED_AFTER:
            lock.unlink()
