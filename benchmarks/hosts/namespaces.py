"""One boot of a host: its namespaces, and the files that it can see. bubblewrap makes them."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.hosts.isolation import programs_for_hosts

DISK = Path("/disk")

_SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", "/sys")
_SOURCE = Path(__file__).parents[2]
# perennial tells a reboot by the boot id. A sandbox can mount a /proc only if one is mounted with
# nothing over any part of it, so there is a second.
_BOOT = """
set -e
umask 022
mkdir -p /run/private/proc && chmod 700 /run/private
mount -t proc proc /run/private/proc
mount -t proc proc /proc
echo "$1" > /run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
echo booted
exec sleep infinity
"""


class Namespaces:
    """They last as long as their process 1, whose id outside them is `pid`."""

    def __init__(self, hostname, disk_root):
        bwrap = [programs_for_hosts()["bwrap"], "--hostname", hostname, "--cap-add", "ALL"]
        bwrap += ["--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-ipc"]
        reading, writing = os.pipe()
        with os.fdopen(reading) as info:
            with os.fdopen(writing, "w"):
                self._bwrap = subprocess.Popen(
                    [
                        *(*bwrap, *_files(disk_root), "--info-fd", str(writing)),
                        *("sh", "-c", _BOOT, "boot", str(uuid.uuid4())),
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[writing],
                    text=True,
                )
            if (said := self._bwrap.stdout.readline().strip()) != "booted":
                raise RuntimeError(f"{hostname} did not boot: {said}")
            self.pid = json.load(info)["child-pid"]
        self._init = psutil.Process(self.pid)

    def close(self):
        """Kill process 1, and with it every process inside."""
        with suppress(psutil.NoSuchProcess):
            self._init.kill()
        self._bwrap.communicate()


def _files(disk_root):
    """The system, Python and perennial, read-only. Nothing else of the machine's is there."""
    prefixes = [Path(program).parents[1] for program in programs_for_hosts().values()]
    shown = {*map(Path, (*_SYSTEM, sys.base_prefix, sys.prefix)), _SOURCE, *prefixes} - {Path("/")}
    options = ["--perms", "1777", "--tmpfs", "/tmp", "--perms", "1777", "--tmpfs", "/var/tmp"]
    for path in sorted(shown):
        options += ["--dir", path.parent, "--ro-bind-try", path, path]
    options += ["--proc", "/proc", "--dev", "/dev", "--chmod", "1777", "/dev/shm"]
    return [*options, "--bind", disk_root, DISK, "--chdir", "/"]
