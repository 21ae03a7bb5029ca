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
    WRITE = auto()


Rules = Mapping[Path, Access]


def access_at(path: Path, rules: Rules) -> Access:
    """The most specific rule wins, and what no rule covers is read-only."""
    return next((rules[place] for place in (path, *path.parents) if place in rules), Access.READ)


class Walls(Struct, frozen=True):
    """Absolute paths of files or folders, which need not exist."""

    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = False

    def may_read(self, path: Path) -> bool:
        return access_at(path, self.rules()) is not Access.HIDDEN

    def may_write(self, path: Path) -> bool:
        return access_at(path, self.rules()) is Access.WRITE

    def rules(self) -> Rules:
        """Of two rules for one path, the stricter holds."""
        return (
            dict.fromkeys(self.writable, Access.WRITE)
            | dict.fromkeys(self.readable, Access.READ)
            | dict.fromkeys(self.hidden, Access.HIDDEN)
        )

    def resolved(self) -> "Walls":
        """The same walls in real paths. A symlink that a command could have made opens nothing."""
        writable = [real_path(path) for path in self.writable]

        def is_planted(path: Path) -> bool:
            links = (place for place in (path, *path.parents) if place.is_symlink())
            return any(
                real_path(link.parent).is_relative_to(root) for link in links for root in writable
            )

        trusted = Walls(
            writable=tuple(real_path(path) for path in self.writable if not is_planted(path)),
            hidden=tuple(map(real_path, self.hidden)),
            network=self.network,
        )
        readable = (
            real_path(path)
            for path in self.readable
            if not is_planted(path) or trusted.may_read(real_path(path))
        )
        return structs.replace(trusted, readable=tuple(readable))


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of symlinks for `open` to report."""
    return Path(os.path.realpath(path))


def rules_in_force(walls: Walls) -> Rules:
    """The rules that a kernel can attach to something and that change anything, outermost first."""
    present = {path: rule for path, rule in walls.rules().items() if os.path.lexists(path)}
    rules = {ROOT: access_at(ROOT, present)}
    for path in sorted(present):
        if present[path] is not access_at(path, rules):
            rules[path] = present[path]
    return rules
