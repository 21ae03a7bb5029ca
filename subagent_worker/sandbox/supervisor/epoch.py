"""Names each stretch of time in which a disk has lost nothing that was written to it.

Workers and sandboxes hold a shared lock on one file of the home. While any does, the machine has
not stopped and the disk has stayed mounted. Whoever finds the file unlocked begins a new epoch,
unless the last to leave synced the disk. A boot id would miss a disk that was pulled or replaced.
"""

import fcntl
import os
import sys
from contextlib import suppress

from . import libc, records

_NAME_BYTES = 16
_SYNCED, _BYTES = b" synced ", 48
_SAME_MOMENT = 100_000_000  # Nanoseconds.


class Epoch:
    def __init__(self, path: str) -> None:
        self._lock = records.open_private(path, os.O_RDWR | os.O_CREAT)
        if self._is_alone() and not self._was_left_synced():
            self._write(os.urandom(_NAME_BYTES // 2).hex().encode())
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        if _SYNCED in (found := self._read()):
            self._write(found[:_NAME_BYTES])
        self.name = found[:_NAME_BYTES].decode()

    def leave(self) -> None:
        """Call once this process writes no more. If it is the last, the epoch outlasts it."""
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        with suppress(OSError):
            if self._is_alone() and self._read().startswith(self.name.encode()):
                sync_disk(self._lock)
                os.utime(self._lock)
                self._write(b"%s%s%d" % (self.name.encode(), _SYNCED, self._changed_at))

    def close(self) -> None:
        os.close(self._lock)

    def _was_left_synced(self) -> bool:
        """Whether the last process synced the disk as it left.

        A copy from a backup says so too, but cannot have the ctime that the file records.
        """
        left_at = self._read().partition(_SYNCED)[2].strip()
        return left_at.isdigit() and 0 <= self._changed_at - int(left_at) < _SAME_MOMENT

    @property
    def _changed_at(self) -> int:
        return os.fstat(self._lock).st_ctime_ns

    def _is_alone(self) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def _read(self) -> bytes:
        return os.pread(self._lock, _BYTES, 0)

    def _write(self, content: bytes) -> None:
        os.pwrite(self._lock, content.ljust(_BYTES), 0)
        records.sync_file(self._lock)


def sync_disk(descriptor: int) -> None:
    """Sync every file on the disk that holds this one."""
    if sys.platform == "linux":
        libc.call("syncfs", descriptor)
    else:
        os.sync()
        records.sync_file(descriptor)
