"""Finds, measures and ends the descendants of this process, and tells processes apart."""

import os
import sys
import time

from . import libc

SIGKILL = 9
_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE_SECONDS = 5.0  # A process that is stuck in the kernel must not hold up the outcome.
_LINUX = sys.platform == "linux"


def whereabouts() -> tuple[str, str, str]:
    """The machine, its boot and the PID namespace. The last two are known on Linux only."""
    machine = f"{os.uname().nodename}-{_read('/etc/machine-id')}"
    if not _LINUX:
        return machine, "", ""
    return machine, _read("/proc/sys/kernel/random/boot_id"), os.readlink("/proc/self/ns/pid")


def birth_of(pid: int) -> str:
    """When a live process began, which tells it from a later one with its number."""
    fields = _status(pid)
    return fields[19] if fields and fields[0] != "Z" else ""


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def adopt_orphans() -> None:
    """From now on, no descendant can leave the tree by losing its parent."""
    if _LINUX:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in _parents():
        children.setdefault(parent, []).append(pid)
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def memory_of(pids: list[int]) -> int:
    """Resident bytes; on Linux without mapped files, which the kernel can drop."""
    if not _LINUX:
        return sum(kib for pid, kib in _ps("rss") if pid in pids) * 1024
    usage = (_read(f"/proc/{pid}/statm").split() for pid in pids)
    pages = sum(int(fields[1]) - int(fields[2]) for fields in usage if fields)
    return pages * os.sysconf("SC_PAGE_SIZE")


def tasks_on_host() -> int:
    """All processes and threads, or 0 where that is unknown."""
    load = _read("/proc/loadavg")
    return int(load.split()[3].partition("/")[2]) if load else 0


def end_descendants(group: int | None = None) -> None:
    """Where orphans cannot be adopted, the command's process `group` finds most of them."""
    if group and not _LINUX:
        _kill([*descendants(), -group])
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _reap() and time.monotonic() < deadline:
        _kill(descendants())
        time.sleep(0.0005)


def _kill(pids: list[int]) -> None:
    for pid in pids:
        try:
            os.kill(pid, SIGKILL)
        except OSError:  # It has just ended.
            pass


def _reap() -> bool:
    """Collect the children that have ended, and say whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _parents() -> list[tuple[int, int]]:
    if not _LINUX:
        return _ps("ppid")
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [(pid, int(fields[1])) for pid in pids if (fields := _status(pid))]


def _ps(column: str) -> list[tuple[int, int]]:
    with os.popen(f"exec /bin/ps -ax -o pid= -o {column}=") as listing:
        return [(int(pid), int(value)) for pid, value in map(str.split, listing)]


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the name, which may hold anything."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(4096).decode(errors="replace").strip()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return ""
