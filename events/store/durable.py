"""Writes files so that they are whole, also after a crash or a power cut."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache. Not every file system can do more."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined,unused-ignore]
        return
    os.fsync(descriptor)


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that takes its name once it is whole. A power cut may still damage it."""
    draft = _draft_for(path)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with _create(draft) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_durably(path: Path, data: bytes, *, is_new: bool = False) -> None:
    """Replace a file, all or nothing, and return once that would survive a power cut.

    With `is_new`, a file that does not exist yet is named before it is synced. The disk then
    commits once instead of twice, and a power cut in between may leave it empty.
    """
    draft = _draft_for(path)
    try:
        with _create(draft) as file:
            file.write(data)
            file.flush()
            is_named = is_new and _link(draft, path)
            try:
                sync(file.fileno())
            except OSError:
                if is_named and os.fstat(file.fileno()).st_nlink:  # No other has replaced it.
                    path.unlink()
                raise
        if not is_named:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_path(path.parent)


def _link(draft: Path, path: Path) -> bool:
    """Give the draft its name, unless that exists. A rename could replace a synced file."""
    try:
        os.link(draft, path)
    except OSError:
        return False
    draft.unlink()
    return True


def create_once(path: Path, data: bytes) -> None:
    """Write a file whole, unless another process was first."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    write_durably(draft, data)
    try:
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        draft.unlink()


def _draft_for(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(8)}.tmp")


def _create(path: Path) -> IO[bytes]:
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
