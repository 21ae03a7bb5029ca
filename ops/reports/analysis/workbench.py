"""How the workbench's scripts were used, as far as the text of tool calls shows it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

_FILE = r"""["']?(?:\$\{?PERENNIAL_WORKBENCH\}?|[^\s"']*/runs/[^/\s]+/workbench)"?/([\w./+-]+)"""
_NAMED = re.compile(_FILE)
_WRITTEN = re.compile(rf"(?:>|\btee\s+(?:-a\s+)?)\s*{_FILE}")
_LAUNCHER = r"(?:\S*/)?(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source|\.|time|timeout\s+\S+)"
_RUN = re.compile(
    rf"(?:^|[;&|(]|\b(?:do|then)\s)\s*(?:\w+=\S*\s+)*(?:{_LAUNCHER}\s+(?:-\S+\s+)*)*{_FILE}", re.M
)
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb", ".pl")


def script_use(calls: Iterable[tuple[str, Mapping[str, Any]]]) -> dict[str, Any]:
    """From each call's tool and arguments. A script is a file that ran, or is named like one."""
    writes, runs = Counter[str](), Counter[str]()
    for tool, arguments in calls:
        if tool in ("write", "edit"):
            writes.update(_NAMED.findall(str(arguments.get("path") or arguments.get("file_path"))))
        elif tool in ("bash", "glance"):
            writes.update(_WRITTEN.findall(str(arguments.get("command"))))
            runs.update(_RUN.findall(str(arguments.get("command"))))
    scripts = {name for name in writes if name.endswith(_SCRIPT_SUFFIXES)} | runs.keys()
    reused = sum(times > 1 for times in runs.values())
    return {
        "scripts": len(scripts),
        "writes": sum(writes[name] for name in scripts),
        "runs": runs.total(),
        "reused_share": reused / len(scripts) if scripts else None,
        "never_run": len(scripts - runs.keys()),
    }
