"""The operations on a run's commits: merge, diff, publish, apply and export."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from subagent_worker.workspace.git import applying, bundles, conflicts, merging, publishing
from subagent_worker.workspace.git.conflicts import Conflict
from subagent_worker.workspace.git.conversion import Filters
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import file_errors_as_git_errors
from subagent_worker.workspace.git.store import FILE, Store, TreeDifference, TreeEntry


class FileChange(Struct, frozen=True):
    path: str
    status: Literal["added", "modified", "deleted"]


class Repository:
    """A run's bare repository, made by `capture` or `unbundle`. Paths are relative to its root."""

    def __init__(self, path: Path, origin: Origin) -> None:
        self.store = Store(path)
        self.path = self.store.path
        self.objects = self.path / "objects"  # Commands in a checkout must be able to read it.
        self.origin = origin

    @file_errors_as_git_errors()
    def merge(
        self,
        head: str,
        base: str,
        work: str,
        message: str,
        authors: Mapping[str, str] | None = None,
        synced: str | None = None,
    ) -> str | Conflict:
        """Commit `base..work` on top of `head`. Return `head` if that changes nothing.

        `authors` says whose work each of the run's commits is, for a conflict to name them.
        `synced` is the second parent, if this merge brings in the person's newer files.
        """
        if head == base:
            tree = self.store.tree_of(work)
        elif (merge := merging.merge(self.store, head, base, work)).is_clean:
            tree = merge.tree
        else:
            named = authors or {}
            return conflicts.commit_conflict(self.store, self.origin, merge, head, base, named)
        if not synced and tree == self.store.tree_of(head):
            return head
        # As the person, so that it has the same id on their branch unless their git converts it.
        return self.store.commit(tree, head, message, synced, self.origin.author)

    def unresolved(
        self, commit: str, paths: Iterable[str], conflict: str | None = None
    ) -> list[str]:
        """Return those of a conflict's paths that are still unresolved in `commit`."""
        return conflicts.unresolved(self.store, commit, paths, conflict)

    def unnoticed(self, commit: str, conflict: str) -> list[str]:
        """Return the deleted or renamed files of a conflict, if `commit` has touched none."""
        return conflicts.unnoticed(self.store, commit, conflict)

    @file_errors_as_git_errors()
    def rebased(self, commit: str, old_base: str, new_base: str) -> str:
        """The same work on another base, as a tree. If they conflict, the work as it is."""
        if old_base == new_base:
            return commit
        merge = merging.merge(self.store, commit, old_base, new_base)
        return merge.tree if merge.is_clean else commit

    def changes(self, old: str, new: str) -> list[FileChange]:
        return [_summary(difference) for difference in self.store.differences(old, new)]

    def files(self, commit: str) -> list[str]:
        return self.store.paths(commit)

    def search(self, commit: str, text: str, name: str) -> list[str]:
        """Return the files called `name`, in any folder, that contain `text`."""
        query = ("grep", "-lzF", "-e", text, commit, "--", f":(glob)**/{name}")
        return [each.partition(":")[2] for each in self.store.git.fields(*query, ok=(0, 1))]

    def read(self, commit: str, path: str) -> bytes:
        return self.store.git.run("cat-file", "blob", f"{commit}:{path}").stdout

    def diff(self, old: str, new: str, paths: Iterable[str] = (), stat: bool = False) -> bytes:
        form = "--stat=100" if stat else "--patch"
        git = self.store.git.using(GIT_LITERAL_PATHSPECS="1")
        return git.run("diff-tree", "-r", "--find-renames", form, old, new, "--", *paths).stdout

    @file_errors_as_git_errors()
    def with_originals(
        self,
        commit: str,
        base: str,
        paths: Iterable[str],
        instead: Mapping[str, bytes] | None = None,
    ) -> str:
        """Return a commit like `commit`, with these files or folders as they were in `base`.

        `instead` gives another content for some of the files.
        """
        prefixes = tuple(f"{path.rstrip('/')}/" for path in paths)
        originals = {
            path: original
            for path, original, _ in self.store.differences(base, commit)
            if f"{path}/".startswith(prefixes)
        }
        for path, content in (instead or {}).items():
            originals[path] = TreeEntry(FILE, self.store.add_blob(content))
        tree = self.store.edited(commit, originals)
        return self.store.advance(commit, tree, "Restore the original files")

    @file_errors_as_git_errors()
    def publish(self, commit: str, branch: str, filters: Filters | None = None) -> bool:
        """Point `branch` in the person's repository at the work, and return whether it now does.

        It does not if the person has no repository, has committed to the branch or has it checked
        out. Without `filters`, a changed path that needs a git filter raises `ReportableError`.
        """
        return publishing.publish(self.store, self.origin, commit, branch, filters)

    @file_errors_as_git_errors()
    def is_published(self, commit: str, branch: str) -> bool:
        """Whether `branch` in the person's repository still contains the work."""
        return publishing.is_published(self.store, self.origin, commit, branch)

    @file_errors_as_git_errors()
    def apply(self, commit: str, since: str | None = None) -> list[FileChange]:
        """Merge `since..commit` into the person's files, and return what that changed.

        On a conflict it raises `ReportableError`, naming the files, and changes nothing.
        """
        made = applying.apply(self.store, self.origin, since or self.origin.base, commit)
        return [_summary(difference) for difference in made]

    @file_errors_as_git_errors()
    def bundle(self, commits: Iterable[str], output: Path) -> None:
        """Write these commits, and their history since the run's start, to one file."""
        bundles.bundle(self.store, self.origin, commits, output)

    @staticmethod
    @file_errors_as_git_errors()
    def unbundle(bundle: Path, path: Path) -> None:
        """Create a repository at `path` from a file that `bundle` wrote, checking every object."""
        bundles.unbundle(bundle, path)


def _summary(difference: TreeDifference) -> FileChange:
    path, old, new = difference
    return FileChange(path, "added" if old is None else "deleted" if new is None else "modified")
