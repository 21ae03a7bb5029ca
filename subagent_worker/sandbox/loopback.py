"""Prevents port clashes between agents: with a private loopback each, or by finding used ports."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from subagent_worker.sandbox.policy import Mount, real_path
from subagent_worker.sandbox.supervisor.processes import ProcessTable

_RESOLVER_SETTINGS = Path("/etc/resolv.conf")
_LOCAL_RESOLVER = re.compile(r"^nameserver\s+(127\.\S+)", re.MULTILINE)
_RELAY = "169.254.1.1"  # pasta answers at this address itself.


def pasta_options(folder: Path) -> tuple[list[str], tuple[Mount, ...]]:
    """Return pasta's arguments and extra mounts. Host ports are forwarded in, and none out.

    A DNS resolver on the host's loopback, such as systemd's, is reached through pasta's relay.
    That needs a replacement resolv.conf, which is written to `folder`.
    """
    args = ["--quiet", "--config-net", "--no-map-gw", "--runas", f"{os.getuid()}:{os.getgid()}"]
    args += ["--tcp-ports", "none", "--udp-ports", "none", "--tcp-ns", "auto", "--udp-ns", "auto"]
    settings = _RESOLVER_SETTINGS.read_text(errors="replace") if _RESOLVER_SETTINGS.exists() else ""
    if not (resolver := _LOCAL_RESOLVER.search(settings)):
        return args, ()
    replacement = folder / "resolv.conf"
    replacement.write_text(_LOCAL_RESOLVER.sub(f"nameserver {_RELAY}", settings))
    args += ["--dns-forward", _RELAY, "--dns-host", resolver[1]]
    return args, (Mount(real_path(_RESOLVER_SETTINGS), replacement, writable=False),)


def ports_of_others(own: Path) -> set[int]:
    """Return the ports on which other sandboxes listen. `own` is this sandbox's control socket."""
    locks = [lock for lock in own.parent.glob("*.lock") if lock.stem != own.name]
    if not (guardians := [pid for lock in locks if (pid := _pid_in(lock))]):
        return set()
    # Only commands are looked at: each process with a socket costs a read of the kernel's tables.
    table = ProcessTable()
    commands = table.descendants(*table.children(table.children(guardians)))
    return {port for pid in commands for port in _ports_of(pid)}


def _pid_in(lock: Path) -> int | None:
    with suppress(OSError, ValueError):  # The sandbox is starting, or has ended.
        return int(lock.read_text())
    return None


def _ports_of(pid: int) -> Iterator[int]:
    with suppress(psutil.Error, OSError):  # It has just ended.
        connections = psutil.Process(pid).net_connections("tcp")
        yield from (each.laddr.port for each in connections if each.status == "LISTEN")
