"""Walls as mounts and namespaces."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from .walls import ROOT, Access, Rules, access_at


def options(rules: Rules, *, network: bool, see_processes: bool) -> list[str]:
    # The user namespace keeps other processes' environments closed even when they are listed.
    words = ["--unshare-user", "--unshare-ipc", "--cap-drop", "ALL"]
    if not network:
        words.append("--unshare-net")
    words += [*_mount(ROOT, rules[ROOT]), "--dev", "/dev"]
    if see_processes:
        words += ["--ro-bind", "/proc", "/proc"]
    else:  # Root needs no capability to change the kernel's settings.
        words += ["--unshare-pid", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]

    mounts = {**dict.fromkeys(_movable_parents(rules), Access.WRITE), **rules}
    for path in sorted(mounts.keys() - {ROOT}):
        words += _mount(path, mounts[path])
    for path, access in rules.items():  # Last, since the holes in it needed mount points.
        if access is Access.HIDDEN and path.is_dir():
            words += ["--remount-ro", str(path)]
    return words


def _mount(path: Path, access: Access) -> list[str]:
    match access:
        case Access.WRITE:
            return ["--bind", str(path), str(path)]
        case Access.READ:
            return ["--ro-bind", str(path), str(path)]
        case Access.HIDDEN if path.is_dir():
            return ["--tmpfs", str(path)]
        case Access.HIDDEN:
            return ["--ro-bind", "/dev/null", str(path)]


def _movable_parents(rules: Rules) -> Iterator[Path]:
    """Renaming one would carry a protected path away from its rule. A mount point cannot move."""
    for path in rules:
        if access_at(path.parent, rules) is Access.WRITE:
            yield from takewhile(lambda parent: parent not in rules, path.parents)
