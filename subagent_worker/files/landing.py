"""Puts a change on disk in two steps, so that the caller can record it in between.

Landing is one rename out of the worker's desk. It cannot happen twice, nor after the desk has
been renamed away from a worker that lost its claim.
"""

import errno
import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from .access import open_folder, refusing, status_of, sync_folder
from .changes import Change


def stage(change: Change, desk: Path, name: str) -> None:
    """Write and sync the new bytes. A failure leaves nothing behind."""
    parent = change.path.parent
    missing = list(takewhile(lambda folder: not os.path.lexists(folder), change.path.parents))
    existing = missing[-1].parent if missing else parent
    desk_folder = os.open(desk, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with refusing(change.path), open_folder(existing) as folder:
            is_near = _can_rename(desk_folder, folder)
        if is_near:
            _write(change, desk_folder, name)
        else:
            _write_beside(change, name, missing)
    finally:
        os.close(desk_folder)


def land(path: Path, desk: Path, name: str) -> None:
    """Rename the staged file into place, unless it is gone. `path` is the change's."""
    if (desk / name).exists():
        with refusing(path), open_folder(path.parent, create=True) as folder:
            with suppress(FileNotFoundError):
                os.rename(desk / name, path.name, dst_dir_fd=folder)
            sync_folder(folder)
    elif desk.exists():
        with refusing(path), suppress(FileNotFoundError), open_folder(path.parent) as folder:
            os.rename(_beside(name), path.name, src_dir_fd=folder, dst_dir_fd=folder)
            sync_folder(folder)


def discard(path: Path, desk: Path, name: str) -> None:
    """Remove a staged file that will not land. Without the desk, it is the successor's."""
    (desk / name).unlink(missing_ok=True)
    if desk.exists():
        with suppress(OSError), open_folder(path.parent) as folder:
            os.unlink(_beside(name), dir_fd=folder)


def _beside(name: str) -> str:
    return f".perennial-{name}.tmp"


def _can_rename(source: int, target: int) -> bool:
    """Two mounts of one device count as two. Linux says so before it looks for the file."""
    absent = os.urandom(16).hex()
    try:
        os.rename(absent, absent, src_dir_fd=source, dst_dir_fd=target)
    except OSError as error:
        if error.errno == errno.EXDEV:
            return False
    return os.fstat(source).st_dev == os.fstat(target).st_dev


def _write_beside(change: Change, name: str, missing: list[Path]) -> None:
    with refusing(change.path):
        try:
            with open_folder(change.path.parent, create=True) as folder:
                _write(change, folder, _beside(name))
        except OSError:
            for made in missing:
                with suppress(OSError), open_folder(made.parent) as folder:
                    os.rmdir(made.name, dir_fd=folder)
            raise


def _write(change: Change, folder: int, name: str) -> None:
    if status_of(name, folder):  # From an attempt that crashed before it was recorded.
        os.unlink(name, dir_fd=folder)
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(change.data)
            file.flush()
            if change.owner:
                with suppress(PermissionError):  # Only root can give a file away.
                    os.fchown(descriptor, *change.owner)
            os.fchmod(descriptor, change.mode)
            os.fsync(descriptor)
        sync_folder(folder)
    except OSError:
        os.unlink(name, dir_fd=folder)
        raise
