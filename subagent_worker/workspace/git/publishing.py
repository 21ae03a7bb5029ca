"""Publishes a run's work as a branch in the person's repository, and changes nothing else there."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from events.store.durable import create_once
from subagent_worker.workspace.git.authoring import Author
from subagent_worker.workspace.git.conversion import Filters, convert
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.pieces import Foundation, Piece, pieces
from subagent_worker.workspace.git.process import EMAIL, Git, GitError
from subagent_worker.workspace.git.store import SUBMODULE, Edits, Store, is_ancestor, read_optional

_CONVERTED_DIR = "published"  # Holds a file for each run commit, with its id on the branch.
_ABANDONED_AFTER = 10  # Seconds. Git holds a ref's lock for milliseconds.


class Replay(NamedTuple):
    pieces: list[Piece]  # Oldest first.
    published: dict[str, str]  # For each of the run's commits, its id on the person's branch.


def publish(
    store: Store, origin: Origin, commit: str, branch: str, filters: Filters | None
) -> bool:
    person_git = Git.for_person(Path(origin.root))
    if not origin.is_repository or not (person_git.cwd / ".git").exists():
        return False
    ref = f"refs/heads/{branch}"
    tip = replay(store, origin, commit, filters).published[commit]
    current = person_git.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1))
    if current == tip:
        return True
    # Moving a branch that is checked out would make the person's files look changed.
    if f"branch {ref}" in person_git.fields("worktree", "list", "--porcelain", "-z"):
        return False
    if current and not (is_ancestor(store.git, current, tip) or _is_lost(store, current, tip)):
        return False

    send(store, origin, tip, current)
    _clear_abandoned_lock(person_git, ref)
    try:
        person_git.run("update-ref", "--no-deref", "-m", "perennial", ref, tip, current)
    except GitError:  # A worker and a `cancel` command may both be publishing this commit.
        if person_git.text("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)) != tip:
            raise
    return True


def send(store: Store, origin: Origin, tip: str, known: str | None = None) -> None:
    """Copy a commit into the person's repository, which may already have the commit `known`."""
    person_git = Git.for_person(Path(origin.root))
    present = [oid for oid in (origin.head, known) if oid and _has(person_git, oid)]
    store.send(person_git, [tip, *(f"^{oid}" for oid in present)])


def is_published(store: Store, origin: Origin, commit: str, branch: str) -> bool:
    tip = replay(store, origin, commit, None, saves=False).published[commit]
    return is_ancestor(Git.for_person(Path(origin.root)), tip, f"refs/heads/{branch}")


def replay(
    store: Store, origin: Origin, commit: str, filters: Filters | None, *, saves: bool = True
) -> Replay:
    """Make each of the run's commits up to `commit` again, as the person's git would have made it.

    Each is made once and its id is saved, because filters and signatures are not deterministic.
    """
    author = Author(store, origin, may_sign=filters is not None)
    published = {origin.base: Foundation.at_start(origin).stored}
    replayed = pieces(store, origin, commit)
    for piece in replayed:
        record, tip = store.path / _CONVERTED_DIR / piece.commit, published[piece.parent]
        if not (made := read_optional(record).decode()):
            parents = [tip, piece.on.upstream] if piece.is_sync and piece.on.upstream else [tip]
            made = author.copy(piece.commit, _tree(store, origin, piece, tip, filters), parents)
            made = saved(record, made) if saves else made
        published[piece.commit] = made
    return Replay(replayed, published)


def saved(record: Path, commit: str) -> str:
    """Save an id, and return it; or the one that another process saved first."""
    record.parent.mkdir(exist_ok=True)
    create_once(record, commit.encode())
    return record.read_text()


def _tree(store: Store, origin: Origin, piece: Piece, tip: str, filters: Filters | None) -> str:
    """The tree that a piece has on the person's branch.

    A sync lays all the work so far over the person's new files, and any other piece only its own.
    """
    onto, previous = (piece.on.stored, piece.on.files) if piece.is_sync else (tip, piece.parent)
    edits, undone = _edits(store, origin, piece.on, previous, piece.commit)
    if origin.converts:
        return store.edited(convert(store, origin, onto, piece.commit, edits, filters), undone)
    return store.edited(onto, {**edits, **undone})


def _edits(
    store: Store, origin: Origin, on: Foundation, previous: str, step: str
) -> tuple[Edits, Edits]:
    """Return a commit's edits to the branch, and the original entries of files that it reverts.

    A submodule stays a link unless the run edited it. Then it becomes plain files, since a link
    to a commit that exists nowhere would lose the work.
    """
    changed = {change.path for change in store.differences(on.files, step)}
    edits = {change.path: change.new for change in store.differences(previous, step)}
    start = store.entries(on.stored)
    submodules = tuple(f"{path}/" for path, entry in start.items() if entry.mode == SUBMODULE)
    undone = {p: start.get(p) for p in edits.keys() - changed if not p.startswith(submodules)}
    for folder in (s for s in submodules if any(path.startswith(s) for path in edits)):
        edits[folder.removesuffix("/")] = None
        inner = {p: entry for p, entry in store.entries(step).items() if p.startswith(folder)}
        edits |= {p: entry for p, entry in inner.items() if p not in origin.untracked}
    left_alone = {*undone, *origin.unwatched}
    return {path: entry for path, entry in edits.items() if path not in left_alone}, undone


def _is_lost(store: Store, published: str, tip: str) -> bool:
    """Whether the run published this from a history that a restore has taken back."""
    records = map(read_optional, (store.path / _CONVERTED_DIR).glob("[!.]*"))
    committer = store.git.text("log", "-1", "--format=%ce", published, ok=(0, 128))
    is_own = committer == EMAIL or published.encode() in records
    return is_own and not is_ancestor(store.git, tip, published)


def _has(git: Git, oid: str) -> bool:
    return git.run("cat-file", "-e", oid, ok=(0, 1)).returncode == 0


def _clear_abandoned_lock(git: Git, ref: str) -> None:
    lock = git.cwd / git.text("rev-parse", "--git-path", f"{ref}.lock")
    with suppress(FileNotFoundError, NotADirectoryError):
        if time.time() - lock.stat().st_mtime > _ABANDONED_AFTER:
            lock.unlink()
