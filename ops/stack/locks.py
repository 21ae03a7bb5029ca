"""File locks that show which processes serve a home on this machine. They are on local disk."""

import fcntl
import hashlib
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from events.store.home import Home, runtime_folder


@dataclass(frozen=True)
class ProcessLock:
    """A lock file that names its holder. The kernel releases the lock when that process dies."""

    path: Path

    def take(self, *, wait: bool = False) -> int | None:
        """Return a descriptor that holds the lock while any process has it open; None if taken."""
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        for _ in range(3):  # `holder` takes the lock for an instant.
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                self.write_holder(os.getpid())
                return descriptor
            time.sleep(0.005)
        os.close(descriptor)
        return None

    def write_holder(self, pid: int, note: str = "") -> None:
        with self.path.open("r+") as file:
            file.write(f"{pid} {note}".ljust(64))

    def holder(self) -> tuple[int, str] | None:
        """The pid and the note of the process that holds the lock."""
        try:
            with self.path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    pid, _, note = file.read().partition(" ")
                    return int(pid or 0), note.strip()
        except FileNotFoundError:
            pass
        return None

    def stop_holder(self) -> bool:
        """Stop the holder and wait until it is gone. False if there was none."""
        holder = self.holder()
        if holder is None or not holder[0]:
            return False
        for sent, timeout in ((signal.SIGTERM, 10.0), (signal.SIGKILL, 2.0)):
            deadline = time.monotonic() + timeout
            if self.holder() == holder:
                with suppress(ProcessLookupError):
                    os.kill(holder[0], sent)
            while self.holder() == holder and time.monotonic() < deadline:
                time.sleep(0.01)
        return True


class ProcessLocks:
    def __init__(self, home: Home) -> None:
        name = hashlib.sha256(f"{home.identify().id}{home.root}".encode(errors="replace"))
        self.folder = runtime_folder() / name.hexdigest()[:16]
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.socket = self.folder / "redis.sock"
        self.redis = ProcessLock(self.folder / "redis")  # The server itself.
        self.store = ProcessLock(self.folder / "store")  # The embedded Redis's supervisor.
        self.services = ProcessLock(self.folder / "crew")  # The other services' supervisor.
        self.up = ProcessLock(self.folder / "up")  # `perennial up`.
        self.foreground = ProcessLock(self.folder / "foreground")  # `perennial redis`.
        self._startup_lock = self.folder / "door"

    @property
    def run_by_person(self) -> bool:
        """Whether the person runs the stack, with `perennial up` or from the Procfile."""
        return bool(self.up.holder() or self.foreground.holder())

    @contextmanager
    def startup_lock(self, *, entering: bool) -> Iterator[None]:
        """Held while a stack is started or shut down, so that no client gets one that is exiting.

        A client passes `entering`, which restarts the time that the stack waits before it exits.
        """
        with self._startup_lock.open("a") as startup_lock:
            fcntl.flock(startup_lock, fcntl.LOCK_EX)
            if entering:
                self._startup_lock.touch()
            yield

    def seconds_since_wanted(self) -> float:
        return time.time() - self._startup_lock.stat().st_mtime
