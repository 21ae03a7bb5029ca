"""Detaches, makes sure of being the sandbox's only supervisor, and serves until it ends.

The working directory is the sandbox's own job, through which any host can see and stop it.
"""

import fcntl
import marshal
import os
import sys
from contextlib import suppress

from . import processes, records
from .order import SandboxConfig
from .server import Server


def main() -> None:
    order: SandboxConfig = marshal.loads(sys.stdin.buffer.read())  # Fails if the worker died.
    lock_path = f"{order['socket']}.lock"
    if os.fork() or (lock := _take_lock(lock_path)) is None:
        os._exit(0)
    os.write(lock, b"%-12d" % os.getpid())  # Others look below this process for servers.
    processes.adopt_orphans()
    if supervisor := os.fork():
        _release_worker()
        os.waitpid(supervisor, 0)
        processes.end_descendants()
        os._exit(0)

    processes.adopt_orphans()
    try:
        if records.claim("."):
            server = Server(order)
            _release_worker()
            server.serve()
    except OSError as error:
        os.write(2, records.describe(error).encode(errors="replace"))
    processes.end_descendants()
    for path in (order["socket"], lock_path):
        with suppress(OSError):
            os.unlink(path)
    fcntl.flock(lock, fcntl.LOCK_UN)
    # Before the exit, which unmounts the overlays and so waits for the whole disk to be synced.
    with suppress(OSError):
        records.replace(records.OUTCOME, records.outcome_record("stopped", None, 0.0))
    os._exit(0)


def _take_lock(path: str) -> int | None:
    lock = records.private(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return lock if os.path.samestat(os.fstat(lock), os.stat(path)) else None
    except (BlockingIOError, FileNotFoundError):  # Its holder lives, or has just removed it.
        return None


def _release_worker() -> None:
    """The worker reads our standard error to its end, to learn whether we started."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nothing, standard)
    os.close(nothing)
