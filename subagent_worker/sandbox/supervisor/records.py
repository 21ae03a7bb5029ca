"""Names the record files in a command's directory, and writes them atomically without locks."""

import errno
import fcntl
import json
import os
import signal
from contextlib import suppress

from . import processes

MARKER = "perennial-job"  # Marks a command's directory, even before the command is claimed.
CLAIM = "claim"  # The supervisor that creates this file runs the command.
HEARTBEAT = "heartbeat"
HEAD = "output"
TAIL = "output.tail"
OUTCOME = "outcome.json"
STOP = "stop"
KEEPING = "keeping"  # Written only by release 0.1, while children outlive the command.

WITHDRAWN = b"withdrawn"  # The claim of a command that was stopped before it started.
WAKE_SIGNAL = signal.SIGURG  # Makes a supervisor check its records. Others ignore it.


def is_stopped(directory: str) -> bool:
    """Whether a stop was requested. Removing the command's directory counts as one."""
    return os.path.exists(f"{directory}/{STOP}") or not os.path.exists(f"{directory}/{CLAIM}")


def outcome_record(ending: str, status: int | None, seconds: float, stored: int = 0) -> bytes:
    """Encode an outcome. `stored` is the size of the HEAD file, so readers detect truncation."""
    fields = {"ending": ending, "status": status, "seconds": round(seconds, 3), "stored": stored}
    return json.dumps({"version": 1, **fields}).encode()


def describe(error: OSError) -> str:
    """Describe an error for the worker. A full disk is reported as its errno."""
    return str(error.errno if error.errno in (errno.ENOSPC, errno.EDQUOT) else error)


def claim(directory: str) -> bool:
    """Claim a command for this process. Return False if it was already started or stopped."""
    pid = os.getpid()
    identity = "\n".join([*processes.host_identity(), str(pid), processes.start_time(pid)])
    if not create(f"{directory}/{CLAIM}", identity.encode()):
        return False
    sync(f"{directory}/..")  # The claim must survive a power failure.
    return True


def create(path: str, content: bytes) -> bool:
    """Create a file atomically and durably. Return False if it already exists."""
    temporary = _write_temporary(path, content, durable=False)
    try:
        os.link(temporary, path)
    except FileExistsError:
        if os.stat(temporary).st_nlink == 1:  # NFS also fails when it retries a link that worked.
            return False
    finally:
        os.unlink(temporary)
    sync(path)  # Sync after linking, so the disk commits once. Readers handle a truncated file.
    sync(os.path.dirname(path) or ".")
    return True


def replace(path: str, content: bytes, *, durable: bool = False) -> None:
    os.replace(_write_temporary(path, content, durable=durable), path)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)


def sync_file(descriptor: int) -> None:
    """As `events.store.durable.sync`, which a supervisor cannot import."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined,unused-ignore]
        return
    os.fsync(descriptor)


def open_private(path: str, flags: int) -> int:
    """Open a file, creating it readable by its owner only."""
    return os.open(path, flags, 0o600)


def _write_temporary(path: str, content: bytes, *, durable: bool) -> str:
    temporary = f"{path}.{os.urandom(8).hex()}"
    with open(temporary, "xb", opener=open_private) as file:
        try:
            file.write(content)
            file.flush()
            if durable:
                sync_file(file.fileno())
        except OSError:
            os.unlink(temporary)
            raise
    return temporary
