"""The supervisor's entry point: detaches, takes the sandbox's lock, and serves until it ends.

Its working directory holds the same records as a command's, so any host can watch and stop it.
The worker reads standard error until it is closed, to learn whether the supervisor started.
"""

import fcntl
import marshal
import os
import sys
from contextlib import suppress

from . import processes, records
from .epoch import Epoch
from .messages import SandboxConfig
from .server import Server


def main() -> None:
    config: SandboxConfig = marshal.loads(sys.stdin.buffer.read())  # Fails if the worker died.
    lock_path = f"{config['socket']}.lock"
    if os.fork() or (lock := _take_lock(lock_path)) is None:
        os._exit(0)
    os.write(lock, b"%-12d" % os.getpid())  # Other sandboxes use the pid to find our open ports.
    processes.adopt_orphans()
    if supervisor := os.fork():
        processes.close_standard_streams()
        os.waitpid(supervisor, 0)
        processes.end_descendants()
        os._exit(0)

    processes.adopt_orphans()
    epoch = None
    try:
        if records.claim("."):
            epoch = Epoch(config["epoch_file"]) if config["epoch_file"] else None
            server = Server(config)
            processes.close_standard_streams()
            server.serve()
    except OSError as error:
        os.write(2, records.describe(error).encode(errors="replace"))
    processes.end_descendants()
    for path in (config["socket"], lock_path):
        with suppress(OSError):
            os.unlink(path)
    fcntl.flock(lock, fcntl.LOCK_UN)
    # Record this before exiting, which unmounts the overlays and waits for a sync of the disk.
    with suppress(OSError):
        records.replace(records.OUTCOME, records.outcome_record("stopped", None, 0.0))
    if epoch:
        epoch.leave()
    os._exit(0)


def _take_lock(path: str) -> int | None:
    lock = records.open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return lock if os.path.samestat(os.fstat(lock), os.stat(path)) else None
    except (BlockingIOError, FileNotFoundError):  # Another supervisor holds it or just removed it.
        return None
