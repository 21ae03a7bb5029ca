"""Defines which paths an agent may read and write. Commands and file tools share one policy."""

import os
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, structs

ROOT = Path("/")


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    PRIVATE = auto()  # Writable, but the writes go to a folder that is private to the sandbox.
    WRITE = auto()


Rules = Mapping[Path, Access]


# Every sandbox asks for much the same paths, which are slow to make and to compare unless reused.
_path_named: Callable[[str], Path] = lru_cache(4096)(Path)


@lru_cache(4096)
def upwards(path: Path) -> tuple[Path, ...]:
    """A path and its parents."""
    return tuple(_path_named(str(each)) for each in (path, *path.parents))


def access_at(path: Path, rules: Rules) -> Access:
    """Return the access of the most specific rule for `path`. The default is read-only."""
    return next((rules[place] for place in upwards(path) if place in rules), Access.READ)


class Mount(Struct, frozen=True):
    """Mounts the folder `source` at `path`, covering whatever is there."""

    path: Path
    source: Path
    layers: tuple[Path, ...] = ()  # Read-only overlay layers below `source`, topmost first.
    writable: bool = True

    @property
    def work(self) -> Path:
        """The empty work directory that overlayfs needs beside `source`."""
        return self.source.with_name(f"{self.source.name}.work")


class AccessPolicy(Struct, frozen=True):
    """What a sandbox allows. Paths are absolute, name files or folders, and need not exist."""

    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = False
    mounts: tuple[Mount, ...] = ()

    def __add__(self, other: "AccessPolicy") -> "AccessPolicy":
        return AccessPolicy(
            self.writable + other.writable,
            self.readable + other.readable,
            self.hidden + other.hidden,
            self.network or other.network,
            self.mounts + other.mounts,
        )

    def may_read(self, path: Path) -> bool:
        return access_at(path, self.rules()) is not Access.HIDDEN

    def may_write(self, path: Path) -> bool:
        return access_at(path, self.rules()) in (Access.WRITE, Access.PRIVATE)

    def backing(self, path: Path) -> Path:
        """Where a path is on the host. One in a project from another machine is only in a mount."""
        inside = (
            m.source / path.relative_to(m.path) for m in self.mounts if m.path in upwards(path)[1:]
        )
        return path if os.path.lexists(path) else next(filter(os.path.lexists, inside), path)

    def rules(self) -> Rules:
        """Map each path to its access. The strictest rule for a path wins, unless it is a mount."""
        return (
            dict.fromkeys(self.writable, Access.WRITE)
            | dict.fromkeys(self.readable, Access.READ)
            | dict.fromkeys(self.hidden, Access.HIDDEN)
            | {each.path: Access.PRIVATE if each.writable else Access.READ for each in self.mounts}
        )

    def resolved(self) -> "AccessPolicy":
        """Resolve symlinks in the paths. A link that a command could have made grants no access."""
        writable = [real_path(path) for path in self.writable]

        def is_untrusted(path: Path) -> bool:
            links = (place for place in upwards(path) if place.is_symlink())
            return any(
                real_path(link.parent).is_relative_to(root) for link in links for root in writable
            )

        trusted = AccessPolicy(
            writable=tuple(real_path(p) for p in self.writable if not is_untrusted(p)),
            hidden=tuple(map(real_path, self.hidden)),
            network=self.network,
            mounts=self.mounts,
        )
        readable = (
            real_path(path)
            for path in self.readable
            if not is_untrusted(path) or trusted.may_read(real_path(path))
        )
        return structs.replace(trusted, readable=tuple(readable))


def real_path(path: Path) -> Path:
    """Resolve symlinks. Unlike `Path.resolve`, this leaves a loop for `open` to report."""
    return _path_named(os.path.realpath(path))


def rules_in_force(policy: AccessPolicy) -> Rules:
    """Return the rules that differ from what their path would inherit, outermost first.

    A path that does not exist yet keeps its rule only if it is to be hidden in a read-only folder.
    """
    wanted, mounted = policy.rules(), {each.path for each in policy.mounts}
    rules = {ROOT: access_at(ROOT, wanted)}
    for path in sorted(wanted, key=lambda each: each.parts):
        change = (access_at(path, rules), wanted[path])
        exists = os.path.lexists(policy.backing(path))
        matters = exists or change == (Access.READ, Access.HIDDEN)
        if path in mounted or (matters and change[0] is not change[1]):
            rules[path] = wanted[path]
    return rules
