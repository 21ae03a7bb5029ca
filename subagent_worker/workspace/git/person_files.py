"""Changes the person's files through drafts, so that each is always whole, old or new."""

import fcntl
import io
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from events.store.durable import sync, sync_path
from subagent_worker.workspace.git.contents import CopyBlob
from subagent_worker.workspace.git.store import FILE, SYMLINK
from subagent_worker.workspace.git.survey import is_folder

_DRAFT = re.compile(r"\.perennial-[0-9a-f]{16}\.tmp")


@dataclass(frozen=True)
class FileVersion:
    mode: str
    oid: str
    file: Path | None = field(default=None, compare=False)  # Its content, if not in the store.


@contextmanager
def taking_over(root: Path, paths: Iterable[str]) -> Iterator[None]:
    """Wait for any other `apply` here, and delete the drafts that a killed one left."""
    lock = os.open(root, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            fcntl.flock(lock, fcntl.LOCK_EX)
        for folder in _folders_above(root, paths):
            for draft in folder.glob(".perennial-*.tmp"):
                if _DRAFT.fullmatch(draft.name):
                    draft.unlink()
        yield
    finally:
        os.close(lock)


def change(root: Path, plan: Mapping[str, FileVersion | None], copy_blob: CopyBlob) -> None:
    """Write all new content to drafts first, so that a full disk changes nothing."""
    drafts: dict[Path, Path] = {}
    try:
        for path, wanted in plan.items():
            if wanted:
                draft = _nearest_folder(root, path) / f".perennial-{secrets.token_hex(8)}.tmp"
                drafts[root / path] = draft
                _write(draft, wanted, copy_blob, like=root / path)
        for path, wanted in plan.items():
            if wanted is None:
                (root / path).unlink()
        for target, draft in drafts.items():
            if is_folder(target):
                for empty, _, _ in os.walk(target, topdown=False):
                    Path(empty).rmdir()
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    for folder in _folders_above(root, plan):  # Next the run counts as applied, and `gc` frees it.
        sync_path(folder)


def remove_emptied_folders(root: Path, removed: Iterable[str], keep: Path) -> None:
    for path in removed:
        nearest = _nearest_folder(root, path)
        with suppress(OSError):  # Up to the first that is not empty.
            for folder in (nearest, *nearest.parents):
                if keep.is_relative_to(folder):
                    break
                folder.rmdir()


def obstacle_above(root: Path, path: str) -> Path | None:
    """Return the file or symlink, if any, that stands where `path` needs a parent folder."""
    folder = root
    for name in path.split("/")[:-1]:
        folder /= name
        if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
            return folder
    return None


def _nearest_folder(root: Path, path: str) -> Path:
    """The deepest folder above `path` that exists, and is reached through no symlink."""
    above = (obstacle_above(root, path) or root / path).parents
    return next(each for each in above if each.is_dir())


def _folders_above(root: Path, paths: Iterable[str]) -> set[Path]:
    nearest = {_nearest_folder(root, path) for path in paths}
    return {each for at in nearest for each in (at, *at.parents) if each.is_relative_to(root)}


def _write(draft: Path, version: FileVersion, copy_blob: CopyBlob, like: Path) -> None:
    if version.mode == SYMLINK:
        copy_blob(version.oid, target := io.BytesIO())
        draft.symlink_to(os.fsdecode(target.getvalue()))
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
        if version.file:
            with version.file.open("rb") as source:
                shutil.copyfileobj(source, file)
        else:
            copy_blob(version.oid, file)
        file.flush()
        sync(file.fileno())
