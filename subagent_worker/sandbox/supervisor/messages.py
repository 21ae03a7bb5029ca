"""Sends plain values, and open files with them, over a Unix socket."""

import marshal
import os
import socket
from collections.abc import Sequence
from typing import Any, TypedDict

# The replies. Any other describes an error.
DONE, OUTDATED, FENCED = "done", "outdated", "fenced"

_HEADER_BYTES = 4
_MOST_FILES = 2


class LandlockPolicy(TypedDict):
    """Walls as Landlock takes them."""

    readable: list[str]
    writable: list[str]
    network: bool
    abi: int


class SandboxConfig(TypedDict):
    socket: str  # Where to listen.
    identity: str  # Equal for two orders that describe the same sandbox.
    bubblewrap: list[str]  # Its command line; empty for another kind of sandbox.
    own_processes: bool  # Whether that makes a PID namespace.
    pasta: list[str]  # Its command line, where the sandbox has a loopback of its own.
    confinement: LandlockPolicy | None
    hidden: list[str]
    idle_seconds: float  # A sandbox in which nothing runs ends after this long.


class CommandConfig(TypedDict):
    directory: str  # The job's.
    shell: list[str]
    command: str
    cwd: str
    env: dict[str, str]
    secrets: tuple[str, ...]
    seconds: float
    output_bytes: int
    kept_bytes: int
    processes: int
    memory_bytes: int


class SupervisorRequest(TypedDict):
    """Without a command, it asks for a descriptor of the sandbox's root."""

    identity: str
    fence: str  # A folder that is renamed when the sender loses its claim.
    hidden: list[str]
    command: CommandConfig | None


def send(channel: socket.socket, value: Any, files: Sequence[int] = ()) -> None:
    body = marshal.dumps(value)
    message = len(body).to_bytes(_HEADER_BYTES) + body
    sent = socket.send_fds(channel, [message], files) if files else 0
    if sent < len(message):
        channel.sendall(message[sent:])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Raises `ConnectionError` if the other side has gone."""
    header, files, _, _ = socket.recv_fds(channel, _HEADER_BYTES, _MOST_FILES)
    if len(header) < _HEADER_BYTES:
        raise ConnectionResetError
    for file in files:
        os.set_inheritable(file, False)
    size, body = int.from_bytes(header), bytearray()
    while len(body) < size:
        if not (part := channel.recv(size - len(body))):
            raise ConnectionResetError
        body += part
    return marshal.loads(body), files
