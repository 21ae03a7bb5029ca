"""Applies a run's changes to the person's files: all of them, or none.

It edits the files directly, not through the person's git, so that plain folders, submodules, and
untracked or ignored files that are in the way are all handled alike. This module decides what each
file must become, and `person_files.py` writes it. If that is killed, repeating it does the rest.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Set
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from events.errors import ReportableError
from events.store.scratch import scratch_folder
from subagent_worker.workspace.git import person_files
from subagent_worker.workspace.git.contents import blob_copier, blob_size, id_of
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.person_files import FileVersion, obstacle_above
from subagent_worker.workspace.git.process import BIG_FILE_BYTES
from subagent_worker.workspace.git.store import EXECUTABLE, FILE, SYMLINK, Store, TreeDifference
from subagent_worker.workspace.git.survey import is_folder

_T = TypeVar("_T")
_CONFLICTS_NAMED = 20


class _ConflictingChange(Exception):
    """The run and the person changed the same thing in different ways."""


@dataclass
class _Merger:
    """Merges files that both sides changed. The results last until `exits` is closed."""

    store: Store
    exits: ExitStack

    def merge(self, old: str, current: Path, new: str) -> Path:
        sizes = (blob_size(self.store, old), current.stat().st_size, blob_size(self.store, new))
        if max(sizes) > BIG_FILE_BYTES:  # Git merges in memory.
            raise _ConflictingChange
        git, folder = self.store.git, Path(tempfile.mkdtemp(dir=self._scratch))
        merged, sides = shutil.copyfile(current, folder / "merged"), [folder / old, folder / new]
        for side in sides:
            with side.open("wb") as file:
                git.run("cat-file", "blob", side.name, into=file)
        # The exit status counts the conflicts, or is 255 for a binary file.
        if git.run("merge-file", *map(str, [merged, *sides]), ok=range(256)).returncode:
            raise _ConflictingChange
        return merged

    @cached_property
    def _scratch(self) -> Path:
        return self.exits.enter_context(scratch_folder(Path(tempfile.gettempdir()), "perennial-"))


def apply(store: Store, origin: Origin, since: str, commit: str) -> list[TreeDifference]:
    """Apply `since..commit`, and return the changes that the person's files lacked."""
    root = Path(origin.root)
    if not root.is_dir():
        raise ReportableError(f"{root} no longer exists, so there is nothing to apply the work to.")
    differences = store.differences(since, commit)
    with person_files.taking_over(root, [each.path for each in differences]), ExitStack() as exits:
        merger = _Merger(store, exits)
        plan, conflicts = _plan(root, differences, merger)
        if conflicts:
            raise _refusal(conflicts)
        with blob_copier(store) as copy_blob:
            person_files.change(root, plan, copy_blob)
        removed = [each.path for each in differences if each.new is None]
        person_files.remove_emptied_folders(root, removed, keep=root / origin.subdirectory)
    return [difference for difference in differences if difference.path in plan]


def _refusal(conflicts: list[str]) -> ReportableError:
    named = ", ".join(conflicts[:_CONFLICTS_NAMED])
    more = len(conflicts) - _CONFLICTS_NAMED
    return ReportableError(
        f"Nothing was applied: the run's changes conflict with yours in {named}"
        f"{f' and {more} more' if more > 0 else ''}. Set yours aside and apply again."
    )


def _plan(
    root: Path, differences: list[TreeDifference], merger: _Merger
) -> tuple[dict[str, FileVersion | None], list[str]]:
    plan: dict[str, FileVersion | None] = {}
    conflicts = []
    removed: dict[str, Path] = {}
    # Removals come first: they may clear the way for other changes.
    for path, *sides in sorted(differences, key=lambda change: change.new is not None):
        old, new = (FileVersion(side.mode, side.oid) if side else None for side in sides)
        like = next(side.oid for side in sides if side)
        case_variant = removed.get(path.casefold())
        current = None if _is_same_file(case_variant, root / path) else _read(root, path, like)
        try:
            wanted = _reconcile(old, current, new, merger)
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
    old: FileVersion | None, current: FileVersion | None, new: FileVersion | None, merger: _Merger
) -> FileVersion | None:
    with suppress(_ConflictingChange):
        return _changed_side(old, current, new)
    if not (old and current and new) or SYMLINK in (old.mode, current.mode, new.mode):
        raise _ConflictingChange
    mode = _changed_side(old.mode, current.mode, new.mode)
    with suppress(_ConflictingChange):
        oid = _changed_side(old.oid, current.oid, new.oid)
        return FileVersion(mode, oid, current.file if oid == current.oid else None)
    assert current.file
    merged = merger.merge(old.oid, current.file, new.oid)
    return FileVersion(mode, id_of(merged, like=new.oid), merged)


def _changed_side(old: _T, current: _T, new: _T) -> _T:
    if current in (old, new):
        return new
    if new == old:
        return current
    raise _ConflictingChange


def _read(root: Path, path: str, like: str) -> FileVersion | None:
    file = root / path
    if obstacle_above(root, path):
        return None
    if file.is_symlink():
        return FileVersion(SYMLINK, id_of(file, like=like))
    if file.is_file():
        mode = EXECUTABLE if file.stat().st_mode & stat.S_IXUSR else FILE
        return FileVersion(mode, id_of(file, like=like), file)
    return None


def _is_same_file(one: Path | None, other: Path) -> bool:
    """Whether both name one file, as `A` and `a` do on a case-insensitive file system."""
    return bool(one and os.path.lexists(other) and os.path.samestat(one.lstat(), other.lstat()))


def _is_blocked(root: Path, path: str, removing: Set[Path]) -> bool:
    if obstacle := obstacle_above(root, path):
        return obstacle not in removing
    target = root / path
    if is_folder(target):
        return any(each not in removing and not is_folder(each) for each in target.rglob("*"))
    return target.exists() and not (target.is_file() or target.is_symlink())
