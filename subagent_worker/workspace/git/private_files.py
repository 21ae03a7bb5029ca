"""Finds the files that may leave the person's machine only as their git would store them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git.process import Git, terminated
from subagent_worker.workspace.git.survey import folders_of

_NO_SECRET = ("unspecified", "unset", "lfs")  # Any other git filter may be one that encrypts.


def private_files(root: Path, files: Iterable[str]) -> set[str]:
    """Those that have a secret's name or a git filter, in this repository or one inside it."""
    files = set(files)
    found = {path for path in files if file_kinds.is_secret(root / path)}
    for folder in ("", *folders_of(files)):
        if (root / folder / ".git").exists():
            found.update(_filtered(root, f"{folder}/".lstrip("/"), files))
    return found


def _filtered(root: Path, prefix: str, files: set[str]) -> Iterator[str]:
    inside = terminated(path.removeprefix(prefix) for path in files if path.startswith(prefix))
    query = ("check-attr", "-z", "--stdin", "filter")
    fields = Git.for_person(root / prefix).fields(*query, feed=inside)
    for path, name in zip(fields[::3], fields[2::3], strict=True):
        if name not in _NO_SECRET:
            yield prefix + path
