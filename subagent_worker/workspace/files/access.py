"""Opens files as a sandbox's commands see them, and enforces the same access policy.

A path is resolved, checked, and then opened one component at a time without following symlinks. So
a link that a command swaps in after the check causes an error and cannot bypass the policy. The
policy must already be `resolved`, because that is too slow to repeat for every file.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from events.store.durable import sync
from subagent_worker.refusal import Refused
from subagent_worker.sandbox.policy import AccessPolicy

_KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
_SHARED_MEMORY = Path("/dev/shm")
_TRAVERSE_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_MOST_LINKS = 40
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


@dataclass(frozen=True)
class Filesystem:
    root: int  # A descriptor of the sandbox's `/`.
    policy: AccessPolicy

    @classmethod
    @contextmanager
    def of_host(cls, policy: AccessPolicy | None = None) -> Iterator["Filesystem"]:
        root = os.open("/", _TRAVERSE_FLAGS)
        try:
            yield cls(root, policy or AccessPolicy())
        finally:
            os.close(root)

    def readable_path(self, path: Path) -> Path:
        try:
            str(path).encode()
            with refusing(path):
                real = self._resolve(path)
        except ValueError:
            raise Refused(f"{str(path)!a} is not a valid path. Check its characters.") from None
        policy = self.policy
        named = (*policy.writable, *policy.readable, *(mount.path for mount in policy.mounts))
        if any(map(real.is_relative_to, _KERNEL_FOLDERS)) and not (
            real.is_relative_to(_SHARED_MEMORY) and any(map(real.is_relative_to, named))
        ):
            raise Refused(f"{path} belongs to the kernel. Look at it with a command.")
        if not policy.may_read(real):
            raise Refused(f"{path} is hidden from agents. Do the task without it.")
        return real

    def writable_path(self, path: Path) -> Path:
        real = self.readable_path(path)
        if not self.policy.may_write(real):
            own = (mount.path for mount in self.policy.mounts if mount.writable)
            places = ", ".join(map(str, (*own, *self.policy.writable))) or "no folder"
            raise Refused(
                f"{real} is read-only. You may write in {places}. The person can open another "
                "path with --allow-write PATH (the setting allow_write)."
            )
        return real

    def exists(self, path: Path) -> bool:
        return os.access(f".{path}", os.F_OK, dir_fd=self.root)

    @contextmanager
    def open_folder(self, path: Path, *, create: bool = False) -> Iterator[int]:
        """Open the folder at a resolved path, for use as `dir_fd`."""
        folder = os.dup(self.root)
        try:
            for name in path.parts[1:]:
                if create and not os.access(name, os.F_OK, dir_fd=folder):
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                    sync_folder(folder)
                parent, folder = folder, os.open(name, _TRAVERSE_FLAGS, dir_fd=folder)
                os.close(parent)
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def open_entry(self, path: Path) -> Iterator[int]:
        """Open the file or folder at a resolved path for reading."""
        name = path.name or "."
        with self.open_folder(path.parent) as folder:
            # Check the type first, since merely opening a FIFO or a device has side effects.
            _require_plain(path, os.stat(name, dir_fd=folder, follow_symlinks=False))
            entry = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            _require_plain(path, os.fstat(entry))
            yield entry
        finally:
            os.close(entry)

    def _resolve(self, path: Path) -> Path:
        """Like `os.path.realpath`, but an absolute symlink starts at the sandbox's root."""
        real, pending, links = "/", list(reversed(path.parts)), 0
        while pending:
            step = os.path.normpath(os.path.join(real, pending.pop()))  # noqa: PTH118
            try:
                target = os.readlink(f".{step}", dir_fd=self.root)
            except OSError:  # Not a symlink, or missing.
                real = "/" + step.lstrip("/")
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
            pending += reversed(Path(target).parts)
        return Path(real)


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn errors that the model can fix into `Refused`. A full or failing disk still raises."""
    try:
        yield
    except OSError as error:
        if error.errno not in _ADVICE:
            raise
        raise Refused(f"{path} {_ADVICE[error.errno]}") from error


@contextmanager
def reopened(folder: int) -> Iterator[int]:
    """Reopen a descriptor from `open_folder` so that the folder can be listed and synced."""
    descriptor = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_folder(folder: int) -> None:
    with reopened(folder) as descriptor:
        sync(descriptor)


def _require_plain(path: Path, status: os.stat_result) -> None:
    if stat.S_ISLNK(status.st_mode):
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise Refused(f"{path} is a pipe, a socket or a device. Use a command for it.")
