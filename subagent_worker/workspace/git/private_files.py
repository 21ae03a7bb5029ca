"""Finds the files that may leave the person's machine only as their git would store them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git.process import Git, terminated
from subagent_worker.workspace.git.survey import folders_of

_NO_SECRET = ("unspecified", "unset", "lfs")  # Any other git filter may be one that encrypts.


def private_files(root: Path, files: Iterable[str]) -> set[str]:
    """The files with a secret's name, and those that git filters, ignores or overlooks."""
    left = set(files)
    found = {path for path in left if file_kinds.is_secret(root / path)}
    for folder in sorted({"", *folders_of(left)}, key=len, reverse=True):
        if (root / folder / ".git").exists():
            prefix = f"{folder}/".lstrip("/")
            own = {path for path in left if path.startswith(prefix)}
            inside = {path.removeprefix(prefix) for path in own}
            kept = inside.intersection(_kept_by(Git.for_person(root / folder), inside))
            found, left = found | {prefix + path for path in kept}, left - own
    return found


def _kept_by(git: Git, files: set[str]) -> Iterator[str]:
    """The files that it filters, ignores or was told to overlook."""
    fields = git.fields("check-attr", "-z", "--stdin", "filter", feed=terminated(files))
    filters = zip(fields[::3], fields[2::3], strict=True)
    yield from (path for path, name in filters if name not in _NO_SECRET)
    tracked = {line[2:]: line[0] for line in git.fields("ls-files", "-v", "-z")}
    yield from (path for path, tag in tracked.items() if tag == "S" or tag.islower())
    # A leading ":" would be pathspec magic.
    untracked = terminated(f"./{path}" for path in files - tracked.keys())
    ignored = git.fields("check-ignore", "--no-index", "-z", "--stdin", feed=untracked, ok=(0, 1))
    yield from (path.removeprefix("./") for path in ignored)
