"""What a role may read and write. Commands and the file tools obey the same walls."""

import os
from collections.abc import Mapping
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct, structs

ROOT = Path("/")


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    PRIVATE = auto()  # Writable, but the writes land in a folder of the sandbox's own.
    WRITE = auto()


Rules = Mapping[Path, Access]


def access_at(path: Path, rules: Rules) -> Access:
    """The most specific rule wins, and what no rule covers is read-only."""
    return next((rules[place] for place in (path, *path.parents) if place in rules), Access.READ)


class Mount(Struct, frozen=True):
    """Shows the folder `source` at `path`, in place of what is there."""

    path: Path
    source: Path
    layers: tuple[Path, ...] = ()  # Seen beneath `source`, copy-on-write; the topmost first.
    writable: bool = True

    @property
    def work(self) -> Path:
        """An overlay needs an empty folder beside the one that receives its writes."""
        return self.source.with_name(f"{self.source.name}.work")


class AccessPolicy(Struct, frozen=True):
    """Absolute paths of files or folders, which need not exist."""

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

    def rules(self) -> Rules:
        """Of two rules for one path, the stricter holds, but a mount replaces what was there."""
        return (
            dict.fromkeys(self.writable, Access.WRITE)
            | dict.fromkeys(self.readable, Access.READ)
            | dict.fromkeys(self.hidden, Access.HIDDEN)
            | {each.path: Access.PRIVATE if each.writable else Access.READ for each in self.mounts}
        )

    def resolved(self) -> "AccessPolicy":
        """The same walls in real paths. A symlink that a command could have made opens nothing."""
        writable = [real_path(path) for path in self.writable]

        def is_untrusted(path: Path) -> bool:
            links = (place for place in (path, *path.parents) if place.is_symlink())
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
    """Unlike `Path.resolve`, this leaves a loop of symlinks for `open` to report."""
    return Path(os.path.realpath(path))


def rules_in_force(policy: AccessPolicy) -> Rules:
    """The rules that change anything, outermost first.

    A path that does not exist yet keeps its rule only if it is to be hidden in a read-only place.
    """
    wanted, mounted = policy.rules(), {each.path for each in policy.mounts}
    rules = {ROOT: access_at(ROOT, wanted)}
    for path in sorted(wanted):
        change = (access_at(path, rules), wanted[path])
        matters = os.path.lexists(path) or change == (Access.READ, Access.HIDDEN)
        if path in mounted or (matters and change[0] is not change[1]):
            rules[path] = wanted[path]
    return rules
