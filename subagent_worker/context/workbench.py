"""Lists the workbench, a folder of scripts and notes that all of a run's agents share."""

import os
from pathlib import Path

from events.text import tagged
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files.access import Filesystem
from subagent_worker.workspace.workbench_sync import HEAD_BYTES, first_comment

MOST_LISTED = 30


def index(workbench: Path) -> str:
    """The most recently changed files with their first comment. Nothing while there are none."""
    files = [
        path
        for pattern in ("*", "*/*")
        for path in workbench.glob(pattern)
        if path.is_file() and not path.is_symlink() and not path.name.startswith(".")
    ]
    newest = sorted(files, key=lambda path: path.lstat().st_mtime)[-MOST_LISTED:]
    lines = [f"{path.relative_to(workbench)}: {_description(path)}" for path in sorted(newest)]
    return tagged("workbench", "\n".join(["In $PERENNIAL_WORKBENCH:", *lines]) if lines else "")


def _description(path: Path) -> str:
    try:
        with Filesystem.of_host() as host, host.open_entry(path) as entry:
            head = os.read(entry, HEAD_BYTES)
    except (OSError, Refused):
        head = b""
    return first_comment(head) or "(no description)"
