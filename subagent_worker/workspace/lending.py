"""Makes the person's ignored files usable in a checkout, at a cost that their size does not set.

What is small is copied. What is large becomes a real folder of symlinks to the originals, which
the sandbox keeps read-only: a command can add to it, or replace an entry, in its own checkout.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from subagent_worker.workspace import litter
from subagent_worker.workspace.relocation import EDITABLE_HOOKS, Relocation
from subagent_worker.workspace.survey import is_folder

MAX_COPIED_BYTES = 4 * 1024 * 1024
MAX_COPIED_FILES = 200

# Copies are dated 2000, so `make` rebuilds a generated one, and an edit to one shows.
_LONG_AGO = 946_684_800
_MAX_SCRIPT_BYTES = 256 * 1024


def lend(path: str, relocation: Relocation) -> None:
    source, target = relocation.root / path, relocation.checkout / path
    if os.path.lexists(target) or not os.path.lexists(source):
        return
    if not make_folder(relocation.checkout, path.rpartition("/")[0]):
        return
    draft = target.with_name(f".perennial-{secrets.token_hex(8)}.tmp")
    if litter.is_venv(source):
        _lend_venv(source, draft, relocation)
    elif source.name == "node_modules" and source.is_dir():
        _lend_node_modules(source, draft, relocation)
    elif is_folder(source) and not _is_small(source):
        _lend_entries(source, draft, relocation)
    else:
        _copy(source, draft, relocation)
    draft.rename(target)


def altered(path: str, checkout: Path) -> list[str]:
    """The files that a command wrote in a lent file or folder, dependencies aside."""
    target = checkout / path
    if target.is_symlink() or litter.is_dependency(target) or litter.is_cache(target):
        return []
    if target.is_dir():
        return [
            file for each in target.iterdir() for file in altered(f"{path}/{each.name}", checkout)
        ]
    return [path] if target.is_file() and target.stat().st_mtime != _LONG_AGO else []


def make_folder(root: Path, folder: str) -> bool:
    """Create a folder under `root`. A symlink in the way could lead out of it, so gives False."""
    for name in filter(None, folder.split("/")):
        root /= name
        if name == ".." or root.is_symlink() or root.is_file():
            return False
        root.mkdir(exist_ok=True)
    return True


def _lend_venv(source: Path, target: Path, relocation: Relocation) -> None:
    """A venv of the checkout's own, whose scripts and editable installs point at the checkout."""
    for inner, counterpart in _open_up(source, target, relocation):
        if inner.is_symlink():
            _link(inner, counterpart, relocation)
        elif inner.is_dir() and (inner.name.startswith(("bin", "lib", "python", "pypy"))):
            _lend_venv(inner, counterpart, relocation)
        elif inner.is_dir() and inner.name == "site-packages":
            _lend_site_packages(inner, counterpart, relocation)
        else:
            _rewrite(inner, counterpart, relocation)


def _lend_site_packages(source: Path, target: Path, relocation: Relocation) -> None:
    for inner, counterpart in _open_up(source, target, relocation):
        if any(map(inner.match, EDITABLE_HOOKS)):
            _rewrite(inner, counterpart, relocation)
        elif inner.suffix == ".dist-info" and is_folder(inner):
            # uv reinstalls a package whose record is a symlink, or names another directory.
            for record, its_counterpart in _open_up(inner, counterpart, relocation):
                is_location = record.name == "direct_url.json"
                (_rewrite if is_location else _link)(record, its_counterpart, relocation)
        else:
            _link(inner, counterpart, relocation)


def _lend_node_modules(source: Path, target: Path, relocation: Relocation) -> None:
    """Each package is a real folder, or npm would write it into the lock file as a link.

    A workspace's own packages are symlinks already, and come to point at the checkout's.
    """
    for inner, counterpart in _open_up(source, target, relocation):
        if inner.name in (".cache", ".vite", ".vite-temp", ".tmp"):
            continue
        if not is_folder(inner):
            _copy(inner, counterpart, relocation)
        elif inner.name == ".bin" or inner.name.startswith("@"):
            _lend_node_modules(inner, counterpart, relocation)
        else:
            _lend_entries(inner, counterpart, relocation)


def _lend_entries(source: Path, target: Path, relocation: Relocation) -> None:
    for inner, counterpart in _open_up(source, target, relocation):
        is_nested = inner.name == "node_modules" and is_folder(inner)
        (_lend_node_modules if is_nested else _link)(inner, counterpart, relocation)


def _open_up(source: Path, target: Path, relocation: Relocation) -> Iterator[tuple[Path, Path]]:
    """Create `target` as a real folder, and pair each entry of `source` with its place there."""
    target.mkdir()
    for inner in source.iterdir() if os.access(source, os.R_OK | os.X_OK) else ():
        withheld = litter.is_secret(inner) or inner.name in (".git", "__pycache__")
        if not withheld and inner not in relocation.excluded:
            yield inner, target / inner.name


def _link(source: Path, target: Path, relocation: Relocation) -> None:
    if not source.is_symlink():
        target.symlink_to(source)
        return
    destination = str(source.readlink())
    absolute = os.path.normpath(source.parent / destination)
    # A relative link within the root means the same in the checkout. One that leaves it does not.
    stays_valid = not Path(destination).is_absolute() and relocation.root in Path(absolute).parents
    target.symlink_to(destination if stays_valid else relocation.path(absolute))


def _copy(source: Path, target: Path, relocation: Relocation) -> None:
    if is_folder(source):
        for inner, counterpart in _open_up(source, target, relocation):
            _copy(inner, counterpart, relocation)
    elif _is_file_within(source, MAX_COPIED_BYTES):
        shutil.copy(source, target)
        os.utime(target, (_LONG_AGO, _LONG_AGO))
    else:
        _link(source, target, relocation)


def _rewrite(source: Path, target: Path, relocation: Relocation) -> None:
    if _is_file_within(source, _MAX_SCRIPT_BYTES) and b"\0" not in (content := source.read_bytes()):
        target.write_bytes(_runnable(relocation.text(content), relocation.checkout))
        shutil.copymode(source, target)
    else:
        _link(source, target, relocation)


def _runnable(script: bytes, checkout: Path) -> bytes:
    """A `#!` line cannot name a Python whose path has a space, so start it through the shell."""
    first, _, rest = script.partition(b"\n")
    if " " not in str(checkout) or not first.startswith(b"#!" + bytes(checkout)):
        return script
    return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first[2:], rest)


def _is_file_within(path: Path, size: int) -> bool:
    is_plain = path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)
    return is_plain and path.stat().st_size <= size


def _is_small(folder: Path) -> bool:
    size = 0
    for count, path in enumerate(folder.rglob("*")):
        size += path.lstat().st_size
        if count >= MAX_COPIED_FILES or size > MAX_COPIED_BYTES:
            return False
    return True
