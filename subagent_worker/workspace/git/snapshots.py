"""Commits a checkout again and again, and runs git only if a file has been touched."""

import os
from collections.abc import Set

from subagent_worker.workspace.git.checkout import Checkout
from subagent_worker.workspace.git.process import file_errors_as_git_errors


class Snapshots:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._left_out: Set[str] = frozenset()
        self._last: tuple[str, str] = ("", "")  # A commit, and its tree.
        self._fingerprint: int | None = None  # Of the files, while they equal that commit.

    @file_errors_as_git_errors()
    def take(self, base: str, previous: str) -> str:
        """A child of `base` with the current files, or `previous` if that has the same."""
        if self._fingerprint and (previous, self._fingerprint) == (self._last[0], self._scan()[0]):
            return previous
        store, marker = self._checkout.repository.store, self._checkout.fence / "snapshot"
        self._fingerprint = None
        marker.write_bytes(b"-")  # Its time is by the file system's clock, which may be coarse.
        tree, found = self._checkout.stage(base)
        self._left_out = {*found.ignored, *found.withheld}
        before = self._last[1] if self._last[0] == previous else store.tree_of(previous)
        commit = previous if tree == before else store.commit(tree, base, "Checkpoint")
        self._last, (fingerprint, newest) = (commit, tree), self._scan()
        if newest < marker.stat().st_ctime_ns:  # Or git may have missed that change.
            self._fingerprint = fingerprint
        return commit

    def _scan(self) -> tuple[int, int]:
        """A hash of the files' names and change times, and the newest of those times."""
        top, seen, pending = str(self._checkout.path), [("", 0)], [""]
        while pending:
            with os.scandir(f"{top}/{(folder := pending.pop())}") as entries:
                for entry in entries:
                    if entry.name == ".git" or (path := folder + entry.name) in self._left_out:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{path}/")
                    else:
                        seen.append((path, entry.stat(follow_symlinks=False).st_ctime_ns))
        return hash(tuple(seen)), max(changed for _, changed in seen)
