"""The files in a job's directory, and how they are written without locks."""

import errno
import json
import os
import signal

from . import processes

MARKER = "perennial-job"  # Tells a job's directory from any other, even before it is claimed.
CLAIM = "claim"  # Whoever creates it runs the command.
HEARTBEAT = "heartbeat"
HEAD = "output"
TAIL = "output.tail"
OUTCOME = "outcome.json"
STOP = "stop"
KEEPING = "keeping"  # Only supervisors of release 0.1 write it: children outlive the outcome.

WITHDRAWN = b"withdrawn"  # The claim on a job that was stopped before it began.
WAKE_SIGNAL = signal.SIGURG  # Has a supervisor look at its records now. Other processes ignore it.


def is_stopped(directory: str) -> bool:
    """Removing a job's directory stops it too."""
    return os.path.exists(f"{directory}/{STOP}") or not os.path.exists(f"{directory}/{CLAIM}")


def outcome_record(ending: str, status: int | None, seconds: float, stored: int = 0) -> bytes:
    """`stored` is the size of the output's head, by which a reader knows that it is whole."""
    fields = {"ending": ending, "status": status, "seconds": round(seconds, 3), "stored": stored}
    return json.dumps({"version": 1, **fields}).encode()


def describe(error: OSError) -> str:
    """For a worker. It knows a full disk by the error's number."""
    return str(error.errno if error.errno in (errno.ENOSPC, errno.EDQUOT) else error)


def claim(directory: str) -> bool:
    """Take a job for this process, unless it was ever begun or stopped."""
    pid = os.getpid()
    identity = "\n".join([*processes.host_identity(), str(pid), processes.start_time(pid)])
    if not create(f"{directory}/{CLAIM}", identity.encode()):
        return False
    sync(f"{directory}/..")  # A power failure must not forget that the command began.
    return True


def create(path: str, content: bytes) -> bool:
    """Publish a whole file durably, unless it exists. Says whether this call made it."""
    temporary = _write_temporary(path, content, durable=False)
    try:
        os.link(temporary, path)
    except FileExistsError:
        if os.stat(temporary).st_nlink == 1:  # NFS also says so when it repeats a link that worked.
            return False
    finally:
        os.unlink(temporary)
    sync(path)  # Only now, so that the disk commits once. Readers expect one that is cut short.
    sync(os.path.dirname(path) or ".")
    return True


def replace(path: str, content: bytes, *, durable: bool = False) -> None:
    os.replace(_write_temporary(path, content, durable=durable), path)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def _write_temporary(path: str, content: bytes, *, durable: bool) -> str:
    temporary = f"{path}.{os.urandom(8).hex()}"
    with open(temporary, "xb", opener=open_private) as file:
        try:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        except OSError:
            os.unlink(temporary)
            raise
    return temporary
