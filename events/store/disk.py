"""Tells when a disk is so full that runs must pause, while Redis can still record that."""

import shutil
from pathlib import Path

from events.errors import ReportableError

_MOST_RESERVED = 32 * 2**20


class DiskFullError(ReportableError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"No space left on the disk that holds {path}. Free some, as with `perennial gc`."
        )


def reserve_bytes(path: Path) -> int:
    """How much the embedded Redis sets aside on this disk, to use once the rest is gone."""
    return min(_MOST_RESERVED, shutil.disk_usage(path).total // 50)


def is_nearly_full(path: Path) -> bool:
    """It still is after the reserve was given up, so that no run uses that."""
    return shutil.disk_usage(path).free < 2 * reserve_bytes(path)


def require_space(path: Path) -> None:
    if is_nearly_full(path):
        raise DiskFullError(path)
