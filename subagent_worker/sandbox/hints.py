"""Recognises errors that the sandbox caused in a command's output, and suggests a fix."""

import re

from subagent_worker.sandbox.kinds import Sandbox

_READ_ONLY = re.compile(r"read-only file system|\bEROFS\b", re.IGNORECASE)
_DENIED = re.compile(
    r"\bEACCES\b|AccessDeniedException|permission denied(?! \(publickey)", re.IGNORECASE
)
_NETWORK = re.compile(
    r"network is (unreachable|down)|\bENET(UNREACH|DOWN)\b|\bEAI_AGAIN\b|could not resolve host"
    r"|temporary failure in name resolution|network was disabled",
    re.IGNORECASE,
)
_RENAME = re.compile(r"invalid cross-device link|\bEXDEV\b", re.IGNORECASE)
_ALLOW_WRITE = "The person can open another path with --allow-write PATH (the setting allow_write)."


def denial_hint(output: str, sandbox: Sandbox) -> str:
    """Return a one-line hint if the output looks like a denial by this sandbox, else ""."""
    if sandbox.kind == "none":
        return ""
    if sandbox.mounts and _READ_ONLY.search(output):
        return f"The sandbox may have denied a write outside the project. {_ALLOW_WRITE}"
    if not sandbox.mounts and _DENIED.search(output):
        return (
            "The sandbox may have denied this. Put temporary files in $TMPDIR, not /tmp, and name "
            f"the project's files by relative paths. {_ALLOW_WRITE}"
        )
    if _NETWORK.search(output):
        return "The sandbox may have denied this. The setting `network` lets commands connect."
    if sandbox.overlays and _RENAME.search(output):
        return "A folder that holds the person's ignored files cannot be renamed here. Use `mv`."
    return ""


def port_notice(ports: set[int]) -> str:
    return (
        f"Another agent listens on port {', '.join(map(str, sorted(ports)))}, and this machine "
        "gives you one loopback to share. What answers there is not your code: use another port."
    )


def ports_named(text: str, ports: set[int]) -> set[int]:
    return {port for port in ports if re.search(rf"\b{port}\b", text)}
