"""Writes a file in two steps, so that the caller can log the change in between.

The new bytes go to a draft beside the target, under a name that no other worker uses. One rename
then applies the change, so it happens once and only after it was logged, whichever worker does it.
"""

import os
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from events.store.durable import sync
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
    """Rename the draft to `path`. Do nothing if that has already happened."""
    with refusing(path), suppress(FileNotFoundError), files.open_folder(path.parent) as folder:
        os.rename(_file_name(draft), path.name, src_dir_fd=folder, dst_dir_fd=folder)
        sync_folder(folder)


def move_from_fence(staged: Path, path: Path) -> None:
    """Finish a write from release 0.1, which staged drafts in the worker's fence folder."""
    if staged.exists():
        with Filesystem.of_host() as host, host.open_folder(path.parent, create=True) as folder:
            os.rename(staged, path.name, dst_dir_fd=folder)


def _file_name(draft: str) -> str:
    return f".perennial-{draft}.tmp"


def _remove_earlier_drafts(folder: int, call: str, claim: int) -> None:
    """Delete this call's drafts from attempts that crashed before they were logged."""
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
                with suppress(OSError):  # Only root can change a file's owner.
                    os.fchown(descriptor, *change.owner)
            os.fchmod(descriptor, change.mode)
            sync(descriptor)
        sync_folder(folder)
    except OSError:
        os.unlink(name, dir_fd=folder)
        raise
