"""The patch between two commits, a line at a time, since it can be larger than memory."""

import json
import os
from collections.abc import Generator

from subagent_worker.workspace.git.process import BIG_FILE_BYTES, terminated
from subagent_worker.workspace.git.store import Store, TreeDifference


def patch_lines(store: Store, old: str, new: str) -> Generator[bytes]:
    big = _big_added_or_deleted(store, old, new)
    arguments = ("diff-tree", "-r", "--find-renames", "--patch", old, new, "--", *_all_but(big))
    with store.git.streaming(*arguments) as (_, patch):
        yield from patch
    for each in big:
        yield from map(os.fsencode, _as_binary(each))


def renames(store: Store, old: str, new: str) -> list[tuple[str, str]]:
    """The old and the new name of each file that the patch shows as renamed."""
    query = ("diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
    others = _all_but(_big_added_or_deleted(store, old, new))
    fields = store.git.fields(*query, old, new, "--", *others)
    return list(zip(fields[1::3], fields[2::3], strict=True))


def _all_but(differences: list[TreeDifference]) -> list[str]:
    return [f":(exclude,literal){each.path}" for each in differences]


def _big_added_or_deleted(store: Store, old: str, new: str) -> list[TreeDifference]:
    """The large files that only one side has. Git would load each, only to call it binary."""
    one_sided = [each for each in store.differences(old, new) if not (each.old and each.new)]
    oids = terminated((side.oid for _, *sides in one_sided for side in sides if side), "\n")
    sizes = store.git.text("cat-file", "--batch-check=%(objectsize)", feed=oids).splitlines()
    pairs = zip(one_sided, sizes, strict=True)
    return [each for each, size in pairs if size.isdigit() and int(size) > BIG_FILE_BYTES]


def _as_binary(difference: TreeDifference) -> list[str]:
    path, old, new = difference
    entry, a, b = old or new, _quoted(f"a/{path}"), _quoted(f"b/{path}")
    assert entry
    return [
        f"diff --git {a} {b}\n",
        f"{'deleted' if old else 'new'} file mode {entry.mode}\n",
        f"Binary files {a if old else os.devnull} and {b if new else os.devnull} differ\n",
    ]


def _quoted(path: str) -> str:
    quoted = json.dumps(path, ensure_ascii=False)
    return path if quoted[1:-1] == path else quoted
