"""How large a project can be. Every checkpoint reads its changes, and every host stores them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from events.errors import InputError

MOST_FILES = 500_000
MOST_FILE_BYTES = 2**30


class TooLargeError(InputError):
    """The message names the limit, and what exceeds it."""


def require_within_limits(root: Path, files: Sequence[str]) -> None:
    if len(files) > MOST_FILES:
        raise TooLargeError(
            f"The project has {len(files):,} files, and a run can hold {MOST_FILES:,}. "
            "Remove what is generated, or add it to .gitignore."
        )
    for path in files:
        with suppress(FileNotFoundError):
            if (size := (root / path).lstat().st_size) > MOST_FILE_BYTES:
                raise TooLargeError(
                    f"{path!r} has {size >> 20:,} MiB, and a file of a run can have "
                    f"{MOST_FILE_BYTES >> 20:,}. Remove it, or keep it out of git with .gitignore."
                )
