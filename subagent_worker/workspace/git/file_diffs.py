"""The difference between two commits, file by file, for a person to review."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from subagent_worker.workspace.git.process import terminated
from subagent_worker.workspace.git.store import Store

Status = Literal["added", "deleted", "renamed", "modified"]

_STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}
_DIFF = ("diff-tree", "-r", "--find-renames")


class FileDiff(Struct, frozen=True):
    path: str
    old_path: str  # The same, unless it was renamed.
    status: Status
    old_mode: str | None
    new_mode: str | None
    added: int | None  # Lines. None if git takes the file for binary.
    removed: int | None


def file_diffs(store: Store, old: str, new: str) -> list[FileDiff]:
    fields = iter(store.git.fields(*_DIFF, "-z", "--raw", "--numstat", old, new))
    described, counted = [], []
    for field in fields:  # Git describes every file, and then counts the lines of each.
        if field.startswith(":"):
            described.append((field, *_paths(field, fields)))
            continue
        *counts, path = field.split("\t", 2)
        counted.append([int(each) if each.isdigit() else None for each in counts])
        if not path:  # A rename, whose two paths follow.
            next(fields), next(fields)
    return [_file_diff(*file, *counts) for file, counts in zip(described, counted, strict=True)]


def changed_by(store: Store, commits: Sequence[str]) -> dict[str, list[str]]:
    """For each path, those of these commits that changed it, also under an earlier name."""
    changers, commit = defaultdict[str, list[str]](list), ""
    feed = terminated(commits, "\n")
    fields = iter(store.git.fields(*_DIFF, "-z", "--raw", "--stdin", feed=feed))
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_path, path = _paths(field, fields)
        changers[path] = [*changers[old_path], commit]
    return changers


@contextmanager
def hunk_lines(store: Store, old: str, new: str, file: FileDiff) -> Iterator[Iterator[bytes]]:
    """Yield the lines of one file's hunks. They are streamed, since there may be millions."""
    paths = {file.old_path, file.path}
    # A folder may have taken the file's name.
    folders = (f"{p}/" for p in paths if not any(each.startswith(f"{p}/") for each in paths))
    wanted = [*(f":(literal){p}" for p in paths), *(f":(exclude,literal){f}" for f in folders)]
    with store.git.streaming(*_DIFF, "--patch", old, new, "--", *wanted) as (_, patch):
        yield _without_headers(iter(patch))


def _without_headers(lines: Iterator[bytes]) -> Iterator[bytes]:
    in_hunks = False
    for line in lines:
        in_hunks = line.startswith(b"@@") or (in_hunks and not line.startswith(b"diff "))
        if in_hunks:
            yield line


def _paths(description: str, fields: Iterator[str]) -> tuple[str, str]:
    first = next(fields)
    return first, next(fields) if description.split()[-1].startswith("R") else first


def _file_diff(
    description: str, old_path: str, path: str, added: int | None, removed: int | None
) -> FileDiff:
    *modes, _, _, letters = description.removeprefix(":").split()
    old_mode, new_mode = (mode if int(mode) else None for mode in modes)
    status = _STATUSES.get(letters[0], "modified")
    return FileDiff(path, old_path, status, old_mode, new_mode, added, removed)
