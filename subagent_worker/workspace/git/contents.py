"""Reads blobs and hashes files, without holding any of them in memory whole."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from subagent_worker.workspace.git.process import GitError
from subagent_worker.workspace.git.store import Store

CopyBlob = Callable[[str, IO[bytes]], None]  # Writes the blob with this id to a file.

_CHUNK_BYTES = 2**20
# By default, git maps a gigabyte of a pack at once.
_SMALL_WINDOWS = {"core.packedGitWindowSize": "8m", "core.packedGitLimit": "32m"}


@contextmanager
def blob_copier(store: Store) -> Iterator[CopyBlob]:
    """One git process serves any number of blobs."""
    git = store.git.configured(_SMALL_WINDOWS)
    with git.streaming("cat-file", "--batch") as (requests, replies):

        def copy(oid: str, file: IO[bytes]) -> None:
            requests.write(f"{oid}\n".encode())
            requests.flush()
            size = replies.readline().rpartition(b" ")[2].strip()
            left = int(size) if size.isdigit() else -1
            while left > 0 and (chunk := replies.read(min(left, _CHUNK_BYTES))):
                left -= file.write(chunk)
            if left or replies.read(1) != b"\n":
                raise GitError(f"The object {oid} in {store.path} is missing or damaged.")

        yield copy


def blob_size(store: Store, oid: str) -> int:
    return int(store.git.text("cat-file", "-s", oid))


def id_of(path: Path, *, like: str) -> str:
    """The id that a file or a symlink would have as a blob. `like` is any id in the store."""
    digest = hashlib.new("sha256" if len(like) == 64 else "sha1")
    if path.is_symlink():
        target = os.readlink(bytes(path))  # noqa: PTH115 (pathlib would tidy it)
        digest.update(b"blob %d\0%s" % (len(target), target))
    else:
        with path.open("rb") as file:
            digest.update(b"blob %d\0" % os.fstat(file.fileno()).st_size)
            while chunk := file.read(_CHUNK_BYTES):
                digest.update(chunk)
    return digest.hexdigest()
