"""The project's own history, and what its checks say of any tree outside perennial."""

import hashlib
from dataclasses import dataclass

from benchmarks.replay.cache import emptied
from benchmarks.replay.history import History, is_test
from benchmarks.replay.shell import ReplayError


@dataclass(frozen=True)
class Piece:
    number: int
    parent: str
    commit: str
    message: str
    paths: frozenset[str]


class Upstream(History):
    def __init__(self, shell, folder, answers):
        """`answers` is a folder that remembers which checks pass on which trees."""
        super().__init__(shell, folder / "upstream.git")
        self._scratch, self._answers = folder / "scratch", answers
        self._start = History(shell, folder / "start.git")

    def load(self, repository, commits):
        """A piece for each commit on the line of first parents that changes a file."""
        listed = ("rev-list", "--first-parent", "--reverse", "--parents", commits, "--")
        lines = [line.split() for line in self.shell.git(repository, *listed).splitlines()]
        if not lines or len(lines[0]) < 2:
            raise ReplayError(f"{commits} is not a range such as v1.0..v2.0, with commits in it")
        self.copy_from(repository, lines[-1][0])
        self._start.copy_from(repository, lines[0][0])
        pieces = []
        for commit, parent, *_ in lines:
            if paths := frozenset(self.changed(parent, commit)):
                message = self._git("log", "-1", "--format=%B", commit)
                pieces.append(Piece(len(pieces) + 1, parent, commit, message, paths))
        return pieces

    def check_out_start(self, folder):
        self._start.check_out_parent(folder)

    def diff(self, old, new):
        command = ("git", "diff-tree", "-r", "--patch", "--binary", old, new)
        return self.shell.output(self.folder, *command)

    def python_files(self, tree, *, tests):
        paths = self._entries(tree)
        return [path for path in paths if path.endswith(".py") and is_test(path) == tests]

    def read(self, tree, path):
        text = self.shell.output(self.folder, "git", "cat-file", "blob", f"{tree}:{path}")
        return text.decode(errors="surrogateescape")

    def with_files(self, tree, texts):
        modes = {path: mode for path, (mode, _) in self._entries(tree).items()}
        store = ("hash-object", "-w", "--stdin")
        blobs = {path: self._git(*store, feed=text) for path, text in texts.items()}
        return self._edited(tree, {p: (modes.get(p, "100644"), blobs[p]) for p in blobs})

    def without(self, tree, name):
        paths = (path for path in self._entries(tree) if path.rpartition("/")[2] == name)
        return self._edited(tree, dict.fromkeys(paths))

    def passes(self, tree, check):
        key = hashlib.sha256(f"{self.tree(tree)} {check}".encode()).hexdigest()
        if not (answer := self._answers / key).exists():
            self._git("read-tree", tree)
            self._git("--work-tree", emptied(self._scratch), "checkout-index", "--all")
            answer.write_text("pass" if self.shell.passes(self._scratch, check) else "fail")
        return answer.read_text() == "pass"
