"""Detects the tools that a check command is missing, even if the check hides the error."""

import hashlib
import re
import shlex
from collections.abc import Iterable

_MARK = "perennial: not found:"
_HARNESS = """\
export PERENNIAL_MISSING="$TMPDIR/.missing"
command_not_found_handle() {{
  echo "$1" >> "$PERENNIAL_MISSING"; echo "$1: command not found" >&2; return 127
}}
export -f command_not_found_handle
for tool in {tools}; do command -v "$tool" > /dev/null || echo "$tool" >> "$PERENNIAL_MISSING"; done
"$BASH" -c {check}
status=$?
if [ -s "$PERENNIAL_MISSING" ]; then echo; echo "{mark}" $(< "$PERENNIAL_MISSING"); fi
exit $status
"""
_NAME = r"[A-Za-z_][\w.+-]*"
_REPORTED = re.compile(rf"^{_MARK} (.+)$", re.MULTILINE)
_SHELL_COMPLAINT = re.compile(
    rf"^\S+: (?:line )?\d+: ({_NAME}): (?:command )?not found$", re.MULTILINE
)
_CONDITION = re.compile(
    rf"^\s*(?:(?:if|elif|while|until)\s+!?|!)\s*({_NAME})(?=\s|;|$)", re.MULTILINE
)
# Only at the very start: whatever comes first may make the tool, or change the PATH.
_LOOKED_UP = re.compile(rf"\s*(?:if\s+)?(?:!\s*)?(?:command -v|which|type|hash) ({_NAME})")
_ANOTHER_WAY = re.compile(
    r"(?:\belse|\belif|\|\||\bif ![^;]*;\s*then)\s+(?!(?:echo|printf|true|exit)\b|[:\s])"
)
# Other numbers stay, since a score that rises from 0.61 to 0.74 is progress.
_VARYING = re.compile(
    r"(?<!\S)\S*/seats/[^/\s]+|/tmp/\S+|0x[0-9a-f]+|\d\d:\d\d(:\d\d([.,]\d+)?)?"
    r"|\d[\d.]{0,20} ?([mnµ]?s|sec(ond)?s?|min)\b|\d+m(?=\d)"
    r"|(?i:duration|elapsed|time|took|seed|pid)\w*\W{1,4}\d[\d.]*"
)


def wrap_check(check: str, scripts: Iterable[str] = ()) -> str:
    """Wrap a check in a Bash script that reports every command that was not found.

    Plain `sh` has no hook for that, so commands in the conditions of `scripts` are looked up first.
    """
    tools = {
        name
        for script in scripts
        for name in _CONDITION.findall(script)
        if not re.search(rf"\b{re.escape(name)}\s*\(\)|(-v|which|type) {re.escape(name)}\b", script)
    }
    if tool := _skipped_without(check):
        tools.add(tool)
    return _HARNESS.format(tools=shlex.join(sorted(tools)), check=shlex.quote(check), mark=_MARK)


def missing_tools(output: str) -> list[str]:
    reported = [name for line in _REPORTED.findall(output) for name in line.split()]
    return sorted({*reported, *_SHELL_COMPLAINT.findall(output)})


def signature(output: str) -> str:
    """A hash of a check's output that ignores times, addresses and the checkout's path."""
    return hashlib.sha256(_VARYING.sub("", output).encode(errors="replace")).hexdigest()[:12]


def mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text, re.ASCII) is not None


def is_to_be_made(tool: str, wanted: str) -> bool:
    """Whether the task is to make or install this tool, so that its absence is no surprise."""
    verbs = r"make|write|build|create|implement|add|install|provide|ship|package|set up"
    name = rf"(?<![\w.-]){re.escape(tool)}(?![\w-]|\.\w)"
    between = r"(?:(?!\b(?:sure|so|that|with|using|pass\w*|until)\b)[^.\n]){0,60}?"
    passes = r"(?![^.\n]{0,40}\b(?:pass|succeed|green|exit))"
    return re.search(rf"\b(?:{verbs})\b{between}{name}{passes}", wanted, re.IGNORECASE) is not None


def _skipped_without(check: str) -> str | None:
    """The tool that a check looks for, if the check merely skips its work without that tool."""
    found = _LOOKED_UP.match(check)
    if found is None or _ANOTHER_WAY.search(check):
        return None
    return found[1] if mentions(check[found.end() :], found[1]) else None
