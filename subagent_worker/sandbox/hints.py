"""Turns the error of a denied command into the setting that would allow it."""

import re

_WRITE = re.compile(
    r"read-only file system|\bEROFS\b|\bEACCES\b|permission denied(?! \(publickey)", re.IGNORECASE
)
_NETWORK = re.compile(
    r"network is (unreachable|down)|\bENET(UNREACH|DOWN)\b|\bEAI_AGAIN\b|could not resolve host"
    r"|temporary failure in name resolution",
    re.IGNORECASE,
)


def denial_hint(output: str) -> str:
    """One line for output that looks like a sandbox's denial; otherwise the empty string."""
    if _WRITE.search(output):
        return (
            "The sandbox may have denied this. Put temporary files in $TMPDIR, not /tmp. The "
            "person can open another path with --allow-write PATH (the setting allow_write)."
        )
    if _NETWORK.search(output):
        return "The sandbox may have denied this. The setting `network` lets commands connect."
    return ""
