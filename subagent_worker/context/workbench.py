"""Lists the workbench, a folder of scripts and notes that all of a run's agents share."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from events.text import tagged
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files.access import Filesystem
from subagent_worker.workspace.workbench_sync import HEAD_BYTES, first_comment, paths_in

MOST_LISTED = 30
LEVELS_LISTED = 2


def index(workbench: Path) -> str:
    """The most recently changed files with their first comment. Nothing while there are none."""
    changed_at = {}
    for name in takewhile(lambda name: name.count("/") < LEVELS_LISTED, paths_in(workbench)):
        path = workbench / name
        with suppress(OSError):  # Another agent may have just removed it.
            if path.is_file() and not path.name.startswith("."):
                changed_at[path] = path.lstat().st_mtime
    newest = sorted(changed_at, key=changed_at.__getitem__)[-MOST_LISTED:]
    lines = [f"{path.relative_to(workbench)}: {_description(path)}" for path in sorted(newest)]
    return tagged("workbench", "\n".join(["In $PERENNIAL_WORKBENCH:", *lines]) if lines else "")


def _description(path: Path) -> str:
    try:
        with Filesystem.of_host() as host, host.open_entry(path) as entry:
            head = os.read(entry, HEAD_BYTES)
    except (OSError, Refused):
        head = b""
    return first_comment(head) or "(no description)"
