"""A temporary folder that does not stay for ever if its process is killed."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK = ".in-use"


def delete_abandoned(parent: Path, prefix: str = "") -> None:
    for marker in parent.glob(f"{prefix}*.tmp/{_LOCK}"):
        with suppress(OSError), marker.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(marker.parent, ignore_errors=True)


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Make a folder in `parent`, after deleting those with this prefix that nobody uses."""
    delete_abandoned(parent, prefix)
    with tempfile.TemporaryDirectory(".tmp", prefix, parent, ignore_cleanup_errors=True) as name:
        draft = Path(name, f"{_LOCK}.new")
        with draft.open("x") as lock:
            with suppress(OSError):  # Where locks do not work, nothing is deleted later.
                fcntl.flock(lock, fcntl.LOCK_EX)
                draft.rename(draft.with_name(_LOCK))  # Only now, or it would look abandoned.
            yield Path(name)
