"""Turns files as git stores them into files as a checkout has them. `conversion.py` is the reverse.

Agents and checks need the second form: with the person's filters and line endings applied, and
with the files of submodules.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from events.errors import InputError
from subagent_worker.workspace.git import person
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.private_files import private_files
from subagent_worker.workspace.git.process import Git, GitError
from subagent_worker.workspace.git.store import SUBMODULE, Store, TreeEntry, edit_index, list_tree
from subagent_worker.workspace.git.survey import stage


@dataclass(frozen=True)
class OnDisk:
    """Lays out commits as on disk. Private files that `may_upload` refuses stay as stored."""

    store: Store
    origin: Origin
    may_upload: Callable[[str], bool] | None = None

    def tree_of(self, commit: str) -> str:
        empty = self.store.git.text("mktree")
        return self.store.edited(empty, self._checked_out("", self.store.entries(commit)))

    def moved(self, files: str, old: str, new: str) -> str:
        """The tree of `files`, after a checkout that goes from `old` to `new`."""
        differences = self.store.differences(old, new)
        left = tuple(f"{path}/" for path, was, _ in differences if was and was.mode == SUBMODULE)
        gone = [path for path in self.store.paths(files) if path.startswith(left)] if left else []
        removals = dict.fromkeys([*gone, *(each.path for each in differences)])
        present = {path: entry for path, _, entry in differences if entry}
        return self.store.edited(files, {**removals, **self._checked_out("", present)})

    def _checked_out(self, prefix: str, stored: Mapping[str, TreeEntry]) -> dict[str, TreeEntry]:
        """`stored` has entries of the repository in the folder `prefix`, by their paths in it."""
        root = Path(self.origin.root, prefix)
        excluded = tuple(f"{path}/" for path in self.origin.excluded)
        wanted = {p: each for p, each in stored.items() if not f"{prefix}{p}/".startswith(excluded)}
        files = {path: entry for path, entry in wanted.items() if entry.mode != SUBMODULE}
        kept = {path: files[path] for path in self._kept_back(prefix, files)}
        if kept and prefix:  # The run has the history of the top repository alone.
            person.copy_history(self.store, root, (entry.oid for entry in kept.values()))
        entries = kept | self._filtered(root, {p: files[p] for p in files.keys() - kept.keys()})
        found = {prefix + path: entry for path, entry in entries.items()}
        for path in wanted.keys() - files.keys():
            if (root / path / ".git").exists():
                found |= self._checked_out(
                    f"{prefix}{path}/", _submodule(root / path, wanted[path])
                )
        return found

    def _kept_back(self, prefix: str, paths: Iterable[str]) -> list[str]:
        if self.may_upload is None:
            return []
        private = private_files(Path(self.origin.root, prefix), paths)
        return [
            each for each in private if not self.may_upload(self.origin.from_top(prefix + each))
        ]

    def _filtered(self, root: Path, files: Mapping[str, TreeEntry]) -> dict[str, TreeEntry]:
        if not files:
            return {}
        with tempfile.TemporaryDirectory(prefix="perennial-") as name:
            scratch = Path(name)
            git = person.with_objects_of(self.store, root).using(GIT_INDEX_FILE=scratch / "stored")
            edit_index(git, files, like=next(iter(files.values())).oid)
            git.run("checkout-index", "--all", "--force", f"--prefix={scratch}/files/")
            verbatim = self.store.git.over(scratch / "files", scratch / "index")
            stage(verbatim, list(files))
            written = self.store.entries(verbatim.text("write-tree"))
        return {path: TreeEntry(files[path].mode, entry.oid) for path, entry in written.items()}


@contextmanager
def temporary_checkout(git: Git, commit: str) -> Iterator[Path]:
    """A folder with a commit's files, for reading settings and instructions from."""
    with tempfile.TemporaryDirectory(prefix="perennial-") as name:
        top = Path(name).resolve() / "files"
        top.mkdir()
        git = git.using(GIT_WORK_TREE=top, GIT_INDEX_FILE=Path(name, "index"))
        git.run("read-tree", commit)
        git.run("checkout-index", "--all")
        (top / ".git").mkdir()  # It marks the top for those who search upwards.
        yield top


def _submodule(folder: Path, link: TreeEntry) -> dict[str, TreeEntry]:
    try:
        return list_tree(Git.for_person(folder), link.oid)
    except GitError:
        raise InputError(
            f"The submodule {folder} lacks the commit {link.oid[:12]}. Run `git fetch` in it."
        ) from None
