"""Runs a benchmark in network, mount and PID namespaces of its own.

However it ends, the kernel then removes each process, mount, loop device and link that it made.
And it has no route to anything outside.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache

import psutil

from events.errors import InputError
from ops.stack import programs
from tests.support.seaweed import SEAWEEDFS

_MACHINES_NETWORK = "BENCHMARK_MACHINES_NETWORK"
_PACKAGES = {
    "ip": "iproute2",
    "nft": "nftables",
    "mkfs.ext4": "e2fsprogs",
    "losetup": "mount",
    "unshare": "util-linux",
    "setpriv": "util-linux",
}
_IN_NAMESPACES = [
    *("setpriv", "--pdeathsig", "KILL"),
    *("unshare", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("bash", "-c", '"$@"; exit', "init"),  # Process 1 must reap orphans, and Python would not.
]


def isolate():
    """Call this first. It runs the program again in the namespaces, and returns only there."""
    if is_isolated():
        return
    _check_machine()
    try:  # Now, while there is a network.
        programs.find(programs.REDIS)
        programs.find(SEAWEEDFS)
        programs_for_hosts()
    except InputError as error:
        raise SystemExit(str(error)) from None
    with tempfile.TemporaryDirectory(prefix="hosts-") as folder:
        status = _run_again(os.environ | {_MACHINES_NETWORK: _network(), "TMPDIR": folder})
    raise SystemExit(status)


def is_isolated():
    return os.environ.get(_MACHINES_NETWORK, _network()) != _network()


@cache
def programs_for_hosts():
    """The paths of what a worker would otherwise try to download."""
    needed = (programs.GIT, programs.BUBBLEWRAP_WITH_OVERLAYS, programs.PASTA)
    return {program.names[0]: programs.find(program) for program in needed}


def _network():
    with suppress(FileNotFoundError):  # It is not Linux.
        return str(os.stat("/proc/self/ns/net").st_ino)  # noqa: PTH116


def _check_machine():
    if sys.platform != "linux" or os.geteuid():
        raise SystemExit("Hosts are made of namespaces and loop devices. Run as root, on Linux.")
    if missing := {package for name, package in _PACKAGES.items() if not shutil.which(name)}:
        raise SystemExit(f"Hosts need more programs: apt-get install {' '.join(sorted(missing))}")


def _run_again(environment):
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    command = [*_IN_NAMESPACES, sys.executable, *sys.orig_argv[1:]]
    unshare = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        return unshare.wait()
    except KeyboardInterrupt:
        # The kernel ends the rest with process 1, and `unshare` outlives them all.
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(unshare.pid).children() or [unshare]:
                process.kill()
        unshare.wait()
        return 128 + signal.SIGINT
