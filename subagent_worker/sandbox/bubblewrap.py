"""Translates an access policy into bubblewrap's mount and namespace options."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from subprocess import DEVNULL, PIPE

from subagent_worker.sandbox.policy import (
    ROOT,
    Access,
    AccessPolicy,
    Mount,
    Rules,
    access_at,
    rules_in_force,
    upwards,
)


def options(policy: AccessPolicy, *, own_network: bool, own_processes: bool) -> list[str]:
    # The user namespace makes other processes' environments unreadable, even if they are listed.
    args = ["--unshare-user", "--unshare-ipc", "--cap-drop", "ALL", "--chdir", "/"]
    if own_network:
        args.append("--unshare-net")
    rules = {
        path: access
        for path, access in rules_in_force(policy).items()
        if not _is_redirected(path, policy.mounts)
    }
    args += [*_bind(ROOT, rules[ROOT]), "--dev", "/dev"]
    if own_processes:  # Root could write /proc/sys even without capabilities.
        args += ["--unshare-pid", "--as-pid-1", "--proc", "/proc"]
        args += ["--ro-bind", "/proc/sys", "/proc/sys"]
    else:
        args += ["--ro-bind", "/proc", "/proc"]

    places = {**dict.fromkeys(_movable_parents(rules), Access.WRITE), **rules}
    mounts = {each.path: each for each in policy.mounts}
    for path in sorted(places.keys() - {ROOT}, key=lambda each: each.parts):
        if path in mounts:
            args += _mount(mounts[path])
        elif os.path.lexists(path):
            args += _bind(path, places[path])
        elif places[path] is Access.HIDDEN and os.path.lexists(backing := policy.backing(path)):
            args += _cover(path, backing.is_dir())
    for path, access in rules.items():  # Last: mount points inside it had to be created first.
        if access is Access.HIDDEN and path.is_dir() and not _may_stay_writable(path, rules):
            args += ["--remount-ro", str(path)]
    return args


@cache
def can_overlay(program: str, lower: Path, storage: Path) -> bool:
    """Test an overlay of `lower`. It fails if mounts lie below it, or if `storage` is on NFS."""
    with tempfile.TemporaryDirectory(
        ".tmp", "probe-", storage, ignore_cleanup_errors=True
    ) as folder:
        mount = Mount(lower, Path(folder, "upper"), (lower,))
        make_folders(mount)
        args = ["--unshare-user", *_bind(ROOT, Access.READ), *_mount(mount), "echo"]
        process = subprocess.Popen([program, *args], stdout=PIPE, stderr=DEVNULL)
        assert process.stdout
        works = bool(process.stdout.readline())
    # Reap it in the background: unmounting the overlay waits for the whole disk to be synced.
    threading.Thread(target=process.communicate, daemon=True).start()
    return works


def make_folders(mount: Mount) -> None:
    if not mount.source.exists():
        mount.source.mkdir(parents=True, exist_ok=True)
    if mount.layers:
        mount.work.mkdir(exist_ok=True)


def _mount(mount: Mount) -> list[str]:
    if not mount.layers:
        return ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.path)]
    sources = [word for layer in reversed(mount.layers) for word in ("--overlay-src", str(layer))]
    return [*sources, "--overlay", str(mount.source), str(mount.work), str(mount.path)]


def _bind(path: Path, access: Access) -> list[str]:
    if access is Access.HIDDEN:
        return _cover(path, path.is_dir())
    return ["--bind" if access is Access.WRITE else "--ro-bind", str(path), str(path)]


def _cover(path: Path, is_folder: bool) -> list[str]:
    return ["--tmpfs", str(path)] if is_folder else ["--ro-bind", "/dev/null", str(path)]


def _may_stay_writable(hidden: Path, rules: Rules) -> bool:
    """In a private $HOME, a hidden folder stays writable so that browsers can store profiles."""
    has_inner_rules = any(hidden in upwards(path)[1:] for path in rules)
    return access_at(hidden.parent, rules) is Access.PRIVATE and not has_inner_rules


def _movable_parents(rules: Rules) -> Iterator[Path]:
    """Yield writable parents of protected paths. Mounting them stops a rename evading the rule."""
    for path in rules:
        if access_at(path.parent, rules) is Access.WRITE:
            yield from takewhile(lambda parent: parent not in rules, path.parents)


def _is_redirected(path: Path, mounts: tuple[Mount, ...]) -> bool:
    """Whether a command has put a symlink on this path, which bubblewrap would follow."""
    return any(
        (mount.source / place.relative_to(mount.path)).is_symlink()
        for mount in mounts
        if mount.path in upwards(path)
        for place in upwards(path)[: upwards(path).index(mount.path)]
    )
