"""Tells when a disk is so full that runs must pause, while Redis can still record that."""

import re
import shutil
from pathlib import Path

from events.errors import ReportableError

_MOST_RESERVED = 32 * 2**20
_QUICKLY_FILLED = 256 * 2**20  # A command can write and remove so much between two looks.
_COMPLAINT = re.compile(r"no space left|disk quota exceeded|ENOSPC|disk is full", re.IGNORECASE)


class DiskFullError(ReportableError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"No space left on the disk that holds {path}. Free some, as with `perennial gc`. If "
            "an agent filled it, its files are there under `seats`."
        )


def reserve_bytes(path: Path) -> int:
    """How much the embedded Redis sets aside on this disk, to use once the rest is gone."""
    return min(_MOST_RESERVED, shutil.disk_usage(path).total // 50)


def is_nearly_full(path: Path) -> bool:
    """Whether runs must pause. It stays true after Redis frees its reserve for its own use."""
    return shutil.disk_usage(path).free < 2 * reserve_bytes(path)


def require_space(path: Path) -> None:
    if is_nearly_full(path):
        raise DiskFullError(path)


class DiskWatch:
    """Watches a disk while a command runs, which may free the space again before it ends."""

    def __init__(self, path: Path) -> None:
        self._path, self._least_free = path, shutil.disk_usage(path).free

    def look(self) -> None:
        self._least_free = min(self._least_free, shutil.disk_usage(self._path).free)

    def explains(self, output: str) -> bool:
        """Whether the disk may be why a command failed with this output."""
        self.look()
        if self._least_free < _QUICKLY_FILLED and _COMPLAINT.search(output):
            return True
        return self._least_free < 2 * reserve_bytes(self._path)
