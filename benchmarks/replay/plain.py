"""Tries a case in an ordinary directory, with no perennial, and so finds its broken twin."""

import shutil
import time

from msgspec import Struct

from benchmarks.replay.history import CHANGE, PARENT
from benchmarks.replay.shell import ReplayError

TESTS_ONLY, INVALID_SOURCE = "tests only", "invalid source"


class Validation(Struct, frozen=True):
    twin_kind: str
    twin_tree: str
    check_seconds: float


def validate(shell, case, history, folder):
    """The check must pass on the change, and fail on a twin."""
    history.check_out_parent(folder)

    def move_to(tree):
        shell.git(folder, "reset", "--quiet", "--hard")
        apply = ("git", "apply", "--index", "--allow-empty", "--whitespace=nowarn")
        shell.output(folder, *apply, feed=history.patch(tree))

    def fails(tree):
        move_to(tree)
        # The check alone decides. A build that fails may leave old output on which it passes.
        shell.passes(folder, case.prepare)
        return not shell.passes(folder, case.check)

    shell.note("# The tests without the fix, in an ordinary directory")
    tests_only = history.with_upstream_tests(PARENT)
    is_mixed = tests_only not in (history.tree(PARENT), history.tree(CHANGE))
    tests_fail = is_mixed and fails(tests_only)

    shell.note("# The change, in an ordinary directory")
    move_to(CHANGE)
    shell.must(folder, case.prepare)
    began = time.monotonic()
    if not shell.passes(folder, case.check):
        raise ReplayError("the check fails on upstream's own change, in an ordinary directory")
    seconds = time.monotonic() - began

    if tests_fail:
        found = Validation(TESTS_ONLY, tests_only, seconds)
    else:
        shell.note("# The changed source made invalid, in an ordinary directory")
        found = Validation(INVALID_SOURCE, history.with_invalid_source(), seconds)
        if found.twin_tree == history.tree(CHANGE) or not fails(found.twin_tree):
            raise ReplayError("there is no broken twin: the check does not test what changed")
    shutil.rmtree(folder)
    return found
