"""What Linux says of processes."""

import os
import re
import subprocess
from pathlib import Path


def cpu_seconds(pid):
    user, system = _fields(pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def available_bytes():
    """Of the whole machine, so that sandboxes and what the kernel keeps for them count."""
    return 1024 * int(re.search(r"MemAvailable:\s+(\d+)", Path("/proc/meminfo").read_text())[1])


def session_of(leader):
    return subprocess.check_output(["ps", "-o", "pid=", "-s", str(leader)], text=True).split()


def _fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
