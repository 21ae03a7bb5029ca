"""Describes the directory that a run started from."""

import posixpath

from msgspec import Struct, field


class Origin(Struct, frozen=True):
    """The person's directory at the start of a run. Paths other than `root` are relative to it."""

    root: str
    subdirectory: str  # Where the run was started; "" at the top.
    is_repository: bool
    base: str  # A commit of the person's files as they were on disk, byte for byte.
    head: str | None  # The person's HEAD, if there was one.
    # Ignored paths that every checkout gets, such as dependencies.
    shared: tuple[str, ...] = field(name="lent", default=())
    excluded: tuple[str, ...] = ()  # Paths that are never read, such as perennial's own home.
    # What `git commit -a` would have recorded, if that differs from `base`. The branch starts here.
    branch_point: str | None = None
    outputs: tuple[str, ...] = ()  # The person's build output, which clean checkouts do not get.
    empty_folders: tuple[str, ...] = ()
    uncommitted: tuple[str, ...] = ()  # Tracked files that differed from `head`.
    untracked: tuple[str, ...] = ()  # In `base`, but on the branch only if the run changes them.
    unwatched: tuple[str, ...] = ()  # Files marked skip-worktree or assume-unchanged.
    kept_back: tuple[str, ...] = ()  # Private files, which the run has at most as git stores them.
    # Whether publishing applies git filters. False for release 0.1, to keep published commit ids.
    converts: bool = False
    ref: str | None = None  # The branch that the run came from, by its full name.
    author: tuple[str, str] | None = None  # The person's name and address in git.
    from_commit: bool = False  # It started from `head` alone, not from the files at hand.
    installed_for: str | None = None  # Then: the commit that the person's dependencies fit.

    def from_top(self, path: str) -> str:
        """A path of the repository, as seen from the directory in which the run was started."""
        return posixpath.relpath(f"/{path}", f"/{self.subdirectory}") if self.subdirectory else path

    def to_top(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.subdirectory, path))
