"""Finds the files in a directory that belong in a commit, and stages them.

`git add -A` would read a nested repository's `.git` and then drop its files. So this module walks
the directory itself, and only asks git what is ignored.
"""

import os
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path

from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git.limits import require_within_limits
from subagent_worker.workspace.git.process import Git, terminated


@dataclass
class Survey:
    """A directory's paths by category. A folder that is left out is listed without its contents."""

    files: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # Left out by git's ignore rules.
    withheld: list[str] = field(default_factory=list)  # Left out by `file_kinds`, or unreadable.
    empty: list[str] = field(default_factory=list)  # Empty folders, which git cannot store.


def survey(git: Git, tracked: Set[str], skipped: Set[str]) -> Survey:
    """Classify the paths in git's work tree. Tracked files always count; `skipped` never do."""
    root, found = git.cwd, Survey()
    tracked_folders = folders_of(tracked)

    def untracked_in(folder: str) -> Iterator[tuple[str, bool]]:
        for path, entry in listing(root, folder):
            is_dir = entry.is_dir(follow_symlinks=False)
            if not (is_dir or entry.is_symlink() or entry.is_file()):
                continue  # A socket or a pipe.
            if is_dir and path in tracked_folders:
                yield from untracked_in(path)
            elif not is_dir and path in tracked:
                found.files.append(path)
            elif entry.name != ".git" and path not in skipped:
                yield path, is_dir

    # Call git once for each level of untracked folders, and never descend into an ignored one.
    level = dict(untracked_in(""))
    while level:
        matches = _check_ignore(git, level)
        below: dict[str, bool] = {}
        for path, is_dir in level.items():
            if matches.get(path):
                found.ignored.append(path)
            elif _is_withheld(root / path, unignored=path in matches):
                found.withheld.append(path)
            elif is_dir and not listing(root, path):
                found.empty.append(path)
            elif is_dir:
                below.update(untracked_in(path))
            else:
                found.files.append(path)
        level = below
    return found


def stage(git: Git, files: list[str]) -> None:
    """Make git's index hold exactly these files. Unchanged ones are not read again."""
    require_within_limits(git.cwd, files)
    if gone := set(git.fields("ls-files", "-z")).difference(files):
        git.run("update-index", "-z", "--force-remove", "--stdin", feed=terminated(gone))
    git.run("update-index", "-z", "--add", "--remove", "--stdin", feed=terminated(sorted(files)))


def listing(root: Path, folder: str) -> list[tuple[str, os.DirEntry[str]]]:
    """Return the entries of a folder, each with its path relative to `root`."""
    prefix = f"{folder}/" if folder else ""
    with os.scandir(root / folder) as entries:
        return [(prefix + entry.name, entry) for entry in entries]


def is_folder(path: Path) -> bool:
    """Whether this is a real directory, not a symlink to one."""
    return path.is_dir() and not path.is_symlink()


def make_folder(root: Path, folder: str) -> bool:
    """Create a folder in `root`. Return False if a file, a symlink or `..` is in the way."""
    for name in filter(None, folder.split("/")):
        root /= name
        if name == ".." or (os.path.lexists(root) and not is_folder(root)):
            return False
        root.mkdir(exist_ok=True)
    return True


def folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def _check_ignore(git: Git, paths: Iterable[str]) -> dict[str, bool]:
    """Map each path that matches a rule to True if it is ignored, or False for a `!` rule."""
    asked = terminated(f"./{path}" for path in paths)  # A leading ":" would be pathspec magic.
    fields = git.fields("check-ignore", "--no-index", "-vz", "--stdin", feed=asked, ok=(0, 1))
    return {
        path.removeprefix("./"): not rule.startswith("!")
        for rule, path in zip(fields[2::4], fields[3::4], strict=True)
    }


def _is_withheld(path: Path, *, unignored: bool) -> bool:
    if file_kinds.is_secret(path) or not (path.is_symlink() or os.access(path, os.R_OK)):
        return True
    kinds = (file_kinds.is_cache, file_kinds.is_dependency, file_kinds.is_build_product)
    return not unignored and any(is_kind(path) for is_kind in kinds)
