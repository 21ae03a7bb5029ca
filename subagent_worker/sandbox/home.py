"""The `$HOME` of commands: links to the person's files, with the package caches led elsewhere.

Unlike a mount, this works in every sandbox, and for a cache folder that the person lacks.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from .walls import Walls

_CACHES = (
    ".bun/install/cache",
    ".cache",
    ".cargo/git",
    ".cargo/registry",
    ".gradle",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm",
    ".nuget/packages",
    ".yarn/berry",
    "Library/Caches",
    "go/pkg",
)


def furnish_home(real_home: Path, cache: Path, walls: Walls) -> Path:
    """Make or refresh the home. It lies beside `cache`, where no command can tamper with it."""
    # Where the person allows writes, they mean the real folder. Other walls get another home.
    diverted = [name for name in _CACHES if not walls.may_write(real_home / name)]
    layout = zlib.crc32(repr((real_home, diverted)).encode())
    home = cache.with_name(f"{cache.name}.home") / f"{layout:08x}"
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    links: dict[str, dict[str, Path]] = {"": {}}
    for name in diverted:
        store = cache / name.replace("/", "-")  # Flat, so that no planted symlink is followed.
        with suppress(FileExistsError):
            store.mkdir()
        folder, _, leaf = name.rpartition("/")
        links.setdefault(folder, {})[leaf] = store
        while folder:
            folder = folder.rpartition("/")[0]
            links.setdefault(folder, {})

    for folder in links:
        (home / folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder, stores in links.items():
        for name in (_names(real_home / folder) | stores.keys()) - _names(home / folder):
            with suppress(FileExistsError):  # Another command is starting too.
                (home / folder / name).symlink_to(stores.get(name, real_home / folder / name))
    return home


def _names(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return set()
