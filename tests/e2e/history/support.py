"""Restoring a stack that was killed, from an archive among the fixtures."""

import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

FIXTURES = Path(__file__).parents[2] / "fixtures"


@contextmanager
def restored_at(folder, packed):
    with FileLock(folder.with_suffix(".lock"), mode=0o666):  # Against another test run.
        if folder.exists():  # A test run was killed.
            remove(folder)
        folder.mkdir(mode=0o700)
        try:
            with tarfile.open(packed) as archive:
                archive.extractall(folder, filter="tar")  # "data" refuses absolute links.
            # A server with an append-only file reads a snapshot only as the start of that file.
            (folder / "redis" / "dump.rdb").rename(folder / "redis" / "appendonly.aof")
            yield
        finally:
            remove(folder)


def remove(folder):
    for closed in folder.glob("home/**/work"):  # An overlay leaves a folder with mode 0.
        if closed.is_dir():
            closed.chmod(0o700)
    shutil.rmtree(folder)


def cached_part(body):
    """What the prompt cache compares. Its breakpoints move from one request to the next."""

    def unmarked(blocks):
        return [{k: value for k, value in each.items() if k != "cache_control"} for each in blocks]

    messages = [(each["role"], unmarked(each["content"])) for each in body["messages"]]
    return [body["model"], body["tools"], unmarked(body["system"]), *messages]
