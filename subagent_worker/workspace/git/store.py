"""Reads and writes the blobs, trees and commits of a run's bare repository."""

import io
import os
import re
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached

from events.store.durable import sync
from subagent_worker.workspace.git.process import EMAIL, NAME, Git, Identity, terminated

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"
WORK_BRANCH = "perennial-work"  # The current branch in an agent's checkout.

# Files go in and come out byte for byte, whatever a `.gitattributes` asks for.
_ATTRIBUTES = "* -text -filter -ident !working-tree-encoding\n"
_CONFIG = """\
[core]
    repositoryFormatVersion = {version}
    bare = {bare}
    fileMode = true
    autocrlf = false
    fsmonitor = false
    hooksPath = .git/hooks
[gc]
    auto = 0
    pruneExpire = never
[user]
    name = {name}
    email = {email}
[commit]
    gpgSign = false
[tag]
    gpgSign = false
"""
_SHA256 = "[extensions]\n    objectFormat = sha256\n"
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}(\^\{tree\})?")
_REMEMBERED_BYTES, _ENTRY_BYTES = 16 * 2**20, 500


class TreeEntry(NamedTuple):
    mode: str
    oid: str


Edits = Mapping[str, TreeEntry | None]  # The new entry for each path; None removes the path.


class TreeDifference(NamedTuple):
    path: str
    old: TreeEntry | None
    new: TreeEntry | None


def init_git(git_dir: Path, files: Mapping[str, bytes], *, bare: bool, like: str) -> None:
    """Write a git directory for ids like `like`. `git init` could leave a lock after a crash."""
    sha256 = len(like) == 64
    config = _CONFIG.format(version=int(sha256), bare=str(bare).lower(), name=NAME, email=EMAIL)
    for folder in ("objects/info", "objects/pack", "refs/heads", "info"):
        (git_dir / folder).mkdir(parents=True, exist_ok=True)
    standard = {
        "HEAD": b"ref: refs/heads/%s\n" % WORK_BRANCH.encode(),
        "config": (config + _SHA256 if sha256 else config).encode(),
        "info/attributes": _ATTRIBUTES.encode(),
    }
    for name, content in {**standard, **files}.items():
        if not content:  # Even an empty `shallow` file makes a repository shallow.
            continue
        with (git_dir / name).open("wb") as file:
            file.write(content)
            if bare:  # A checkout's own git directory is disposable.
                file.flush()
                sync(file.fileno())


def read_optional(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def parse_differences(fields: list[str]) -> list[TreeDifference]:
    """Parse the raw `-z` output of `git diff-tree`, `diff-index` or `diff-files`."""
    differences = []
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_oid, new_oid, status = details.removeprefix(":").split()
        old = None if status == "A" else TreeEntry(old_mode, old_oid)
        new = None if status == "D" else TreeEntry(new_mode, new_oid)
        differences.append(TreeDifference(path, old, new))
    return differences


def edit_index(git: Git, edits: Edits, *, like: str) -> None:
    """Apply edits to the index. `like` is any object id, and gives the length of an id."""
    absent = TreeEntry("0", "0" * len(like))
    lines = [f"{' '.join(entry or absent)}\t{path}" for path, entry in edits.items()]
    git.run("update-index", "-z", "--index-info", feed=terminated(lines))


def list_tree(git: Git, treeish: str) -> dict[str, TreeEntry]:
    entries = {}
    for line in git.fields("ls-tree", "-r", "-z", treeish):
        details, _, path = line.partition("\t")
        mode, _, oid = details.split()
        entries[path] = TreeEntry(mode, oid)
    return entries


def is_ancestor(git: Git, older: str, newer: str) -> bool:
    # Git exits with 128 if the repository does not know one of the commits.
    return git.run("merge-base", "--is-ancestor", older, newer, ok=(0, 1, 128)).returncode == 0


@cached(
    LRUCache(_REMEMBERED_BYTES, lambda output: len(output) + _ENTRY_BYTES), lock=threading.Lock()
)
def _remembered(store: Path, *arguments: str) -> bytes:
    return Git.for_run(store).run(*arguments).stdout


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.git = Git.for_run(self.path)

    def tree_of(self, commit: str) -> str:
        return self._ask("rev-parse --verify --end-of-options", f"{commit}^{{tree}}").strip()

    def parents(self, commit: str) -> list[str]:
        return self.git.text("rev-parse", f"{commit}^@").split()

    def paths(self, treeish: str) -> list[str]:
        return self._ask("ls-tree -r -z --name-only", treeish).split("\0")[:-1]

    def entries(self, treeish: str) -> dict[str, TreeEntry]:
        return list_tree(self.git, treeish)

    def differences(self, old: str, new: str) -> list[TreeDifference]:
        return parse_differences(self._ask("diff-tree -r -z", old, new).split("\0")[:-1])

    def blobs(self, oids: Iterable[str]) -> dict[str, bytes]:
        output = self.git.run("cat-file", "--batch", feed=terminated(set(oids), "\n")).stdout
        blobs = {}
        with io.BytesIO(output) as stream:
            while header := stream.readline():
                oid, _, size = header.decode().split()
                blobs[oid] = stream.read(int(size))
                stream.readline()
        return blobs

    def add_blob(self, content: bytes) -> str:
        return self.git.text("hash-object", "-w", "--stdin", feed=content)

    def edited(self, treeish: str, edits: Edits) -> str:
        """Return the tree of `treeish` with these edits applied."""
        tree = self.tree_of(treeish)
        if not edits:
            return tree
        with tempfile.TemporaryDirectory(prefix="perennial-") as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git.run("read-tree", tree)
            edit_index(git, edits, like=tree)
            return git.text("write-tree", "--missing-ok")

    def with_paths_of(self, source: str, treeish: str, paths: Collection[str]) -> str:
        """Return the tree of `treeish`, with these files as they are in `source`."""
        entries = self.entries(source) if paths else {}
        return self.edited(treeish, {path: entries.get(path) for path in paths})

    def send(self, receiver: Git, revisions: Iterable[str]) -> None:
        """Copy objects into another repository."""
        wanted = terminated(revisions, "\n")
        with tempfile.TemporaryFile() as pack:
            self.git.run("pack-objects", "--revs", "--stdout", "--quiet", feed=wanted, into=pack)
            pack.seek(0)
            receiver.run("unpack-objects", "-q", feed=pack)

    def commit(
        self,
        tree: str,
        parent: str | None,
        message: str,
        merged: str | None = None,
        by: Identity | None = None,
    ) -> str:
        parents = [word for each in (parent, merged) if each for word in ("-p", each)]
        text = (message.replace("\0", "").strip() or "Change files") + "\n"
        feed = text.encode(errors="replace")
        return self.git.acting_as(by).text("commit-tree", tree, *parents, feed=feed)

    def advance(self, parent: str | None, tree: str, message: str) -> str:
        """Commit `tree` as a child of `parent`, or return `parent` if it already has that tree."""
        if parent and self.tree_of(parent) == tree:
            return parent
        return self.commit(tree, parent, message)

    def _ask(self, command: str, *objects: str) -> str:
        """Run a git query. The answer is cached if all objects are named by their ids."""
        arguments = (*command.split(), *objects)
        if all(map(_OBJECT_ID.fullmatch, objects)):
            return os.fsdecode(_remembered(self.path, *arguments))
        return os.fsdecode(self.git.run(*arguments).stdout)
