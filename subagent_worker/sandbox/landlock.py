"""Translates access rules into Landlock grants, which can only allow, and cover whole subtrees."""

import os
from collections.abc import Iterator
from pathlib import Path

from subagent_worker.sandbox.policy import ROOT, Access, Rules

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
# Root owns the disks in /dev, and could read any file through them.
_DEVICE_RULES = {Path("/dev"): Access.HIDDEN} | {
    Path("/dev", name): Access.WRITE for name in _DEVICES
}


def grants(rules: Rules) -> tuple[list[str], list[str]]:
    """Return the paths to allow for reading, and those to allow for writing."""
    rules = {**_DEVICE_RULES, **rules}
    return _cover(rules, {Access.READ, Access.WRITE}), _cover(rules, {Access.WRITE})


def _cover(rules: Rules, wanted: set[Access]) -> list[str]:
    """Return paths whose subtrees cover everything with the wanted access, and nothing else."""
    allowed = {str(path): access in wanted for path, access in rules.items()}
    above = {str(parent) for path in rules for parent in path.parents}
    above_denied = {
        str(parent) for path in rules if rules[path] not in wanted for parent in path.parents
    }

    def descend(path: str, inherited: bool) -> Iterator[str]:
        is_allowed = allowed.get(path, inherited)
        if is_allowed and path not in above_denied:
            yield path
        elif path in above:
            children = _entries(path) if is_allowed else set()
            children |= {known for known in (*allowed, *above) if _is_child(known, path)}
            for child in children:
                yield from descend(child, is_allowed)

    return list(descend(str(ROOT), False))


def _is_child(path: str, folder: str) -> bool:
    return path != folder and (path.rpartition("/")[0] or "/") == folder


def _entries(folder: str) -> set[str]:
    try:
        with os.scandir(folder) as entries:
            return {entry.path for entry in entries if not entry.is_symlink()}
    except OSError:  # Nothing is granted in a folder that cannot be listed.
        return set()
