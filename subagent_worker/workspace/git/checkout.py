"""An agent's own working copy of the run's files.

A command can tamper with anything in a checkout, above all its `.git`. So git only runs on it with
the run's repository and an index kept elsewhere, and nothing is written through its symlinks.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path

from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git import conflicts
from subagent_worker.workspace.git.process import GitError, file_errors_as_git_errors, terminated
from subagent_worker.workspace.git.repository import Repository
from subagent_worker.workspace.git.store import (
    WORK_BRANCH,
    edit_index,
    init_git,
    parse_differences,
    read_optional,
)
from subagent_worker.workspace.git.survey import (
    Survey,
    folders_of,
    is_folder,
    listing,
    make_folder,
    stage,
    survey,
)


class Checkout:
    """The working copy at `path`. `fence` is its owner's private folder, which holds the index.

    A worker that takes over renames that folder, so the old owner's `reset` and `snapshot` fail.
    """

    def __init__(self, repository: Repository, path: Path, fence: Path) -> None:
        self.repository = repository
        self.path = path.parent.resolve() / path.name
        self.fence = fence.absolute()
        self._origin = repository.origin
        self._store = repository.store
        self._index = self.fence / "index"
        self._git = self._store.git.over(self.path, self._index)
        self._root = Path(self._origin.root)
        self._in_place = self.path.resolve() == self._root
        self._tracked = "", set[str]()  # The paths of the last base.

    @file_errors_as_git_errors()
    def reset(self, commit: str, *, clean: bool = True, keep: Set[str] = frozenset()) -> None:
        """Make the checkout hold exactly `commit` and the paths in `keep`, reusing its files.

        With `clean=False`, ignored files stay too.
        """
        if self._root.is_relative_to(self.path):
            raise GitError(f"{self.path} holds the person's own files, and is never reset.")
        self._check_fence()
        if self.path.is_symlink():
            self.path.unlink()
        self.path.mkdir(parents=True, exist_ok=True)
        files = set(self._store.paths(commit))
        if clean:
            _remove_all_except(self.path, files, keep)
        else:
            for path in set(self._survey(files).files) - files:
                (self.path / path).unlink()
        self._restore(commit)
        self._renew_git_directory(commit, self._index, {})
        make_folder(self.path, self._origin.subdirectory)
        self._note_left_out([])

    @file_errors_as_git_errors()
    def show_conflict(self, conflict: str, commit: str) -> None:
        """Make git see the merge of `conflict` as in progress. The checkout holds `commit`."""
        self._check_fence()
        if not (merge := conflicts.in_progress(self._store, conflict, commit)):
            return
        index = self.fence / "unmerged-index"
        index.with_suffix(".lock").unlink(missing_ok=True)
        shutil.copy2(self._index, index)  # With its cached file times, `git status` stays fast.
        git = self._git.using(GIT_INDEX_FILE=index)
        git.run("read-tree", "--reset", commit)
        edit_index(git, dict.fromkeys([*merge.unmerged, *merge.copies]), like=commit)
        staged = (
            f"{entry.mode} {entry.oid} {stage}\t{path}"
            for path, stages in merge.unmerged.items()
            for stage, entry in stages.items()
        )
        git.run("update-index", "-z", "--index-info", feed=terminated(staged))
        work = f"{merge.work}\n".encode()
        state = {
            "MERGE_HEAD": work,
            "MERGE_MSG": b"Merge your work into the run's\n",
            f"refs/heads/{conflicts.OWN_BRANCH}": work,
        }
        self._renew_git_directory(merge.head, index, state)

    @file_errors_as_git_errors()
    def snapshot(self, base: str, message: str) -> str:
        """Commit the current files as a child of `base`. Return `base` if nothing changed."""
        tree, found = self.stage(base)
        commit = self._store.advance(base, tree, message)
        self._note_left_out(self._reportable_omissions(found))
        return commit

    def stage(self, base: str) -> tuple[str, Survey]:
        """Return the tree of the current files. Those of `base` count even if they are ignored."""
        self._check_fence()
        if self.path.is_symlink() and not self._in_place:
            raise GitError(f"The checkout {self.path} was replaced by a symlink.")
        if self._tracked[0] != base:
            self._tracked = base, set(self._store.paths(base))
        found = self._survey(self._tracked[1])
        stage(self._git, found.files)
        return self._git.text("write-tree"), found

    @file_errors_as_git_errors()
    def holds(self, base: str, commit: str) -> bool:
        """Whether the files are those of `commit`. Each is read, whatever its size and time say."""
        self._index.unlink(missing_ok=True)
        return self.stage(base)[0] == self._store.tree_of(commit)

    def left_out(self) -> list[str]:
        """List what the last snapshot left out, except caches. A folder's name ends with a slash.

        `!name` in `.gitignore` includes a path, unless it is in `Origin.shared` or a `.env` file.
        """
        return os.fsdecode(read_optional(self.fence / "left-out")).split("\0")[:-1]

    def untracked(self, commit: str) -> list[str]:
        """List the paths that a snapshot would leave out, including dependencies."""
        found = survey(self._git, set(self._store.paths(commit)), set(self._origin.excluded))
        return found.ignored + found.withheld

    def mark_untouched(self) -> None:
        """Record the current time, from which `touched` reports changes."""
        (self.fence / "untouched").write_bytes(b"-")

    def touched(self, top: Path) -> Iterator[Path]:
        """Yield paths in `top` changed since `mark_untouched`. Commands cannot fake the ctime."""
        with suppress(FileNotFoundError, NotADirectoryError):
            since, pending = (self.fence / "untouched").stat().st_ctime_ns, [str(top)]
            while pending:
                status = os.lstat(path := pending.pop())
                if status.st_ctime_ns > since:
                    yield Path(path)
                if stat.S_ISDIR(status.st_mode) and os.access(path, os.R_OK | os.X_OK):
                    pending += (f"{path}/{name}" for name in os.listdir(path))  # noqa: PTH208

    def _check_fence(self) -> None:
        if not self.fence.is_dir():
            raise GitError(f"The checkout {self.path} has passed to another worker.")
        (self.fence / "index.lock").unlink(missing_ok=True)

    def _restore(self, commit: str) -> None:
        """Do what `read-tree --reset -u` does, but faster when few files differ."""
        in_index = self._git.fields("diff-index", "--cached", "-z", commit)
        on_disk = self._git.fields("diff-files", "-z")
        # If both lists name a path, the later entry wins, which is the commit's version.
        stale = {path: wanted for path, wanted, _ in parse_differences(on_disk + in_index)}
        edit_index(self._git, stale, like=commit)
        missing = terminated(path for path, wanted in stale.items() if wanted)
        self._git.run("checkout-index", "--force", "--index", "-z", "--stdin", feed=missing)

    def _survey(self, tracked: Set[str]) -> Survey:
        return survey(self._git, tracked, skipped={*self._origin.shared, *self._origin.excluded})

    def _reportable_omissions(self, found: Survey) -> list[str]:
        paths = []
        for path in found.ignored + found.withheld:
            place = self.path / path
            if not (file_kinds.is_cache(place) or file_kinds.is_dependency(place)):
                paths.append(f"{path}/" if place.is_dir() else path)
        configs = (p for p in self._origin.shared if not file_kinds.is_dependency(self._root / p))
        paths += [
            str(file.relative_to(self.path))
            for path in configs
            for file in self.touched(self.path / path)
            if file.is_file() and not file_kinds.is_cache(file)
        ]
        return sorted(paths)

    def _note_left_out(self, paths: list[str]) -> None:
        (self.fence / "left-out").write_bytes(terminated(paths))

    def _renew_git_directory(self, commit: str, index: Path, more: Mapping[str, bytes]) -> None:
        """Write a fresh `.git` for commands, with the run's objects as an alternate."""
        git_dir, bare = self.path / ".git", self._store.path
        patterns = [
            *file_kinds.CACHES.split(),
            *file_kinds.DEPENDENCIES.split(),
            *("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in self._origin.shared),
        ]
        files = {
            "objects/info/alternates": bytes(self.repository.objects) + b"\n",
            f"refs/heads/{WORK_BRANCH}": f"{commit}\n".encode(),
            "info/exclude": terminated(patterns, "\n") + read_optional(bare / "info/exclude"),
            "shallow": read_optional(bare / "shallow"),
            "packed-refs": read_optional(bare / "packed-refs"),
        }
        remove(git_dir)
        init_git(git_dir, {**files, **more}, bare=False, like=commit)
        shutil.copy2(index, git_dir / "index")  # Git compares against the index's mtime.


def _remove_all_except(root: Path, files: Set[str], keep: Set[str] = frozenset()) -> None:
    """Delete all but `files` and `keep`. `git clean` would spare a `.git` among tracked files."""
    folders = folders_of(files | keep)
    pending = [""]
    while pending:
        folder = pending.pop()
        if not os.access(directory := root / folder, os.R_OK | os.W_OK | os.X_OK):
            directory.chmod(directory.stat().st_mode | stat.S_IRWXU)
        for path, entry in listing(root, folder):
            is_dir = entry.is_dir(follow_symlinks=False)
            if is_dir and path in folders:
                pending.append(path)
            elif path not in keep and (is_dir or path not in files):
                remove(root / path)


def remove(path: Path) -> None:
    """Delete a file, a symlink or a folder tree, if it exists."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Some tools, Go for one, leave read-only folders.
        _remove_all_except(path, frozenset())
        path.rmdir()
