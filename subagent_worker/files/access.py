"""Opens files inside the walls.

A path is resolved, checked, and then opened one name at a time without following symlinks. So a
link that a command swaps in after the check leads to an error, never past a wall. The walls must
be `resolved` already, which is too slow to repeat for every file.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from subagent_worker.sandbox.walls import Walls, real_path

from .refusal import FileRefused

_KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
_SHARED_MEMORY = Path("/dev/shm")
_TO_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_ADVICE = {
    errno.ENOENT: "does not exist. Read its folder to see what is there.",
    errno.ENOTDIR: "lies below something that is not a folder. Check the path.",
    errno.ELOOP: "is a symlink that loops or has just changed. Check the path.",
    errno.EISDIR: "is a folder. Name a file.",
    errno.ENAMETOOLONG: "has too long a name. Choose a shorter one.",
    errno.EACCES: "is closed to this user. Use another file.",
    errno.EPERM: "is closed to this user. Use another file.",
    errno.EROFS: "is on a read-only file system. Use another file.",
    errno.EBUSY: "is a mount point, which cannot be replaced. Change it with a command.",
}


def readable_path(path: Path, walls: Walls) -> Path:
    return _visible(path, walls)


def writable_path(path: Path, walls: Walls) -> Path:
    real = _visible(path, walls)
    if not walls.may_write(real):
        places = ", ".join(map(str, walls.writable)) or "no folder"
        raise FileRefused(
            f"{real} is read-only. You may write in {places}. The person can open another "
            "path with --allow-write PATH (the setting allow_write)."
        )
    return real


def _visible(path: Path, walls: Walls) -> Path:
    try:
        str(path).encode()
        with refusing(path):
            real = real_path(path)
    except ValueError:
        raise FileRefused(f"{str(path)!a} is not a valid path. Check its characters.") from None
    is_named = any(map(real.is_relative_to, (*walls.writable, *walls.readable)))
    if any(map(real.is_relative_to, _KERNEL_FOLDERS)) and not (
        is_named and real.is_relative_to(_SHARED_MEMORY)
    ):
        raise FileRefused(f"{path} belongs to the kernel. Look at it with a command.")
    if not walls.may_read(real):
        raise FileRefused(f"{path} is hidden from agents. Do the task without it.")
    return real


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn errors that the model can mend into refusals. A full or failing disk is not one."""
    try:
        yield
    except OSError as error:
        if error.errno not in _ADVICE:
            raise
        raise FileRefused(f"{path} {_ADVICE[error.errno]}") from error


@contextmanager
def open_folder(path: Path, *, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder at a resolved path, to use as `dir_fd`."""
    folder = os.open("/", _TO_PASS_THROUGH)
    try:
        for name in path.parts[1:]:
            if create and status_of(name, folder) is None:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                sync_folder(folder)
            parent, folder = folder, os.open(name, _TO_PASS_THROUGH, dir_fd=folder)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


@contextmanager
def open_entry(path: Path) -> Iterator[int]:
    """A descriptor for reading the file or folder at a resolved path."""
    name = path.name or "."
    with open_folder(path.parent) as folder:
        # Look first, since merely opening a FIFO or a device has effects.
        _require_plain(path, os.stat(name, dir_fd=folder, follow_symlinks=False))
        entry = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_plain(path, os.fstat(entry))
        yield entry
    finally:
        os.close(entry)


def status_of(name: str, folder: int) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None


def sync_folder(folder: int) -> None:
    descriptor = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _require_plain(path: Path, status: os.stat_result) -> None:
    if stat.S_ISLNK(status.st_mode):
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise FileRefused(f"{path} is a pipe, a socket or a device. Use a command for it.")
