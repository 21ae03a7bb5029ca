"""A file that holds disk space for the private Redis, which exits if it cannot write.

When the disk is nearly full, the space is given up, and Redis can record that runs pause. A small
part is kept even then: whatever filled the disk may eat the rest, and `gc` must still start.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from events.store.disk import is_nearly_full, reserve_bytes

_NAME = "reserve"
_ENOUGH_TO_START = 64 * 2**10


def adjust(folder: Path) -> None:
    """Give up the space if the disk is nearly full, and take it again once there is room."""
    path = folder / _NAME
    with suppress(OSError):
        wanted, held = reserve_bytes(folder), path.stat().st_size if path.exists() else 0
        if is_nearly_full(folder):
            if held > wanted // 4:
                os.truncate(path, wanted // 4)
        elif held < wanted and shutil.disk_usage(folder).free > 4 * wanted:
            _grow(path, wanted)


def make_room(folder: Path) -> None:
    """If nothing is free, give up half of what is left. The other half serves the next command."""
    path = folder / _NAME
    with suppress(OSError):
        if is_exhausted(folder):
            os.truncate(path, path.stat().st_size // 2)


def is_exhausted(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _ENOUGH_TO_START


def _grow(path: Path, size: int) -> None:
    with path.open("ab") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:  # macOS
            file.write(bytes(size - file.tell()))
