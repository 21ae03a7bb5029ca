"""Puts a change on disk in two steps, so that the caller can record it in between.

The new bytes are staged beside their target, under a name that no other worker uses, and landing is
one rename. So it happens once, and only after it was recorded, whichever worker gets there first.
"""

import os
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from subagent_worker.workspace.files.access import Filesystem, refusing, reopened, sync_folder
from subagent_worker.workspace.files.changes import Change


def stage(files: Filesystem, change: Change, call: str, claim: int) -> str:
    """Write and sync the new bytes, and return the draft's name. A failure leaves nothing."""
    draft = f"{call}.{claim}"
    missing = list(takewhile(lambda folder: not files.exists(folder), change.path.parents))
    with refusing(change.path):
        try:
            with files.open_folder(change.path.parent, create=True) as folder:
                _remove_earlier_drafts(folder, call, claim)
                _write(change, folder, _file_name(draft))
        except OSError:
            for made in missing:
                with suppress(OSError), files.open_folder(made.parent) as folder:
                    os.rmdir(made.name, dir_fd=folder)
            raise
    return draft


def move_into_place(files: Filesystem, path: Path, draft: str) -> None:
    """Rename the draft into place, unless that has happened."""
    with refusing(path), suppress(FileNotFoundError), files.open_folder(path.parent) as folder:
        os.rename(_file_name(draft), path.name, src_dir_fd=folder, dst_dir_fd=folder)
        sync_folder(folder)


def move_from_fence(staged: Path, path: Path) -> None:
    """Release 0.1 staged a file in the worker's desk wherever it could."""
    if staged.exists():
        with Filesystem.of_host() as host, host.open_folder(path.parent, create=True) as folder:
            os.rename(staged, path.name, dst_dir_fd=folder)


def _file_name(draft: str) -> str:
    return f".perennial-{draft}.tmp"


def _remove_earlier_drafts(folder: int, call: str, claim: int) -> None:
    """They are from attempts that crashed before they were recorded."""
    pattern = re.compile(rf"\.perennial-{re.escape(call)}\.([0-9]+)\.tmp")
    with reopened(folder) as readable:
        for found in filter(None, map(pattern.fullmatch, os.listdir(readable))):  # noqa: PTH208
            if int(found[1]) <= claim:
                os.unlink(found[0], dir_fd=folder)


def _write(change: Change, folder: int, name: str) -> None:
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(change.data)
            file.flush()
            if change.owner:
                with suppress(OSError):  # Only root can give a file away.
                    os.fchown(descriptor, *change.owner)
            os.fchmod(descriptor, change.mode)
            os.fsync(descriptor)
        sync_folder(folder)
    except OSError:
        os.unlink(name, dir_fd=folder)
        raise
