"""Where a command was typed, and which runs and paths that place means."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from events.errors import InputError, ReportableError
from subagent_worker.workspace.git.process import Git

DEMO_PREFIX = "perennial-demo-"  # Of the temporary folder that holds the demo's project.


class Location:
    """A `root` is the top folder of a run's project, as the run recorded it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        places = [self.directory, *self.directory.parents]
        self._top = next((each for each in places if os.path.lexists(each / ".git")), None)
        # A repository inside another is a project of its own.
        self._roots = places[: places.index(self._top) + 1] if self._top else places

    @property
    def is_in_repository(self) -> bool:
        return self._top is not None

    def is_in(self, root: str) -> bool:
        return Path(root) in self._roots

    def distance(self, root: str) -> int | None:
        """0 for this very project, and None for an unrelated one.

        In between are the other worktrees of a repository, or the folders above a plain one.
        """
        if self.is_in(root):
            return 0 if self._top else self._roots.index(Path(root))
        return 1 if Path(root) in self._worktrees else None

    def may_change(self, root: str) -> bool:
        """Whether a command that was typed here may write there without being told to."""
        return self.is_in(root) or Path(root).parent.name.startswith(DEMO_PREFIX)

    def paths_in(self, root: str, paths: Iterable[str]) -> list[str]:
        """Paths from the top of the project. Outside of it, they are taken to start there."""
        start = self.directory if self.directory.is_relative_to(root) else Path(root)
        return [_from_top(Path(root), start, path) for path in paths]

    @cached_property
    def _worktrees(self) -> set[Path]:
        with suppress(ReportableError):  # Git may be missing, or refuse the repository.
            if self._top:
                fields = Git.for_person(self._top).fields("worktree", "list", "--porcelain", "-z")
                pairs = (each.partition(" ") for each in fields)
                return {Path(value).resolve() for key, _, value in pairs if key == "worktree"}
        return set()


def _from_top(root: Path, start: Path, path: str) -> str:
    if not path:
        raise InputError("A path is empty. Name a file or a folder, or give no path for all.")
    plain = Path(os.path.normpath(start / path))
    for each in (plain, plain.parent.resolve() / plain.name, plain.resolve()):
        if each.is_relative_to(root):
            return each.relative_to(root).as_posix()
    raise InputError(f"{path} is outside {root}, on which the run works. Name a path in there.")
