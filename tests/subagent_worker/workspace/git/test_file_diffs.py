"""Listing what changed between commits, whatever the files are called."""

import os

from subagent_worker.workspace.git.file_diffs import changed_by, file_diffs, hunk_lines
from subagent_worker.workspace.git.store import Store
from tests.support.machine import commit_files, git

ODD = ':(glob)* "tab\there"\n住所' + os.fsdecode(b"\xff")
LINES = "".join(f"{n}\n" for n in range(20))


def test_each_file_has_its_counts_its_authors_and_only_its_own_hunks(tmp_path):
    def commit(files):
        commit_files(tmp_path, files)
        return git(tmp_path, "rev-parse", "HEAD")

    start = commit({"first": LINES, "place": "file\n", "link": "text\n"})
    edited = commit({"first": f"{LINES}diff --git\n", "binary": "\0"})
    (tmp_path / "first").rename(tmp_path / ODD)
    (tmp_path / "place").unlink()
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to("binary")
    moved = commit({"place/inside": "folder\n"})
    store = Store(tmp_path / ".git")

    files = {each.path: each for each in file_diffs(store, start, moved)}

    def changed_lines(file):
        with hunk_lines(store, start, moved, file) as lines:
            return [line.strip() for line in lines if line[:1] in b"+-"]

    assert {p: (f.status, f.added, f.removed, changed_lines(f)) for p, f in files.items()} == {
        ODD: ("renamed", 1, 0, [b"+diff --git"]),
        "binary": ("added", None, None, []),
        "link": ("modified", 1, 1, [b"-text", b"+binary"]),
        "place": ("deleted", 0, 1, [b"-file"]),
        "place/inside": ("added", 1, 0, [b"+folder"]),
    }
    assert (files[ODD].old_path, files["link"].new_mode) == ("first", "120000")
    authors = changed_by(store, [edited, moved])
    assert (authors[ODD], authors["binary"]) == ([edited, moved], [edited])
