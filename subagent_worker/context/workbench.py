"""Lists the workbench, a folder of scripts and notes that all of a run's agents share."""

import os
import re
from pathlib import Path

from events.decoding import to_text
from events.text import one_line, tagged
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files.access import Filesystem

MOST_LISTED = 30
_COMMENT = re.compile(r"""^\s*(?:#(?!!)|//|--|\"\"\"|''')\s*(\w.*?)["']*\s*$""", re.MULTILINE)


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
            head = to_text(os.read(entry, 1000))
    except (OSError, Refused):
        head = ""
    comment = _COMMENT.search(head)
    return one_line(comment[1], 100) if comment else "(no description)"
