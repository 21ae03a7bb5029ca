"""A private copy of a project's history, from which checkouts, patches and variants are made."""

import re

from benchmarks.replay.cache import emptied

CHANGE, PARENT = "refs/heads/change", "refs/heads/change^"

# Not the judge's own rule, so that a mistake in that rule shows here.
_TEST = re.compile(
    r"(^|/)(tests?|testing|testdata|__tests__|__snapshots__)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|[^/]*[._](test|spec)\.\w+)$"
    r"|(^|/)(conftest\.py|pytest\.ini|tox\.(ini|toml)|(jest|vitest)\.config\.\w+|\.mocharc[^/]*)$"
)
_SOURCE = re.compile(r"\.(py|c|cc|cpp|h|[cm]?[jt]sx?|java|kt|go|rs|rb|php|cs|swift|sh)$")
_INVALID = b") this is no program (\n"
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--stdin")


def is_test(path):
    """A test, its data, or a file that only configures a test runner."""
    return _TEST.search(path) is not None


class History:
    """A bare repository. The person's own repository is only ever read."""

    def __init__(self, shell, folder):
        self.shell, self.folder = shell, folder

    def copy_from(self, repository, commit):
        self.shell.git(emptied(self.folder), "init", "--quiet", "--bare")
        refs = [f"{commit}:{CHANGE}", *self._tags(repository, f"{commit}^")]
        self._git(*_FETCH, repository, feed="\n".join(refs))

    def check_out_parent(self, folder):
        """A new repository that was cloned before the change was made, and knows nothing of it."""
        git = self.shell.git
        git(emptied(folder), "init", "--quiet", "--initial-branch", "main")
        parent = self._git("rev-parse", PARENT)
        refs = [f"{parent}:refs/remotes/origin/main", *self._tags(self.folder, PARENT)]
        git(folder, *_FETCH, self.folder, feed="\n".join(refs))
        git(folder, "remote", "add", "origin", folder.with_suffix(".absent"))
        git(folder, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
        git(folder, "checkout", "--quiet", "-B", "main", "--track", "origin/main")

    def take(self, repository, branch):
        """Copy a branch here, and give its tree."""
        self._git(*_FETCH, repository, feed=f"+refs/heads/{branch}:refs/heads/result")
        return self.tree("refs/heads/result")

    def tree(self, revision):
        return self._git("rev-parse", f"{revision}^{{tree}}")

    def message(self):
        return self._git("log", "-1", "--format=%B", CHANGE)

    def patch(self, tree):
        command = ("git", "diff-tree", "-r", "--patch", "--binary", PARENT, tree)
        return self.shell.output(self.folder, *command)

    def changed(self, old, new, statuses="ADMT"):
        options = ("-r", "-z", "--name-only", f"--diff-filter={statuses}")
        return self._git("diff-tree", *options, old, new).split("\0")[:-1]

    def altered_tests(self, tree):
        """The parent's tests that are not the same in the tree."""
        return [path for path in self.changed(PARENT, tree, "DMT") if is_test(path)]

    def with_upstream_tests(self, tree, also=()):
        """The tree with exactly the tests that the change has, and its version of `also`."""
        paths = [path for path in self.changed(tree, CHANGE) if is_test(path) or path in also]
        upstream = self._entries(CHANGE)
        return self._edited(tree, {path: upstream.get(path) for path in paths})

    def write_tests(self, folder, also=()):
        """Write the tests that the change adds or alters, and `also`. Say if there are any."""
        paths = [p for p in self.changed(PARENT, CHANGE, "AM") if is_test(p) or p in also]
        self._git("read-tree", CHANGE)
        write = ("--work-tree", folder, "checkout-index", "-z", "--stdin")
        self._git(*write, feed="".join(f"{path}\0" for path in paths))
        return bool(paths)

    def with_note(self):
        """The parent with a new text file: work that does nothing, and breaks no old test."""
        blob = self._git("hash-object", "-w", "--stdin", feed="The change is made.\n")
        return self._edited(PARENT, {"CHANGE.txt": ("100644", blob)})

    def with_invalid_source(self):
        """The change, with a syntax error at the top of each source file that it touches."""
        entries, edits = self._entries(CHANGE), {}
        for path in self.changed(PARENT, CHANGE, "AM"):
            if _SOURCE.search(path) and not is_test(path):
                mode, blob = entries[path]
                content = _INVALID + self.shell.output(self.folder, "git", "cat-file", "blob", blob)
                store = ("git", "hash-object", "-w", "--stdin")
                stored = self.shell.output(self.folder, *store, feed=content)
                edits[path] = (mode, stored.decode().strip())
        return self._edited(CHANGE, edits)

    def _entries(self, tree):
        lines = self._git("ls-tree", "-r", "-z", tree).split("\0")[:-1]
        fields = (line.split("\t", 1) for line in lines)
        return {path: (entry.split()[0], entry.split()[2]) for entry, path in fields}

    def _edited(self, tree, edits):
        """Each edit is a mode and a blob, or None to remove the path."""
        entries = self._entries(tree) | edits
        lines = [f"{entry[0]} {entry[1]}\t{path}\0" for path, entry in entries.items() if entry]
        self._git("read-tree", "--empty")
        self._git("update-index", "-z", "--index-info", feed="".join(lines))
        return self._git("write-tree")

    def _tags(self, repository, commit):
        listed = ("for-each-ref", "--format=%(refname):%(refname)", "--merged", commit, "refs/tags")
        return self.shell.git(repository, *listed).split()

    def _git(self, *arguments, **options):
        return self.shell.git(self.folder, *arguments, **options)
