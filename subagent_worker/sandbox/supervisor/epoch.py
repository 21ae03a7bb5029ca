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
_IN_USE, _SYNCED = b" in use", b" synced"


class Epoch:
    def __init__(self, path: str) -> None:
        self._lock = records.open_private(path, os.O_RDWR | os.O_CREAT)
        if self._is_alone() and not self._read().endswith(_SYNCED):
            self._write(os.urandom(_NAME_BYTES // 2).hex().encode() + _IN_USE)
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        if (found := self._read()).endswith(_SYNCED):
            self._write(found[:_NAME_BYTES] + _IN_USE)
        self.name = found[:_NAME_BYTES].decode()

    def leave(self) -> None:
        """Call once this process writes no more. If it is the last, the epoch outlasts it."""
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        with suppress(OSError):
            if self._is_alone() and self._read().startswith(self.name.encode()):
                sync_disk(self._lock)
                self._write(self.name.encode() + _SYNCED)

    def close(self) -> None:
        os.close(self._lock)

    def _is_alone(self) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def _read(self) -> bytes:
        return os.pread(self._lock, 64, 0)

    def _write(self, content: bytes) -> None:
        os.pwrite(self._lock, content, 0)
        records.sync_file(self._lock)


def sync_disk(descriptor: int) -> None:
    """Sync every file on the disk that holds this one."""
    if sys.platform == "linux":
        libc.call("syncfs", descriptor)
    else:
        os.sync()
        records.sync_file(descriptor)
