"""Makes the person's ignored files available in a checkout, through an overlay or as copies."""

import os
import stat
import subprocess
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path

from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git.process import GitError
from subagent_worker.workspace.git.survey import folders_of, is_folder, listing, make_folder

SMALL_BYTES = 4 << 20
HUGE_BYTES = 1 << 30

_BUILD_CACHES = (".cache", ".vite", ".vite-temp", ".tmp")  # What tools keep in node_modules.
_ENTRIES_SEARCHED = 5000
_PLAIN = {"PATH": os.defpath, "LC_ALL": "C"}
_COPY = ("cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


def visible_paths(root: Path, ignored: Iterable[str], withheld: Set[str]) -> list[str]:
    """Return the `ignored` paths, split up where needed to omit `withheld`, secrets and caches."""
    ignored = [path for path in ignored if os.path.lexists(root / path)]
    unwanted = {*withheld, *(inner for path in ignored for inner in _unwanted_inside(root, path))}
    above = folders_of(unwanted)

    def split(path: str) -> Iterator[str]:
        if path in above and is_folder(root / path):
            for inner, _ in listing(root, path):
                yield from split(inner)
        elif unwanted.isdisjoint({path, *folders_of([path])}):
            yield path

    return [whole for path in ignored for whole in split(path)]


def write_mask(mask: Path, root: Path, shown: Collection[str], checkout: Path) -> None:
    """Write the overlay layer that hides everything in `root` except the `shown` paths."""
    folders, visible = folders_of(shown), set(shown)
    for folder in ("", *sorted(folders)):
        (mask / folder).mkdir()
        others = {entry.name for path, entry in listing(root, folder) if path not in visible}
        for name in others | {".env", ".git"}:
            if f"{folder}/{name}".lstrip("/") not in folders:
                os.mknod(mask / folder / name, stat.S_IFCHR, 0)  # An overlayfs whiteout.
        # If a command once removed this folder, it is marked opaque and would hide lower layers.
        with suppress(OSError):
            os.removexattr(checkout / folder, "user.overlay.opaque", follow_symlinks=False)


def copy(source: Path, paths: Iterable[str], checkout: Path) -> list[str]:
    """Copy the paths that the checkout lacks, with reflinks if possible, and return them."""
    by_folder = defaultdict(list)
    for path in paths:
        folder = path.rpartition("/")[0]
        if make_folder(checkout, folder) and not os.path.lexists(checkout / path):
            by_folder[folder].append(path)
    for folder, inner in by_folder.items():
        for first in range(0, len(inner), 500):
            originals = [source / path for path in inner[first : first + 500]]
            done = subprocess.run(
                [*_COPY, *originals, checkout / folder], capture_output=True, env=_PLAIN
            )
            if b"No space left" in done.stderr:  # Other errors just leave a file missing.
                raise GitError("No space left on the disk for ignored files.", disk_full=True)
    return [path for inner in by_folder.values() for path in inner]


def is_small_file(path: Path) -> bool:
    return not is_folder(path) and path.lstat().st_size <= SMALL_BYTES


def is_huge_data(path: Path) -> bool:
    """Whether this is too large to copy for each agent. Dependencies are copied at any size."""
    if file_kinds.is_dependency(path) or any(map(file_kinds.is_dependency, path.parents[:1])):
        return False
    size = path.lstat().st_size
    for inner in path.rglob("*") if is_folder(path) else ():
        if (size := size + inner.lstat().st_size) > HUGE_BYTES:
            break
    return size > HUGE_BYTES


def _unwanted_inside(root: Path, path: str) -> list[str]:
    place = root / path
    if not is_folder(place):
        return []
    if file_kinds.is_dependency(place):
        return [f"{path}/{name}" for name in _BUILD_CACHES if (place / name).exists()]
    inside = islice(place.rglob("*"), _ENTRIES_SEARCHED)
    return [str(inner.relative_to(root)) for inner in inside if file_kinds.is_secret(inner)]
