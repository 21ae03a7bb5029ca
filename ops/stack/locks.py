"""File locks that show which processes serve a home on this machine.

Those of the private Redis and the embedded stack lie beside Redis's data, where nothing cleans them
away. A home that several hosts mount has an external Redis, and so none of these.
"""

import fcntl
import hashlib
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from events.store.home import RUNTIME, Home, runtime_folder


def data_folder(home: Home) -> Path:
    """Where the home's private Redis keeps its files."""
    return home.root / "redis"


@dataclass(frozen=True)
class ProcessLock:
    """A lock file that names its holder. The kernel releases the lock when that process dies."""

    path: Path

    def take(self, *, wait: bool = False) -> int | None:
        """Return a descriptor that holds the lock while any process has it open; None if taken."""
        descriptor = _open(self.path)
        for _ in range(3):  # `holder` takes the lock for an instant.
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                self.write_holder(os.getpid())
                return descriptor
            time.sleep(0.005)
        os.close(descriptor)
        return None

    def write_holder(self, pid: int, note: str = "") -> None:
        """A full disk may refuse this. The lock holds anyway, and `stop_holder` still works."""
        with suppress(OSError), self.path.open("r+") as file:
            file.write(f"{pid} {note}".ljust(64))

    def holder(self) -> tuple[int, str] | None:
        """The pid and the note of the process that holds the lock."""
        try:
            with self.path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    pid, _, note = file.read().partition(" ")
                    return int(pid) if pid.isdecimal() else 0, note.strip()
        except FileNotFoundError:
            pass
        return None

    def stop_holder(self) -> bool:
        """Stop the holder and wait until it is gone. False if this machine has none."""
        holder = self.holder()
        pids = _having_open(self.path, likely=holder[0]) if holder else []
        if not pids:
            return False
        for sent, timeout in ((signal.SIGTERM, 10.0), (signal.SIGKILL, 2.0)):
            deadline = time.monotonic() + timeout
            for pid in pids if self.holder() == holder else ():
                with suppress(ProcessLookupError):
                    os.kill(pid, sent)
            while self.holder() == holder and time.monotonic() < deadline:
                time.sleep(0.01)
        return True


class ProcessLocks:
    def __init__(self, home: Home) -> None:
        name = hashlib.sha256(f"{home.identify().id}{home.root}".encode(errors="replace"))
        self.folder = RUNTIME / name.hexdigest()[:16]
        self.socket = self.folder / "redis.sock"
        self.up = ProcessLock(self.folder / "up")  # `perennial up`, of which each host may run one.
        self._beside_data = data_folder(home)
        self._startup_lock = self._beside_data / "startup.lock"
        self._wanted_mark, self._wanted_at = 0, time.monotonic()
        with suppress(OSError):  # On a full disk, whoever needs the folder makes room first.
            self.make_folder()

    def make_folder(self) -> None:
        """Make the folder of the socket and of `up`. It is in /tmp, so it may vanish any time."""
        runtime_folder()
        self.folder.mkdir(mode=0o700, exist_ok=True)

    @property
    def redis(self) -> ProcessLock:
        """The server itself."""
        return self._lock("redis")

    @property
    def store(self) -> ProcessLock:
        """The embedded Redis's supervisor."""
        return self._lock("store")

    @property
    def services(self) -> ProcessLock:
        """The other services' supervisor."""
        return self._lock("crew")

    @property
    def foreground(self) -> ProcessLock:
        """`perennial redis`."""
        return self._lock("foreground")

    @property
    def run_by_person(self) -> bool:
        """Whether the person runs the stack, with `perennial up` or from the Procfile."""
        return bool(self.up.holder() or self.foreground.holder())

    @contextmanager
    def startup_lock(self, *, entering: bool) -> Iterator[None]:
        """Held while a stack is started or shut down, so that no client gets one that is exiting.

        A client passes `entering`, which restarts the time that the stack waits before it exits.
        """
        with os.fdopen(_open(self._startup_lock)) as startup_lock:
            fcntl.flock(startup_lock, fcntl.LOCK_EX)
            if entering:
                with suppress(OSError):
                    os.utime(self._startup_lock)
            yield

    def seconds_since_wanted(self) -> float:
        """The time since a call of this method first noticed the latest client. Call it often.

        The file's time only tells one client from the next, because the wall clock can jump.
        """
        with suppress(FileNotFoundError):
            if (mark := self._startup_lock.stat().st_mtime_ns) != self._wanted_mark:
                self._wanted_mark, self._wanted_at = mark, time.monotonic()
        return time.monotonic() - self._wanted_at

    def _lock(self, name: str) -> ProcessLock:
        """Release 0.1 kept every lock in /tmp, and its stack may be up during an upgrade."""
        earlier = ProcessLock(self.folder / name)
        return earlier if earlier.holder() else ProcessLock(self._beside_data / f"{name}.lock")


def _open(path: Path) -> int:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def _having_open(path: Path, likely: int) -> list[int]:
    """The processes that have a lock file open. The pid in it may be stale, or another host's."""
    import psutil  # Most commands stop nothing, and are spared the import.

    real = str(path.resolve())

    def has_open(pid: int) -> bool:
        try:
            return any(file.path == real for file in psutil.Process(pid).open_files())
        except (psutil.Error, OSError):
            return False

    if likely and has_open(likely):
        return [likely]
    return [pid for pid in psutil.pids() if pid != os.getpid() and has_open(pid)]
