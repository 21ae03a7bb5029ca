"""What Linux says of a process."""

import os
import subprocess
from pathlib import Path


def cpu_seconds(pid):
    user, system = _fields(pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pid):
    return int(_fields(pid)[21]) * os.sysconf("SC_PAGE_SIZE")


def session_of(leader):
    return subprocess.check_output(["ps", "-o", "pid=", "-s", str(leader)], text=True).split()


def _fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
