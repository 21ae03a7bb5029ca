"""Identifies processes, and finds, measures and kills process trees."""

import os
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from . import libc

_PR_SET_CHILD_SUBREAPER = 36
_KILL_TIMEOUT_SECONDS = 5.0  # A process stuck in the kernel must not delay the outcome.
_DYING_SECONDS = 0.02
_LINUX = sys.platform == "linux"


@cache
def host_identity() -> tuple[str, str, str]:
    """Return ids of the machine, its boot and the PID namespace. The last two need Linux."""
    machine = f"{os.uname().nodename}-{_read('/etc/machine-id')}"
    if not _LINUX:
        return machine, "", ""
    return machine, _read("/proc/sys/kernel/random/boot_id"), os.readlink("/proc/self/ns/pid")


def start_time(pid: int) -> str:
    """Return a live process's start time, which tells it from a later one with the same pid."""
    fields = _status(pid)
    return fields[19] if fields and fields[0] != "Z" else ""


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def adopt_orphans() -> None:
    """Become a subreaper, so that a descendant whose parent exits stays in this process tree."""
    if _LINUX:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)


def close_standard_streams() -> None:
    """Point standard input, output and error at /dev/null."""
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    os.close(null)


class ProcessTable:
    """A snapshot of which process is the child of which."""

    def __init__(self) -> None:
        self._children: dict[int, list[int]] = {}
        for pid, parent in _parents():
            self._children.setdefault(parent, []).append(pid)

    def children(self, parents: Iterable[int]) -> list[int]:
        return [child for parent in parents for child in self._children.get(parent, ())]

    def descendants(self, *tops: int) -> list[int]:
        found = self.children(tops)
        for pid in found:
            found.extend(self._children.get(pid, ()))
        return found


def memory_of(pids: list[int]) -> int:
    """Return their resident bytes. On Linux this omits mapped files, which the kernel can drop."""
    if not _LINUX:
        return sum(kib for pid, kib in _ps("rss") if pid in pids) * 1024
    usage = (_read(f"/proc/{pid}/statm").split() for pid in pids)
    pages = sum(int(fields[1]) - int(fields[2]) for fields in usage if fields)
    return pages * os.sysconf("SC_PAGE_SIZE")


def tasks_on_host() -> int:
    """Count all processes and threads on the host, or return 0 if that is unknown."""
    load = _read("/proc/loadavg")
    return int(load.split()[3].partition("/")[2]) if load else 0


def end_descendants() -> None:
    deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
    while _reap() and time.monotonic() < deadline:
        kill(ProcessTable().descendants(os.getpid()))
        # To look again takes longer than the kernel needs to end them.
        patience = time.monotonic() + _DYING_SECONDS
        while _reap() and time.monotonic() < patience:
            time.sleep(0.001)


def end_tree(top: int) -> None:
    """Kill a process tree. The top goes last, because it adopts the orphans of the others."""
    kill([top], signal.SIGSTOP)
    deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
    while (descendants := ProcessTable().descendants(top)) and time.monotonic() < deadline:
        kill(descendants)
    kill([-top, top])  # Without subreapers, the process group catches most orphans.


def kill(pids: Iterable[int], number: int = signal.SIGKILL) -> None:
    for pid in pids:
        with suppress(OSError):  # The process has just ended.
            os.kill(pid, number)


def _reap() -> bool:
    """Reap the children that have exited, and return whether any child is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _parents() -> list[tuple[int, int]]:
    """Return the pid and parent pid of each process that is not a zombie."""
    if not _LINUX:
        return _ps("ppid")
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [(pid, int(fields[1])) for pid in pids if _is_live(fields := _status(pid))]


def _is_live(status: list[str]) -> bool:
    """A process whose main thread has exited looks like a zombie, so check its thread count."""
    return bool(status) and (status[0] != "Z" or status[17] != "1")


def _ps(column: str) -> list[tuple[int, int]]:
    with os.popen(f"exec /bin/ps -ax -o pid= -o {column}= -o stat=") as listing:
        rows = map(str.split, listing)
        return [(int(pid), int(value)) for pid, value, state in rows if state[0] != "Z"]


def _status(pid: int) -> list[str]:
    """Return the fields of /proc/PID/stat after the name, which may contain any character."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _read(path: str) -> str:
    try:
        descriptor = os.open(path, os.O_RDONLY)  # Half the cost of `open`, for every process.
        try:
            return os.read(descriptor, 4096).decode(errors="replace").strip()
        finally:
            os.close(descriptor)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return ""
