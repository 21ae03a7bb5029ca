"""Applies a run's changes to the person's files: all of them, or none.

It edits the files directly, not through the person's git, so that plain folders, submodules, and
untracked or ignored files that are in the way are all handled alike.
"""

import os
import secrets
import stat
import tempfile
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from events.errors import ReportableError
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.store import (
    EXECUTABLE,
    FILE,
    SYMLINK,
    Store,
    TreeDifference,
    TreeEntry,
)
from subagent_worker.workspace.git.survey import is_folder

_T = TypeVar("_T")
_CONFLICTS_NAMED = 20


class _Version(NamedTuple):
    mode: str
    content: bytes  # For a symlink, its target.


class _ConflictingChange(Exception):
    """The run and the person changed the same thing in different ways."""


def apply(store: Store, origin: Origin, since: str, commit: str) -> list[TreeDifference]:
    """Apply `since..commit`, and return the changes that the person's files lacked."""
    root = Path(origin.root)
    if not root.is_dir():
        raise ReportableError(f"{root} no longer exists, so there is nothing to apply the work to.")
    differences = store.differences(since, commit)
    plan, conflicts = _plan(store, root, differences)
    if conflicts:
        named = ", ".join(conflicts[:_CONFLICTS_NAMED])
        more = len(conflicts) - _CONFLICTS_NAMED
        raise ReportableError(
            f"Nothing was applied: the run's changes conflict with yours in {named}"
            f"{f' and {more} more' if more > 0 else ''}. Set yours aside and apply again."
        )
    _execute(plan, root, keep=root / origin.subdirectory)
    return [difference for difference in differences if difference.path in plan]


def _plan(
    store: Store, root: Path, differences: list[TreeDifference]
) -> tuple[dict[str, _Version | None], list[str]]:
    blobs = store.blobs(entry.oid for _, *sides in differences for entry in sides if entry)

    def version(entry: TreeEntry | None) -> _Version | None:
        return _Version(entry.mode, blobs[entry.oid]) if entry else None

    plan: dict[str, _Version | None] = {}
    conflicts = []
    removed: dict[str, Path] = {}
    # Removals come first: they may clear the way for other changes.
    for path, old, new in sorted(differences, key=lambda change: change.new is not None):
        case_variant = removed.get(path.casefold())
        current = None if _is_same_file(case_variant, root / path) else _read(root, path)
        try:
            wanted = _reconcile(store, version(old), current, version(new))
        except _ConflictingChange:
            conflicts.append(path)
            continue
        if wanted != current:
            plan[path] = wanted
            if wanted is None:
                removed[path.casefold()] = root / path
    removing = {root / path for path, wanted in plan.items() if wanted is None}
    conflicts += [p for p, wanted in plan.items() if wanted and _is_blocked(root, p, removing)]
    return plan, sorted(conflicts)


def _reconcile(
    store: Store, old: _Version | None, current: _Version | None, new: _Version | None
) -> _Version | None:
    with suppress(_ConflictingChange):
        return _changed_side(old, current, new)
    if not (old and current and new) or SYMLINK in (old.mode, current.mode, new.mode):
        raise _ConflictingChange
    mode = _changed_side(old.mode, current.mode, new.mode)
    with suppress(_ConflictingChange):
        return _Version(mode, _changed_side(old.content, current.content, new.content))
    with tempfile.TemporaryDirectory(prefix="perennial-") as scratch:
        files = {f"{scratch}/{n}": side.content for n, side in enumerate((current, old, new))}
        for name, content in files.items():
            Path(name).write_bytes(content)
        # The exit status counts the conflicts, or is 255 for a binary file.
        merged = store.git.run("merge-file", "--stdout", *files, ok=range(256))
    if merged.returncode:
        raise _ConflictingChange
    return _Version(mode, merged.stdout)


def _changed_side(old: _T, current: _T, new: _T) -> _T:
    if current in (old, new):
        return new
    if new == old:
        return current
    raise _ConflictingChange


def _read(root: Path, path: str) -> _Version | None:
    file = root / path
    if _obstacle_above(root, path):
        return None
    if file.is_symlink():
        return _Version(SYMLINK, os.readlink(bytes(file)))  # noqa: PTH115 (pathlib would tidy it)
    if file.is_file():
        mode = EXECUTABLE if file.stat().st_mode & stat.S_IXUSR else FILE
        return _Version(mode, file.read_bytes())
    return None


def _is_same_file(one: Path | None, other: Path) -> bool:
    """Whether both name one file, as `A` and `a` do on a case-insensitive file system."""
    return bool(one and os.path.lexists(other) and os.path.samestat(one.lstat(), other.lstat()))


def _obstacle_above(root: Path, path: str) -> Path | None:
    """Return the file or symlink, if any, that stands where `path` needs a parent folder."""
    folder = root
    for name in path.split("/")[:-1]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return folder
    return None


def _is_blocked(root: Path, path: str, removing: Set[Path]) -> bool:
    if obstacle := _obstacle_above(root, path):
        return obstacle not in removing
    target = root / path
    if is_folder(target):
        return any(each not in removing and not is_folder(each) for each in target.rglob("*"))
    return target.exists() and not (target.is_file() or target.is_symlink())


def _execute(plan: Mapping[str, _Version | None], root: Path, keep: Path) -> None:
    """Write all new content to temporary files first, so that a full disk changes nothing."""
    drafts: dict[Path, Path] = {}
    removals = [root / path for path, wanted in plan.items() if wanted is None]
    try:
        for path, wanted in plan.items():
            if wanted:
                target = root / path
                above = (_obstacle_above(root, path) or target).parents
                folder = next(each for each in above if each.is_dir())
                drafts[target] = folder / f".perennial-{secrets.token_hex(8)}.tmp"
                _write(drafts[target], wanted, like=target)
        for target in removals:
            target.unlink()
        for target, draft in drafts.items():
            if is_folder(target):
                for empty, _, _ in os.walk(target, topdown=False):
                    Path(empty).rmdir()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    for target in removals:
        with suppress(OSError):  # Remove emptied parents, up to the first that is not empty.
            for folder in target.parents:
                if keep.is_relative_to(folder):
                    break
                folder.rmdir()


def _write(draft: Path, version: _Version, like: Path) -> None:
    if version.mode == SYMLINK:
        draft.symlink_to(os.fsdecode(version.content))
        return
    with draft.open("xb") as file:
        # Git tracks only the executable bit. Keep the person's other permission bits.
        model = like if like.is_file() and not like.is_symlink() else draft
        permissions = stat.S_IMODE(model.stat().st_mode)
        if version.mode == FILE:
            permissions &= ~0o111
        elif not permissions & stat.S_IXUSR:
            permissions |= (permissions & 0o444) >> 2
        os.fchmod(file.fileno(), permissions)
        file.write(version.content)
        file.flush()
        os.fsync(file.fileno())
